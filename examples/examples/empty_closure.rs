//! Prints the nanoseconds that kernmark measures for a closure that does nothing.

use kernmark::{Closure, Options, Workload};

fn main() -> kernmark::Result<()> {
    let workload = Workload::closures("empty", vec![("nothing".into(), Closure::new(|| ()))])?;
    let results = kernmark::run(&[workload], &Options::default())?;
    for time in results.results.iter().filter_map(|row| row.time.as_ref()) {
        println!("{}", time.median_ns);
    }
    Ok(())
}
