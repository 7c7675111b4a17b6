//! `kernmark check`.

use std::time::Duration;

use kernmark_bench_harness::Harness;
use kernmark_core::{Error, Result};

use super::selection::{Selection, catch_signals};
use super::{Console, Exit, values};
use crate::Workload;

#[derive(clap::Args)]
pub struct Args {
    /// The architectures to compile for [default: sm_90 and gfx942]
    #[arg(long, value_name = "sm_90,gfx942", value_delimiter = ',')]
    arch: Vec<String>,
    /// Limit on one compile
    #[arg(long, default_value = "10min", value_parser = values::duration)]
    timeout: Duration,
    #[command(flatten)]
    selection: Selection,
}

pub fn check(args: &Args, own: &[Workload], harness: &Harness, console: &Console) -> Result<Exit> {
    let mut options = args.selection.options()?;
    options.timeout = args.timeout;
    console.protect(&args.selection.paths)?;
    let workloads = args.selection.workloads(own, &options)?;
    let read: Vec<_> = workloads.iter().flat_map(|workload| workload.files()).collect();
    console.protect(&read)?;
    let named: Vec<_> = args.arch.iter().map(|arch| arch.trim().to_lowercase()).collect();
    catch_signals(harness)?;
    let found = harness.check(&workloads, &options, &named)?;
    console.emit(&found, kernmark_report::checks(&found, console.width()))?;
    if found.checks.is_empty() {
        let message = "nothing was compiled: no backend here fits the variants' languages, --backend and --device";
        return Err(Error::unavailable(message));
    }
    Ok(if found.checks.iter().all(|check| !check.status.is_failure()) {
        Exit::Success
    } else {
        Exit::Failure
    })
}
