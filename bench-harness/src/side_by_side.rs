//! Judges a suite of problems as several shards at once, on this machine.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering;
use std::time::Duration;

use kernmark_core::{Error, ErrorKind, Level, Result, log};
use kernmark_workload::Workload;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};

use crate::scratch::Scratch;
use crate::shards::{Shards, options_and_rest};
use crate::{FinishedRun, Harness, Options, Progress, Sweeping};

impl Harness {
    /// As [`Self::run_sweep`], in so many processes of this program. `arguments` are those of each,
    /// to which its shard and its file are added.
    pub fn run_side_by_side(
        &self,
        workloads: &[Workload],
        options: &Options,
        sweeping: &Sweeping<'_>,
        count: usize,
        arguments: &[OsString],
    ) -> Result<FinishedRun> {
        sweeping.check(options)?;
        let is_trusted = |own: &&Workload| own.cases.iter().any(|case| case.policy.is_trusted);
        if let Some(other) = workloads.iter().find(is_trusted) {
            return Err(Error::invalid(format!(
                "--workers is for problems, and `{}` is none; leave it out",
                other.name
            )));
        }
        let scratch = Scratch::new()?;
        let shards = Shards::beside(sweeping.file.unwrap_or(&scratch.path().join("all")), count);
        shards.make_folder(sweeping)?;
        self.start_and_wait(&shards, arguments)
            .map_err(|error| Error::unavailable(format!("cannot run the shards: {error}")))?;
        self.pass_on_logs(&shards);

        let mut gathered = shards.gather(sweeping);
        if self.stop_flag().load(Ordering::Relaxed) {
            gathered = gathered
                .map(|finished| FinishedRun { failure: None, ..finished })
                .map_err(|_| Error::new(ErrorKind::Interrupted, "interrupted"));
        }
        let has_only_logs = || {
            let is_a_log = |file: &std::path::PathBuf| file.extension() == Some("log".as_ref());
            kernmark_host::entries(&shards.folder, "").iter().all(is_a_log)
        };
        if gathered.is_err() && has_only_logs() {
            // There is nothing to resume, and it would be in the way of the next run.
            let _ = std::fs::remove_dir_all(&shards.folder);
        }
        gathered
    }

    /// A task ends with this process, so one that is left by an error here does not live on.
    fn start_and_wait(&self, shards: &Shards, arguments: &[OsString]) -> io::Result<()> {
        // Processes that a task leaves behind stay descendants of this one, so their load counts as the run's.
        set_child_subreaper(Some(getpid()))?;
        let tasks =
            (1..=shards.count).map(|task| Ok(Pid::from_child(&start(shards, task, arguments)?)));
        let mut running = tasks.collect::<io::Result<Vec<_>>>()?;
        while !running.is_empty() {
            let ended = shards.count - running.len();
            let what = format!("{ended} of {} shards have ended", shards.count);
            (self.display)(Progress { done: ended as f64 / shards.count as f64, what: &what });
            std::thread::sleep(Duration::from_millis(100));
            while let Ok(Some((ended, _))) = wait(WaitOptions::NOHANG) {
                running.retain(|task| *task != ended);
            }
            if self.stop_flag().load(Ordering::Relaxed) {
                // Each then saves what it has finished.
                for task in &running {
                    kill_process(*task, Signal::TERM)?;
                }
            }
        }
        Ok(())
    }

    /// What all of them say, as of a candidate that matches no problem, is said once.
    fn pass_on_logs(&self, shards: &Shards) {
        let mut said = HashSet::new();
        for task in 1..=shards.count {
            let text = std::fs::read_to_string(shards.log_of(task)).unwrap_or_default();
            for line in text.lines().filter(|line| said.insert(line.to_string())) {
                let (level, message) = line
                    .split_once(": ")
                    .and_then(|(level, message)| Some((level.parse().ok()?, message)))
                    .unwrap_or((Level::Warning, line));
                log!(&*self.logger, level, "{message}");
            }
        }
    }
}

fn start(shards: &Shards, task: usize, arguments: &[OsString]) -> io::Result<Child> {
    let (options, rest) = options_and_rest(arguments);
    Command::new(std::env::current_exe()?)
        .args(options)
        .args(["--take-turns", "--resume", &format!("--shard={task}/{}", shards.count), "--json"])
        .arg(shards.results_of(task))
        .args(rest)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(shards.log_of(task))?)
        .spawn()
}
