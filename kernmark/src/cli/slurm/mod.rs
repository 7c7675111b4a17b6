//! `kernmark run --slurm`: a job array of shards, and a job that merges them.

mod script;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kernmark_bench_harness::{Harness, Results};
use kernmark_core::host::entries;
use kernmark_core::text::printable;
use kernmark_core::{Error, ErrorKind, Level, Result, log};

use super::{Console, console, values};

/// The user's options that say where a job may run. The merge gets these, and no GPU.
const PLACING: [&str; 10] = [
    "--partition",
    "-p",
    "--account",
    "-A",
    "--qos",
    "-q",
    "--reservation",
    "--time",
    "-t",
    "--export",
];

/// So many answers of `squeue` in a row may fail, as they do while the controller restarts.
const MOST_SILENCES: usize = 30;

#[derive(clap::Args)]
#[group(id = "cluster")]
#[command(next_help_heading = "Sweeps")]
pub struct Args {
    /// Submit the run as an array of N Slurm jobs, wait, and merge their results
    #[arg(long, value_name = "N", value_parser = values::shards, conflicts_with = "trace")]
    pub slurm: Option<usize>,
    /// Options for sbatch, such as "--partition=gpu --gpus=1 --exclusive"
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, requires = "slurm")]
    sbatch: Vec<String>,
    /// Print the jobs' scripts, and submit nothing
    #[arg(long, requires = "slurm")]
    dry_run: bool,
}

pub struct Job<'a> {
    args: &'a Args,
    shards: usize,
    /// Holds each task's result and log.
    folder: PathBuf,
    /// `sbatch`'s options and the script, for the array and then for the merge.
    submissions: [(Vec<OsString>, String); 2],
}

fn unavailable(message: String) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}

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
        unavailable(format!(
            "cannot start {program}: {error}; use --slurm on a cluster's login node"
        ))
    })?;
    match done.status.success() {
        true => Ok(String::from_utf8_lossy(&done.stdout).into()),
        false => Err(unavailable(format!(
            "{program} refused: {}",
            String::from_utf8_lossy(&done.stderr).trim()
        ))),
    }
}

impl<'a> Job<'a> {
    pub fn new(
        args: &'a Args,
        shards: usize,
        file: &Path,
        resume: bool,
        formats: Vec<OsString>,
    ) -> Result<Self> {
        let file = std::path::absolute(file).map_err(|error| Error::invalid(error.to_string()))?;
        let folder = file.with_added_extension("shards");
        if !resume && !args.dry_run && !entries(&folder, "").is_empty() {
            return Err(Error::invalid(format!(
                "{} holds an earlier sweep's shards; add --resume, or remove it",
                folder.display()
            )));
        }
        let split = |text: &String| {
            shlex::split(text)
                .ok_or_else(|| Error::invalid(format!("--sbatch {text}: a quote is not closed")))
        };
        let own = args.sbatch.iter().map(split).collect::<Result<Vec<_>>>()?.concat();
        // In a log's name Slurm gives % a meaning, and a backslash takes that away.
        let logs =
            folder.to_str().filter(|path| !path.contains('\\')).map(|path| path.replace('%', "%%"));
        let logs = logs.ok_or_else(|| Error::invalid("Slurm cannot log into a path that has a backslash or is not UTF-8; name another --json"))?;
        let is_placing = |place: &usize| {
            let (word, before) =
                (&*own[*place], place.checked_sub(1).map_or("", |before| &own[before]));
            PLACING.contains(&before)
                || PLACING.iter().any(|name| {
                    word.split('=').next() == Some(name)
                        || name.len() == 2 && word.starts_with(name)
                })
        };
        let placing = (0..own.len()).filter(is_placing).map(|place| &own[place]);
        let options = |own: Vec<&String>, log: &str| {
            own.into_iter()
                .map(OsString::from)
                .chain(["--parsable".into(), format!("--output={logs}/{log}.log").into()])
                .collect()
        };
        let submissions = [
            (options(own.iter().collect(), "%a"), script::task(shards, &folder)?),
            (options(placing.collect(), "merge"), script::merge(&folder, &file, &formats)?),
        ];
        Ok(Self { args, shards, folder, submissions })
    }

    /// The merged results, with the failure of any task; `None` after a dry run.
    pub fn run(
        &self,
        harness: &Harness,
        console: &Console,
    ) -> Result<Option<(Results, Option<Error>)>> {
        if self.args.dry_run {
            return self.print().map(|()| None);
        }
        std::fs::create_dir_all(&self.folder).map_err(|error| {
            unavailable(format!("cannot make {}: {error}", self.folder.display()))
        })?;
        let (mut jobs, stop) = (Vec::new(), harness.stop_flag());
        let ended = self.submit(&mut jobs).and_then(|()| {
            log!(
                &*console.logger(),
                Level::Info,
                "submitted the array {} and the merge {}",
                jobs[0],
                jobs[1]
            );
            self.wait(&jobs, &stop, console)
        });
        if let Err(error) = ended {
            // The merge first, or it would start when the array ends.
            let cancelled =
                jobs.iter().rev().try_for_each(|job| ask("scancel", &[job.into()], "").map(drop));
            return Err(match cancelled {
                _ if std::fs::remove_dir(&self.folder).is_ok() || jobs.is_empty() => error,
                Ok(()) => Error::new(
                    error.kind(),
                    format!(
                        "{error}; the jobs are cancelled, and --resume goes on from {}",
                        self.folder.display()
                    ),
                ),
                Err(refusal) => Error::new(
                    error.kind(),
                    format!("{error}; jobs {} may still run, since {refusal}", jobs.join(" and ")),
                ),
            });
        }
        self.gather().map(Some)
    }

