//! `kernmark merge`.

use std::path::PathBuf;

use kernmark_bench_harness::Results;
use kernmark_core::{Error, ErrorKind, Result};

use super::report::Formats;
use super::{Console, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// The shards, as `run --shard I/N --json` wrote them
    #[arg(required = true, value_name = "RESULTS.json")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    formats: Formats,
}

pub fn load(paths: &[PathBuf]) -> Result<Results> {
    kernmark_bench_harness::merge(
        paths.iter().map(|path| Ok((path.display().to_string(), Results::load(path)?))),
    )
}

pub fn merge(args: &Args, console: &Console) -> Result<Exit> {
    let outputs = args.formats.open(&args.paths, console)?;
    let results = load(&args.paths)?;
    console
        .emit_results(&results, kernmark_report::results(&results, 15))
        .and(outputs.write(&[("", &results)]))?;
    match kernmark_report::sweep::gaps(&results) {
        Some(gaps) => Err(Error::new(ErrorKind::Unavailable, gaps)),
        None if results.gate.is_some_and(|gate| gate.tripped) => Ok(Exit::Failure),
        None => Ok(Exit::Success),
    }
}
