//! Submits the jobs, waits for them, and gathers their results.

use std::ffi::OsString;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use kernmark_core::text::printable;
use kernmark_core::{Error, ErrorKind, Level, Logger, Result, log};
use kernmark_workload::Workload;

use super::commands::{self, Submitted};
use super::script;
use crate::resolve::{are_all_known, preflight};
use crate::shards::Shards;
use crate::{FinishedRun, Harness, Options, Progress, Sweeping};

/// The user's options that say where a job may run. The merge gets these, and no GPU. It gets no
/// QOS either, since one may demand a GPU.
const PLACING: [&str; 8] =
    ["--partition", "-p", "--account", "-A", "--reservation", "--time", "-t", "--export"];

/// The user's defaults for `sbatch` that are not for the merge.
const NOT_FOR_THE_MERGE: [&str; 5] =
    ["SBATCH_QOS", "SBATCH_GPU", "SBATCH_GRES", "SBATCH_MEM_PER_GPU", "SBATCH_EXCLUSIVE"];

/// A merge that still waits so long after the last task is given up, since it is done here as well.
const MERGE_LIMIT: Duration = Duration::from_secs(30);

/// So many answers of `squeue` in a row may fail, as they do while the controller restarts.
const MOST_SILENCES: usize = 30;

/// A run as the jobs of a cluster.
pub struct Submission {
    /// The tasks of the array.
    pub shards: usize,
    /// The user's options for `sbatch`.
    pub sbatch: Vec<String>,
    /// The arguments of each task, to which its shard and its file are added.
    pub task_arguments: Vec<OsString>,
    /// Further arguments of the job that merges.
    pub merge_arguments: Vec<OsString>,
}

/// What `sbatch` is given for one job.
struct Job {
    options: Vec<OsString>,
    script: String,
}

struct Jobs {
    shards: Shards,
    array: Job,
    merge: Job,
}

impl Harness {
    /// The scripts and options that [`Self::run_on_slurm`] would submit.
    pub fn slurm_scripts(
        &self,
        workloads: &[Workload],
        options: &Options,
        sweeping: &Sweeping<'_>,
        submission: &Submission,
    ) -> Result<String> {
        let Jobs { array, merge, .. } = self.jobs(workloads, options, sweeping, submission)?;
        let line = |job: &Job| {
            script::quoted(job.options.iter().map(|word| &**word)).map(|text| printable(&text))
        };
        let commented: String =
            merge.script.lines().map(|line| format!("#   {}\n", printable(line))).collect();
        Ok(format!(
            "{}\n# The above goes to: sbatch {}\n# Then this goes to: sbatch {} --dependency=afterany:ARRAY\n{commented}",
            array.script,
            line(&array)?,
            line(&merge)?
        ))
    }

    /// As [`Self::run_sweep`], on a cluster. The failure of any task is the run's.
    pub fn run_on_slurm(
        &self,
        workloads: &[Workload],
        options: &Options,
        sweeping: &Sweeping<'_>,
        submission: &Submission,
    ) -> Result<FinishedRun> {
        let jobs = self.jobs(workloads, options, sweeping, submission)?;
        jobs.shards.make_folder(sweeping)?;
        let mut submitted = Vec::new();
        if let Err(error) = jobs
            .submit(&mut submitted, &*self.logger)
            .and_then(|()| self.wait(&submitted, jobs.shards.count))
        {
            return Err(jobs.cancel(&submitted, error));
        }
        // Merged here as well, since the job that does so may itself have failed.
        jobs.shards.gather(sweeping)
    }

    fn jobs(
        &self,
        workloads: &[Workload],
        options: &Options,
        sweeping: &Sweeping<'_>,
        submission: &Submission,
    ) -> Result<Jobs> {
        sweeping.check(options)?;
        let file = std::path::absolute(sweeping.needed_file()?)
            .map_err(|error| Error::invalid(error.to_string()))?;
        // The nodes' memory and devices are not this machine's, so only names are checked.
        // Nor may it be able to import a Python file, whose names only the nodes can tell.
        if are_all_known(workloads) {
            preflight::check_names(workloads, options, &self.registry)?;
        }
        let shards = Shards::beside(&file, submission.shards);
        let folder = &shards.folder;
        // In a log's name Slurm gives % a meaning, and a backslash takes that away.
        let Some(logs) = folder.to_str().filter(|path| !path.contains('\\')) else {
            return Err(Error::invalid(
                "Slurm cannot log into a path that has a backslash or is not UTF-8; name another --json",
            ));
        };
        let logs = logs.replace('%', "%%");
        let with_log = |own: &[String], name: &str| {
            let ours = ["--parsable".into(), format!("--output={logs}/{name}.log")];
            own.iter().cloned().chain(ours).map(OsString::from).collect()
        };
        let array = Job {
            options: with_log(&submission.sbatch, "%a"),
            script: script::task(submission.shards, folder, &submission.task_arguments)?,
        };
        let merge = Job {
            options: with_log(&placing_options(&submission.sbatch), "merge"),
            script: script::merge(folder, &file, &submission.merge_arguments)?,
        };
        Ok(Jobs { shards, array, merge })
    }

