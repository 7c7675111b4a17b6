//! A harness that stays between runs, for a caller that has one candidate after another judged.

use std::path::Path;
use std::sync::Arc;

use kernmark_core::Result;
use kernmark_host::sources;
use kernmark_workload::Workload;

use super::known::Known;
use super::{FinishedRun, Harness, Sweeping};
use crate::Options;
use crate::resolve::with_seed;
use crate::shared::SharedMemory;
use crate::turn::Turn;
use crate::worker::{Host, Sharing};

/// With more cases known, or more of the memory in their right answers, it forgets them all.
const MOST_CASES: usize = 512;
const MOST_SHARE_OF_MEMORY: f64 = 0.05;

/// It keeps its interpreters, and its problems' surveys and right answers. It takes a device only
/// while it times, so that several can load, compile and check side by side.
pub struct Stay<'a> {
    harness: &'a Harness,
    host: Host,
    known: Known,
    /// The one seed of all runs that choose none, since other inputs would need other answers.
    drawn_seed: Option<u64>,
}

impl<'a> Stay<'a> {
    /// It knows nothing yet.
    pub fn new(harness: &'a Harness) -> Result<Self> {
        let host = Host { sharing: Sharing::WithJudges, ..harness.host(&Options::default())? };
        Ok(Self { harness, host, known: Known::default(), drawn_seed: None })
    }

    /// A folder for the next run's own files. It is emptied after that run.
    pub fn folder(&self) -> &Path {
        self.host.scratch.path()
    }

    /// As [`Harness::run_sweep`].
    pub fn run(
        &mut self,
        workloads: &[Workload],
        options: &Options,
        sweeping: &Sweeping<'_>,
    ) -> Result<FinishedRun> {
        let mut options = with_seed(options, workloads);
        if options.may_draw_seed {
            options.seed = *self.drawn_seed.get_or_insert(options.seed);
        }
        let finished = self.make_ready(&options).and_then(|()| {
            let known = Some(&mut self.known);
            self.harness.run_on(&self.host, workloads, &options, sweeping, &Turn::default(), known)
        });
        let is_a_candidates = |file: &String| {
            Path::new(file).starts_with(self.folder())
                || options.candidates.iter().any(|own| Path::new(file).starts_with(own))
        };
        let read =
            sources::noted(self.folder()).into_iter().filter(|(file, _)| !is_a_candidates(file));
        self.known.sources.extend(Vec::from_iter(read));
        self.host.scratch.tidy();
        finished
    }

    fn make_ready(&mut self, options: &Options) -> Result<()> {
        let scripting = &self.host.scripting;
        if self.known.devices.is_empty() {
            self.host.scripting.python.clone_from(&options.python);
        } else if scripting.python != options.python {
            return Err(kernmark_core::Error::invalid(
                "a judge keeps the interpreter of its first call; make another judge for another --python",
            ));
        }
        let share = self.host.shared.length()? as f64 / self.host.scripting.memory_bytes;
        if self.known.is_outdated()
            || self.known.cases.len() > MOST_CASES
            || share > MOST_SHARE_OF_MEMORY
        {
            self.host.kept().clear();
            self.known =
                Known { devices: std::mem::take(&mut self.known.devices), ..Known::default() };
            self.host.shared = Arc::new(SharedMemory::new()?);
        }
        self.host.timeout = options.timeout;
        self.host.scripting.seed = options.seed;
        self.host.scripting.confines = !options.no_confine;
        Ok(())
    }
}