    fn print(&self) -> Result<()> {
        let [(array_options, array), (merge_options, merge)] = &self.submissions;
        let line = |options: &[OsString]| {
            script::quoted(options.iter().map(|word| &**word)).map(|text| printable(&text))
        };
        let merge =
            merge.lines().map(|line| format!("#   {}\n", printable(line))).collect::<String>();
        let text = format!(
            "{array}\n# The above goes to: sbatch {}\n# Then this goes to: sbatch {} --dependency=afterany:ARRAY\n{merge}",
            line(array_options)?,
            line(merge_options)?
        );
        console::to_stdout(|out| out.write_all(text.as_bytes()))
    }

    fn submit(&self, jobs: &mut Vec<String>) -> Result<()> {
        for (options, script) in &self.submissions {
            let after = jobs.first().map(|array| format!("--dependency=afterany:{array}").into());
            let said =
                ask("sbatch", &options.iter().cloned().chain(after).collect::<Vec<_>>(), script)?;
            let number = said
                .lines()
                .last()
                .and_then(|line| line.split(';').next())
                .filter(|number| number.parse::<u64>().is_ok());
            jobs.push(
                number
                    .ok_or_else(|| {
                        unavailable(format!("sbatch gave no job's number, but: {said}"))
                    })?
                    .into(),
            );
        }
        Ok(())
    }

    fn wait(&self, jobs: &[String], stop: &AtomicBool, console: &Console) -> Result<()> {
        let query =
            ["--noheader", "--array", "--format=%F %T", &format!("--jobs={}", jobs.join(","))]
                .map(OsString::from);
        let (begun, mut silences) = (Instant::now(), 0);
        loop {
            match ask("squeue", &query, "") {
                Ok(queue) if queue.trim().is_empty() => return Ok(()),
                Ok(queue) => {
                    let states = queue
                        .lines()
                        .filter_map(|line| line.split_once(' '))
                        .filter(|(job, _)| *job == jobs[0]);
                    let (left, running) = (
                        states.clone().count(),
                        states.filter(|(_, state)| *state == "RUNNING").count(),
                    );
                    let ended = self.shards.saturating_sub(left);
                    let text = format!(
                        "job {}: {ended} tasks ended, {running} running, {} waiting",
                        jobs[0],
                        left - running
                    );
                    console.progress(ended as f64 / self.shards as f64, &text);
                    silences = 0;
                }
                // Slurm forgets a job some minutes after its end.
                Err(error) if error.to_string().contains("Invalid job id") => return Ok(()),
                Err(error) if silences == MOST_SILENCES => return Err(error),
                Err(_) => silences += 1,
            }
            // The controller is shared, so a long sweep asks it seldom.
            let next = Instant::now()
                + (begun.elapsed() / 20).clamp(Duration::from_millis(500), Duration::from_secs(30));
            while Instant::now() < next {
                if stop.load(Ordering::Relaxed) {
                    return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
                }
                std::thread::sleep(Duration::from_millis(50));
            }
        }
    }

    /// Merges here as well, since the job that does so may itself have failed.
    fn gather(&self) -> Result<(Results, Option<Error>)> {
        let describe = |task: &usize| {
            let log = self.folder.join(format!("{task}.log"));
            let text = std::fs::read_to_string(&log).unwrap_or_default();
            let last = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("nothing");
            format!("task {task} failed; its log {} ends with: {last}\n", log.display())
        };
        let failure = |tasks: &[usize]| {
            let named: String = tasks.iter().take(10).map(describe).collect();
            unavailable(format!(
                "{named}{} of {} tasks did not finish; --resume runs only what is left",
                tasks.len(),
                self.shards
            ))
        };
        let files: Vec<_> = (1..=self.shards)
            .map(|task| self.folder.join(format!("{task}.json")))
            .filter(|file| file.exists())
            .collect();
        if files.is_empty() {
            return Err(failure(&Vec::from_iter(1..=self.shards)));
        }
        let results = super::merge::load(&files)?;
        let failed = [&results.sweep.missing[..], &results.sweep.unfinished].concat();
        Ok((results, (!failed.is_empty()).then(|| failure(&failed))))
    }
}

/// For when the merged file has been written, and holds all that the shards did.
pub fn remove_shards(file: &Path) {
    // Shards that stay are only named by the next run.
    let _ = std::fs::remove_dir_all(file.with_added_extension("shards"));
}
