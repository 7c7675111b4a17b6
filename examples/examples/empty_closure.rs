//! Prints the nanoseconds that kernmark measures for a closure that does nothing.

use kernmark::{Options, Workload};

fn main() -> kernmark::Result<()> {
    let workload = Workload::new("empty").closure("nothing", [], || ());
    let results = kernmark::run(&[workload], &Options::default())?;
    for time in results.results.iter().filter_map(|row| row.time.as_ref()) {
        println!("{}", time.median_ns);
    }
    Ok(())
}
