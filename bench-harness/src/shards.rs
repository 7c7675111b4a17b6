//! The folder of a run whose shards are other processes, and the merging of what they leave there.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kernmark_core::{Error, Result};
use kernmark_host::entries;
use kernmark_results::merge::merge_files;

use crate::{FinishedRun, Sweeping, journal};

/// A task's arguments before `--`, after which its own options are added, and those from there on.
pub fn options_and_rest(arguments: &[OsString]) -> (&[OsString], &[OsString]) {
    arguments.split_at(arguments.iter().position(|word| word == "--").unwrap_or(arguments.len()))
}

/// Each shard is a **task**, numbered from 1.
pub struct Shards {
    pub count: usize,
    /// Holds each task's result and log.
    pub folder: PathBuf,
}

impl Shards {
    pub fn beside(results: &Path, count: usize) -> Self {
        Self { count, folder: results.with_added_extension("shards") }
    }

    pub fn results_of(&self, task: usize) -> PathBuf {
        self.folder.join(format!("{task}.json"))
    }

    pub fn log_of(&self, task: usize) -> PathBuf {
        self.folder.join(format!("{task}.log"))
    }

    pub fn make_folder(&self, sweeping: &Sweeping<'_>) -> Result<()> {
        let shown = self.folder.display();
        if !sweeping.resume && !entries(&self.folder, "").is_empty() {
            return Err(Error::invalid(format!(
                "{shown} holds an earlier sweep's shards; add --resume, or remove it"
            )));
        }
        if let Some(journal) = sweeping.file.map(journal::path_beside).filter(|own| own.exists()) {
            return Err(Error::invalid(format!(
                "{} is of a run that had no shards; resume that as it was begun, or remove it",
                journal.display()
            )));
        }
        std::fs::create_dir_all(&self.folder)
            .map_err(|error| Error::unavailable(format!("cannot make {shown}: {error}")))
    }

    /// The failure of any task is the run's.
    pub fn gather(&self, sweeping: &Sweeping<'_>) -> Result<FinishedRun> {
        let all: Vec<_> = (1..=self.count).collect();
        let files = all.iter().map(|task| self.results_of(*task));
        let files: Vec<_> = files.filter(|file| file.exists()).collect();
        if files.is_empty() {
            return Err(self.failure_of(&all));
        }
        let results = merge_files(&files)?;
        let failed = [&results.sweep.missing[..], &results.sweep.unfinished].concat();
        let finished = FinishedRun {
            results,
            failure: (!failed.is_empty()).then(|| self.failure_of(&failed)),
            read: Vec::new(),
            is_shard: false,
            file: sweeping.file.map(Path::to_owned),
            is_resumed: sweeping.resume,
            shards_folder: failed.is_empty().then(|| self.folder.clone()),
        };
        Ok(finished.with_gate(sweeping.is_gated))
    }

    fn failure_of(&self, tasks: &[usize]) -> Error {
        let describe = |task: &usize| {
            let log = self.log_of(*task);
            let text = std::fs::read_to_string(&log).unwrap_or_default();
            let last = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("nothing");
            format!("task {task} failed; its log {} ends with: {last}\n", log.display())
        };
        let named: String = tasks.iter().take(10).map(describe).collect();
        Error::unavailable(format!(
            "{named}{} of {} tasks did not finish; --resume runs only what is left",
            tasks.len(),
            self.count
        ))
    }
}
