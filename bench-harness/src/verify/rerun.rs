//! Runs the reference again, when a target's output raises a question that its first answers leave open.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use kernmark_core::script::CheckSetup;
use kernmark_core::{BufferId, Error, Program, Result};
use tempfile::TempDir;

use crate::record::{Attempt, Failure};
use crate::shared::Stored;
use crate::targets::Target;
use crate::worker::{Check, Host, Job, Readback, Seen, Stage, Worker, Writes};

/// How the key begins under which its process is kept.
pub const RERUN: &str = "rerun ";

pub type Outputs = BTreeMap<BufferId, Stored>;

/// Its process starts when it is first needed, and again after a failure.
pub struct Rerun<'a> {
    host: &'a Host,
    reference: Target,
    worker: Option<Worker<'a>>,
    /// What the process is kept under afterwards, if it is.
    key: Option<String>,
    /// The time of an iteration on the usual inputs, once one has run.
    usual_ns: Option<u64>,
}

impl<'a> Rerun<'a> {
    pub fn new(host: &'a Host, reference: &Target) -> Self {
        Self { host, reference: reference.clone(), worker: None, key: None, usual_ns: None }
    }

    /// An iteration that takes far longer than this is taken for a hang.
    pub fn usually_taking(mut self, usual_ns: u64) -> Self {
        self.usual_ns = Some(usual_ns);
        self
    }

    /// With a worker that holds the reference already.
    pub fn go_on_with(&mut self, worker: Worker<'a>) {
        self.worker = Some(worker);
    }

    pub fn take_worker(&mut self) -> Option<Worker<'a>> {
        self.worker.take()
    }

    /// Loads another program in the place of the reference's.
    pub fn load(&mut self, program: Program) -> Attempt {
        let (device, _) = self.reference.program().map_err(Error::invalid)?;
        self.worker = None;
        let mut worker = Worker::start(self.host)?;
        worker.prepare(Job::new(&self.reference.backend, device, program))?;
        self.worker = Some(worker);
        Ok(())
    }

    fn start(&mut self) -> Attempt<Worker<'a>> {
        let (device, program) = self.reference.program().map_err(Error::invalid)?;
        // The process that awaits the reference's own timing serves too.
        let keys = [format!("{RERUN}{}", self.reference.key()), self.reference.key()];
        self.key =
            keys.iter().find(|key| self.host.kept().iter().any(|(own, _)| own == *key)).cloned();
        let mut worker = Worker::kept_or_fresh(self.host, self.key.as_deref().unwrap_or_default())?;
        worker.prepare(Job::new(&self.reference.backend, device, program))?;
        Ok(worker)
    }

    /// Writes inputs, and keeps these buffers as they are after one iteration, or with
    /// [`Stage::AsTimed`] after none.
    pub fn run(
        &mut self,
        stage: Stage,
        writes: Writes,
        setup: CheckSetup,
        kept: impl Iterator<Item = BufferId>,
    ) -> Attempt<Outputs> {
        let has_run = self.worker.is_some();
        let mut worker = self.worker.take().map_or_else(|| self.start(), Ok)?;
        let check = Check {
            stage,
            writes,
            readbacks: kept.map(|id| (id, Readback::Keep)).collect(),
            setup,
        };
        // A fresh process may have to compile first.
        let inspection = match self.usual_ns.filter(|_| has_run) {
            Some(usual_ns) => worker.briefly(usual_ns, |worker| worker.check(check))?,
            None => worker.check(check)?,
        };
        if let Some(fault) = inspection.fault {
            return Err(Failure::Wrong(fault.describe(&self.reference.case.policy.remedies)));
        }
        self.worker = Some(worker);
        let stored =
            |(id, seen)| if let Seen::Kept(stored) = seen { Some((id, stored)) } else { None };
        Ok(inspection.seen.into_iter().filter_map(stored).collect())
    }
}

impl Drop for Rerun<'_> {
    /// A candidate's timed calls need it in every generation.
    fn drop(&mut self) {
        let Some(worker) = self.worker.take() else { return };
        if self.key.is_some() || worker.is_slow_to_start() || !self.reference.case.policy.is_trusted
        {
            worker.keep(
                self.key.take().unwrap_or_else(|| format!("{RERUN}{}", self.reference.key())),
            );
        }
    }
}

/// Has a program run copies of its models, each of which `write` makes in a folder. They last as long as
/// the folder that is returned.
pub fn use_copies(
    program: &mut Program,
    host: &Host,
    write: impl Fn(&Path, &Path) -> io::Result<PathBuf>,
) -> Result<TempDir> {
    let unwritten = |error: io::Error| {
        let remedy = if error.kind() == io::ErrorKind::Unsupported { "" } else { "; set TMPDIR" };
        Error::unavailable(format!("cannot write a copy of the model: {error}{remedy}"))
    };
    let folder = tempfile::tempdir_in(host.scratch.path()).map_err(unwritten)?;
    let mut copies = BTreeMap::new();
    for path in program.body.models_mut() {
        if !copies.contains_key(path) {
            let own = folder.path().join(copies.len().to_string());
            let copy = std::fs::create_dir(&own).and_then(|()| write(path, &own));
            copies.insert(path.clone(), copy.map_err(unwritten)?);
        }
        *path = copies[path].clone();
    }
    Ok(folder)
}
