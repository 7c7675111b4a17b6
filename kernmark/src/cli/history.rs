//! `kernmark history`.

use std::path::PathBuf;
use std::time::Duration;

use kernmark_bench_harness::{Harness, Searching, Warmup, WhenBusy};
use kernmark_core::{Cache, Result};

use super::report::Rendered;
use super::selection::{Selection, catch_signals};
use super::{Console, Exit, replacing, values};

#[derive(clap::Args)]
pub struct Args {
    /// The commits to search, such as v1.0..HEAD
    #[arg(long, value_name = "A..B")]
    range: String,
    /// The change that counts as none
    #[arg(long, value_name = "PERCENT", default_value = "1%", value_parser = values::percent)]
    margin: f64,
    /// Build every commit, so that two steps that cancel cannot hide
    #[arg(long)]
    exhaustive: bool,
    /// Measure again what an earlier search has kept
    #[arg(long)]
    fresh: bool,
    /// Time commits whose answer differs from the newest one's too
    #[arg(long)]
    no_verify: bool,
    /// Write a page with the steps and the curves, which works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Timed budget for each commit in a first look; later ones take more [default: 80ms]
    #[arg(long, value_parser = values::duration, help_heading = "Timing")]
    time: Option<Duration>,
    /// auto, a number of iterations, or a time such as 200ms
    #[arg(long, default_value = "auto", value_parser = values::warmup, help_heading = "Timing")]
    warmup: Warmup,
    /// warm, or cold to flush the caches before each iteration
    #[arg(long, default_value = "warm", value_parser = values::cache, help_heading = "Timing")]
    cache: Cache,
    /// same, new to write unseen inputs before each iteration, or auto for new where repeats are faster
    #[arg(long, default_value = "auto", value_parser = values::values, help_heading = "Timing")]
    values: values::ValuesChoice,
    /// Limit on one compile, load or batch
    #[arg(long, default_value = "60s", value_parser = values::duration, help_heading = "Timing")]
    timeout: Duration,
    /// Seed of the inputs and of the order of slices
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Timing")]
    seed: u64,
    /// Do not wait for another run on this machine, but warn of it
    #[arg(long, help_heading = "Timing")]
    no_wait: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn history(args: &Args, harness: &Harness, console: &Console) -> Result<Exit> {
    let mut options = args.selection.options()?;
    options.margin = args.margin;
    options.exhaustive = args.exhaustive;
    options.no_verify = args.no_verify;
    options.time = args.time;
    options.warmup = args.warmup;
    options.cache = args.cache;
    options.values = args.values.0;
    options.timeout = args.timeout;
    options.seed = args.seed;
    let paths = &args.selection.paths;
    let inputs: Vec<_> = paths.iter().chain(options.inputs.values()).cloned().collect();
    console.protect_from(args.html.iter().map(|path| (path, replacing::HTML)), &inputs)?;
    let page = args.html.as_ref().map(|path| Rendered::new(path, console)).transpose()?;

    catch_signals(harness)?;
    let when_busy = if args.no_wait { WhenBusy::Warn } else { WhenBusy::Wait };
    let searching = Searching { range: &args.range, is_fresh: args.fresh, when_busy };
    let found = harness.history(paths, &options, searching)?;
    args.html
        .iter()
        .chain(console.json_path())
        .try_for_each(|own| replacing::spare(&found.read, own))?;
    let drawn = page.map_or(Ok(()), |page| {
        page.write(|out| out.write_all(kernmark_report::files::history_page(&found).as_bytes()))
    });
    console.emit(&found, kernmark_report::history(&found, console.width())).and(drawn)?;
    Ok(if found.curves.iter().all(|curve| curve.points.len() > 1) {
        Exit::Success
    } else {
        Exit::Failure
    })
}