    /// `jobs` are the array, and the merge if there is one.
    fn wait(&self, jobs: &[Submitted], shards: usize) -> Result<()> {
        let array = &jobs[0].number;
        log!(&*self.logger, Level::Info, "submitted the array {array}");
        let begun = Instant::now();
        let mut last_at_work = begun;
        let (mut silences, mut reasons) = (0, std::collections::HashSet::new());
        loop {
            match commands::queue(jobs) {
                Ok(queue) if queue.is_empty() => return Ok(()),
                Ok(queue) => {
                    self.show_queue(&queue, array, shards);
                    silences = 0;
                    let waiting =
                        queue.iter().find(|own| own.job == *array && own.reason.is_some());
                    if let Some(commands::Queued { reason: Some(reason), .. }) = waiting {
                        if waiting.is_some_and(commands::Queued::can_never_start) {
                            return Err(Error::unavailable(format!(
                                "job {array} can never start, since squeue gives the reason {reason}; change --sbatch"
                            )));
                        }
                        if reasons.insert(reason.clone()) {
                            log!(
                                &*self.logger,
                                Level::Info,
                                "job {array} waits for the reason {reason}"
                            );
                        }
                    }
                    if queue.iter().any(|queued| queued.job == *array || queued.is_running) {
                        last_at_work = Instant::now();
                    } else if last_at_work.elapsed() > MERGE_LIMIT {
                        return jobs[1..].iter().try_for_each(commands::cancel);
                    }
                }
                Err(error) if silences == MOST_SILENCES => return Err(error),
                Err(_) => silences += 1,
            }
            // The controller is shared, so a long sweep asks it seldom.
            self.sleep(
                (begun.elapsed() / 20).clamp(Duration::from_millis(500), Duration::from_secs(30)),
            )?;
        }
    }

    fn show_queue(&self, queue: &[commands::Queued], array: &str, shards: usize) {
        let tasks = || queue.iter().filter(|queued| queued.job == array);
        let running = tasks().filter(|task| task.is_running).count();
        let waiting = tasks().count() - running;
        let ended = shards.saturating_sub(running + waiting);
        let reason = tasks()
            .find_map(|task| Some(format!(" ({})", task.reason.as_ref()?)))
            .unwrap_or_default();
        let what = format!(
            "job {array}: {ended} tasks ended, {running} running, {waiting} waiting{reason}"
        );
        (self.display)(Progress { done: ended as f64 / shards as f64, what: &what });
    }

    fn sleep(&self, time: Duration) -> Result<()> {
        let (end, stop) = (Instant::now() + time, self.stop_flag());
        while Instant::now() < end {
            if stop.load(Ordering::Relaxed) {
                return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}

/// Those of the user's words that are placing options or their values.
fn placing_options(words: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut is_value = false;
    for word in words {
        let has_name = |name: &&str| {
            word.split('=').next() == Some(name) || name.len() == 2 && word.starts_with(name)
        };
        if is_value || PLACING.iter().any(has_name) {
            kept.push(word.clone());
        }
        is_value = PLACING.contains(&&**word);
    }
    kept
}

impl Jobs {
    /// The merge is for when this process has gone, so the sweep goes on without it.
    fn submit(&self, submitted: &mut Vec<Submitted>, logger: &dyn Logger) -> Result<()> {
        let array = commands::submit(&self.array.options, &[], &self.array.script)?;
        let mut options = self.merge.options.clone();
        options.push(format!("--dependency=afterany:{}", array.number).into());
        options.extend(array.cluster.clone());
        submitted.push(array);
        match commands::submit(&options, &NOT_FOR_THE_MERGE, &self.merge.script) {
            Ok(merge) => submitted.push(merge),
            Err(error) => log!(
                logger,
                Level::Warning,
                "only this command will merge the shards, since {error}"
            ),
        }
        Ok(())
    }

    /// Cancels the jobs because of an error, and adds to it what became of them.
    fn cancel(&self, jobs: &[Submitted], error: Error) -> Error {
        // The merge first, or it would start when the array ends.
        let cancelled = jobs.iter().rev().try_for_each(commands::cancel);
        let numbers: Vec<_> = jobs.iter().map(|job| &*job.number).collect();
        let was_empty = std::fs::remove_dir(&self.shards.folder).is_ok();
        if was_empty || numbers.is_empty() {
            return error;
        }
        let outcome = match cancelled {
            Ok(()) => format!(
                "the jobs are cancelled, and --resume goes on from {}",
                self.shards.folder.display()
            ),
            Err(refusal) => {
                format!("jobs {} may still run, since {refusal}", numbers.join(" and "))
            }
        };
        Error::new(error.kind(), format!("{error}; {outcome}"))
    }
}
