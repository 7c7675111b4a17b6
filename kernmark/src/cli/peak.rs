//! `kernmark peak`.

use kernmark_bench_harness::Harness;
use kernmark_core::{Error, Result};

use super::selection::{Devices, catch_signals};
use super::{Console, Exit};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    devices: Devices,
}

pub fn peak(args: &Args, harness: &Harness, console: &Console) -> Result<Exit> {
    console.protect([])?;
    catch_signals(harness)?;
    let options = args.devices.options();
    if !options.thread_counts.is_empty() {
        return Err(kernmark_core::Error::invalid("peak takes one number of --threads at a time"));
    }
    let found = harness.peaks(&options)?;
    console.emit(&found, kernmark_report::peaks(&found, console.width()))?;
    match found.failures.join("\n") {
        failures if !failures.is_empty() => Err(Error::unavailable(failures)),
        _ if found.peaks.is_empty() => {
            Err(Error::unavailable("no device fits --backend and --device; see `kernmark devices`"))
        }
        _ => Ok(Exit::Success),
    }
}
