//! What a run comes to: its gate, whether it passed, and what can be cleared away.

use std::path::{Path, PathBuf};

use kernmark_core::{Error, Level, Logger, Result, log};
use kernmark_results::judge::{gate_of_run, has_passed};
use kernmark_results::{Results, earlier};

use crate::{Options, journal};

/// A run that has ended, whole or not.
pub struct FinishedRun {
    /// All that had finished.
    pub results: Results,
    /// What stopped it, other than the user.
    pub failure: Option<Error>,
    /// The files that its compilers and interpreters read.
    pub read: Vec<PathBuf>,
    /// Whether it is one shard of a plan.
    pub(crate) is_shard: bool,
    /// Where its results are to be written.
    pub(crate) file: Option<PathBuf>,
    /// Whether it went on from that file or its journal.
    pub(crate) is_resumed: bool,
    /// That of its shards, once all of them have finished.
    pub(crate) shards_folder: Option<PathBuf>,
}

impl FinishedRun {
    /// Judges the run for `--fail-on-regression`, unless some of it is missing.
    pub(crate) fn with_gate(mut self, is_wanted: bool) -> Self {
        let has_gate = is_wanted && !self.results.interrupted && !self.is_empty_shard();
        self.results.gate = has_gate.then(|| gate_of_run(&self.results));
        self
    }

    fn is_empty_shard(&self) -> bool {
        self.is_shard && self.results.results.is_empty()
    }

    /// Whether it was stopped before it had anything to put in the place of an earlier run's files.
    pub fn has_nothing_to_save(&self) -> bool {
        self.results.interrupted && self.results.results.is_empty()
    }

    /// Has `write` put its results in the place of an earlier run's, unless it has none. `write` gets
    /// the new name of the results that were there, if they would be missed.
    pub fn save(
        &self,
        logger: &dyn Logger,
        write: impl FnOnce(Option<PathBuf>) -> Result<()>,
    ) -> Result<()> {
        let file = self.file.as_deref();
        if self.has_nothing_to_save() && file.is_some_and(Path::exists) {
            log!(
                logger,
                Level::Warning,
                "stopped before any target had finished, so no file is replaced"
            );
        } else {
            let set_aside = |file| earlier::set_aside(file, &self.results, self.is_resumed);
            write(file.map(set_aside).transpose()?.flatten())?;
        }
        self.remove_working_files();
        Ok(())
    }

    /// What cannot be removed is only set aside or named by the next run.
    pub fn remove_working_files(&self) {
        if let Some(file) = &self.file {
            let _ = std::fs::remove_file(journal::path_beside(file));
        }
        if let Some(folder) = &self.shards_folder {
            let _ = std::fs::remove_dir_all(folder);
        }
    }

    /// Whether no target failed and no gate tripped. It is an error if what was asked for could not
    /// be tried.
    pub fn has_passed(&self, options: &Options) -> Result<bool> {
        let results = &self.results;
        for backend in &results.environment.backends {
            if let Some(reason) = &backend.reason
                && options.backends.contains(&backend.name)
            {
                return Err(Error::unavailable(format!(
                    "the backend `{}` is unavailable: {reason}",
                    backend.name
                )));
            }
        }
        if self.is_empty_shard() && results.sweep.shards > Some(1) {
            return Ok(true);
        }
        if !has_passed(results)? {
            return Ok(false);
        }
        let should_compare =
            options.against.is_some() && !options.verify_only && !results.is_all_new();
        if should_compare && results.comparisons.is_empty() {
            return Err(Error::unavailable(
                "nothing could be compared: the old version has no target of the same variant and axes",
            ));
        }
        Ok(true)
    }
}
