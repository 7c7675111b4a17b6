//! Slurm's commands.

use std::ffi::OsString;
use std::io::Write;
use std::process::{Command, Stdio};

use kernmark_core::{Error, Result};

/// What one of Slurm's commands prints.
fn ask(program: &str, args: &[OsString], input: &str) -> Result<String> {
    let run = || {
        let mut child = Command::new(program)
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        // A refusal may close the pipe early, and its message says more.
        let _ = child.stdin.take().map(|mut pipe| pipe.write_all(input.as_bytes()));
        child.wait_with_output()
    };
    let done = run().map_err(|error| {
        Error::unavailable(format!(
            "cannot start {program}: {error}; use --slurm on a cluster's login node"
        ))
    })?;
    match done.status.success() {
        true => Ok(String::from_utf8_lossy(&done.stdout).into()),
        false => Err(Error::unavailable(format!(
            "{program} refused: {}",
            String::from_utf8_lossy(&done.stderr).trim()
        ))),
    }
}

/// Submits a script, and returns its job's number.
pub fn submit(options: &[OsString], script: &str) -> Result<String> {
    let said = ask("sbatch", options, script)?;
    match said.lines().last().and_then(|line| line.split(';').next()) {
        Some(number) if number.parse::<u64>().is_ok() => Ok(number.into()),
        _ => Err(Error::unavailable(format!("sbatch gave no job's number, but: {said}"))),
    }
}

pub fn cancel(job: &str) -> Result<()> {
    ask("scancel", &[job.into()], "").map(drop)
}

/// A task or a job that has not ended.
pub struct Queued {
    pub job: String,
    pub is_running: bool,
}

pub fn queue(jobs: &[String]) -> Result<Vec<Queued>> {
    let query = ["--noheader", "--array", "--format=%F %T", &format!("--jobs={}", jobs.join(","))];
    let said = match ask("squeue", &query.map(OsString::from), "") {
        // Slurm forgets a job some minutes after its end.
        Err(error) if error.to_string().contains("Invalid job id") => String::new(),
        said => said?,
    };
    let lines = said.lines().filter_map(|line| line.split_once(' '));
    Ok(lines
        .map(|(job, state)| Queued { job: job.into(), is_running: state == "RUNNING" })
        .collect())
}
