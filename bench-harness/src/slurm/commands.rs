//! Slurm's commands.

use std::ffi::OsString;
use std::io::Write;
use std::process::{Command, Stdio};

use kernmark_core::{Error, Result};

/// What one of Slurm's commands prints.
/// The user's variables that start with one of `hidden` do not reach it.
fn ask(program: &str, args: &[OsString], hidden: &[&str], input: &str) -> Result<String> {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if hidden.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    let mut run = || {
        let mut child = command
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

/// A job that has been submitted.
pub struct Submitted {
    pub number: String,
    /// The option that names its cluster, where that may not be the local one.
    pub cluster: Option<OsString>,
}

pub fn submit(options: &[OsString], hidden: &[&str], script: &str) -> Result<Submitted> {
    let said = ask("sbatch", options, hidden, script)?;
    let mut parts = said.lines().last().unwrap_or_default().split(';');
    match parts.next() {
        Some(number) if number.parse::<u64>().is_ok() => Ok(Submitted {
            number: number.into(),
            cluster: parts.next().map(|name| format!("--clusters={name}").into()),
        }),
        _ => Err(Error::unavailable(format!("sbatch gave no job's number, but: {said}"))),
    }
}

pub fn cancel(job: &Submitted) -> Result<()> {
    let args: Vec<_> = job.cluster.clone().into_iter().chain([job.number.clone().into()]).collect();
    ask("scancel", &args, &["SCANCEL_"], "").map(drop)
}

/// A task or a job that has not ended.
pub struct Queued {
    pub job: String,
    pub is_running: bool,
    /// Why it waits, in Slurm's word.
    pub reason: Option<String>,
}

impl Queued {
    /// Whether it asks for what its partition, account or quality of service gives no job, so that no wait helps.
    pub fn can_never_start(&self) -> bool {
        const FINAL: [&str; 8] = [
            "AccountNotAllowed",
            "BadConstraints",
            "InvalidAccount",
            "InvalidQOS",
            "PartitionConfig",
            "PartitionNodeLimit",
            "PartitionTimeLimit",
            "QOSNotAllowed",
        ];
        let is_a_limit_on_one =
            |own: &str| ["PerJob", "PerNode", "QOSMin"].iter().any(|part| own.contains(part));
        self.reason.as_deref().is_some_and(|own| FINAL.contains(&own) || is_a_limit_on_one(own))
    }
}

/// The jobs are of one cluster.
pub fn queue(jobs: &[Submitted]) -> Result<Vec<Queued>> {
    let numbers: Vec<_> = jobs.iter().map(|job| &*job.number).collect();
    let query =
        ["--noheader", "--array", "--format=%F %T %r", &format!("--jobs={}", numbers.join(","))];
    let cluster = jobs.first().and_then(|job| job.cluster.clone());
    let args: Vec<_> = query.map(OsString::from).into_iter().chain(cluster).collect();
    // Its variables are filters, and a job that they hid would count as ended.
    let said = match ask("squeue", &args, &["SQUEUE_"], "") {
        // Slurm forgets a job some minutes after its end.
        Err(error) if error.to_string().contains("Invalid job id") => String::new(),
        said => said?,
    };
    let lines = said.lines().filter_map(|line| line.split_once(' '));
    Ok(lines
        .filter(|(job, _)| numbers.contains(job))
        .map(|(job, rest)| {
            let (state, reason) = rest.split_once(' ').unwrap_or((rest, "None"));
            let reason = (state == "PENDING" && reason != "None").then(|| reason.into());
            Queued { job: job.into(), is_running: state == "RUNNING", reason }
        })
        .collect())
}
