//! `kernmark merge`.

use std::path::PathBuf;

use kernmark_core::{Error, Result};
use kernmark_results::earlier;
use kernmark_results::judge::has_passed;
use kernmark_results::merge::merge_files;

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

pub fn merge(args: &Args, console: &Console) -> Result<Exit> {
    let outputs = args.formats.open(&args.paths, console)?;
    let results = merge_files(&args.paths)?;
    if let Some(file) = console.json_file() {
        console.tell_of_earlier_results(earlier::set_aside(file, &results, false)?);
    }
    console
        .emit_results(&results, kernmark_report::results(&results, 15, console.width()))
        .and(outputs.write(&[("", &results)]))?;
    match kernmark_report::sweep::gaps(&results) {
        Some(gaps) => Err(Error::unavailable(gaps)),
        None if has_passed(&results)? => Ok(Exit::Success),
        None => Ok(Exit::Failure),
    }
}
