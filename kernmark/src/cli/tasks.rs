//! The options of `kernmark run` that hand its shards to other processes, its tasks.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use kernmark_bench_harness::Submission;
use kernmark_core::{Error, Result};

use super::values;

/// The options of `run` that are the submitter's and not a task's, each with whether it has a value.
const OWN: [(&str, bool); 13] = [
    ("--workers", true),
    ("--slurm", true),
    ("--sbatch", true),
    ("--json", true),
    ("--html", true),
    ("--markdown", true),
    ("--csv", true),
    ("--github-benchmark", true),
    ("--bencher", true),
    ("--log-file", true),
    ("--dry-run", false),
    ("--resume", false),
    ("--bench", false),
];

#[derive(clap::Args)]
#[group(id = "cluster")]
#[command(next_help_heading = "Sweeps")]
pub struct Args {
    /// Judge problems in N processes, spread over the cards; those of one device take turns to time
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256), conflicts_with_all = ["slurm", "shard", "trace", "no_wait"])]
    pub workers: Option<u16>,
    /// For a task of --workers
    #[arg(long, hide = true)]
    pub take_turns: bool,
    /// Submit the run as an array of N Slurm jobs, wait, and merge their results
    #[arg(long, value_name = "N", value_parser = values::shards, conflicts_with = "trace")]
    slurm: Option<usize>,
    /// Options for sbatch, such as "--partition=gpu --gpus=1 --exclusive"
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, requires = "slurm")]
    sbatch: Vec<String>,
    /// Print the jobs' scripts, and submit nothing
    #[arg(long, requires = "slurm")]
    pub dry_run: bool,
}

impl Args {
    /// `None` for a run on this machine.
    pub fn submission(&self, merge_arguments: Vec<OsString>) -> Result<Option<Submission>> {
        let Some(shards) = self.slurm else { return Ok(None) };
        let mut sbatch = Vec::new();
        for text in &self.sbatch {
            let words = shlex::split(text);
            sbatch.extend(words.ok_or_else(|| {
                Error::invalid(format!("--sbatch {text}: a quote is not closed"))
            })?);
        }
        Ok(Some(Submission { shards, sbatch, task_arguments: task_arguments(), merge_arguments }))
    }
}

/// This command's arguments, without the submitter's own.
pub fn task_arguments() -> Vec<OsString> {
    let mut all = std::env::args_os().skip(1);
    let mut kept = Vec::new();
    while let Some(word) = all.next() {
        let name = word.as_bytes().split(|byte| *byte == b'=').next().unwrap_or_default();
        match OWN.iter().find(|(own, _)| own.as_bytes() == name) {
            _ if word == "--" => kept.extend(std::iter::once(word).chain(all.by_ref())),
            Some((own, true)) if word == *own => drop(all.next()),
            Some(_) => {}
            None => kept.push(word),
        }
    }
    kept
}
