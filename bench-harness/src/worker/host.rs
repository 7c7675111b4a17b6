//! What all workers of a run share.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kernmark_core::script::Scripting;
use kernmark_core::{Capabilities, Context, Error, ErrorKind, Logger, Registry, Result, Snapshot};
use kernmark_results::Isolation;

use super::Timer;
use crate::progress::Reporter;
use crate::scratch::Scratch;
use crate::shared::SharedMemory;

pub struct Host {
    pub registry: Registry,
    pub logger: Arc<dyn Logger>,
    pub timer: Arc<dyn Timer>,
    pub progress: Reporter,
    pub isolation: Isolation,
    pub scratch: Scratch,
    pub shared: Arc<SharedMemory>,
    pub stop: Arc<AtomicBool>,
    pub timeout: Duration,
    pub scripting: Scripting,
    /// Whether it shares the machine with others, and has a device to itself only while it times.
    pub takes_turns: bool,
    /// The process that the user started. What it and its descendants compute is no other program's load.
    pub root: u32,
    /// The workers that go on to their target's next generation, within one case. Each is a
    /// `Process`, whose own module uses this one.
    pub kept: Mutex<Vec<(String, Box<dyn Any + Send>)>>,
}

impl Host {
    pub fn kept(&self) -> MutexGuard<'_, Vec<(String, Box<dyn Any + Send>)>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn capabilities(&self, backend: &str) -> Capabilities {
        self.registry.get(backend).map(|backend| backend.capabilities()).unwrap_or_default()
    }

    /// What a backend's code is doing in the worker with this process id.
    pub fn snapshot(&self, backend: &str, worker: u32) -> Snapshot {
        let cx = Context::new(Arc::clone(&self.logger), self.scratch.path().into());
        self.registry.get(backend).map(|own| own.snapshot(worker, &cx)).unwrap_or_default()
    }

    /// Fails once the user has stopped the run.
    pub fn check_stop(&self) -> Result<()> {
        match self.stop.load(Ordering::Relaxed) {
            true => Err(Error::new(ErrorKind::Interrupted, "interrupted")),
            false => Ok(()),
        }
    }
}
