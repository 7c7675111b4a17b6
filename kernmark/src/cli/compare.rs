//! `kernmark compare`.

use std::path::PathBuf;

use kernmark_core::{Error, Result};
use kernmark_results::Results;

use super::{Console, Exit, values};

#[derive(clap::Args)]
pub struct Args {
    /// The earlier run, as `run --json` wrote it
    old: PathBuf,
    /// The later run
    new: PathBuf,
    #[command(flatten)]
    gate: GateArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Verdicts")]
pub struct GateArgs {
    /// Exit with status 1 if any target is slower than its baseline
    #[arg(long)]
    pub fail_on_regression: bool,
    /// The change that counts as none
    #[arg(long, value_name = "PERCENT", default_value = "1%", value_parser = values::percent)]
    pub margin: f64,
}

pub fn compare(args: &Args, console: &Console) -> Result<Exit> {
    console.protect([&args.old, &args.new])?;
    let (old, new) = (Results::load(&args.old)?, Results::load(&args.new)?);
    let mut found = crate::compare(&old, &new, args.gate.margin);
    if args.gate.fail_on_regression {
        found.add_gate(&old, &new, args.gate.margin);
    }
    console.emit(&found, kernmark_report::comparisons(&found, [&old, &new], console.width()))?;
    if found.comparisons.is_empty() {
        let message = "no target has a time in both runs; compare runs of one workload";
        return Err(Error::unavailable(message));
    }
    Ok(if found.gate.is_some_and(|gate| gate.tripped) { Exit::Failure } else { Exit::Success })
}
