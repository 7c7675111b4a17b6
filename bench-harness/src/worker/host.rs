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

/// Whom a run shares the machine with. Unless it is alone, it has a device to itself only while it times.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Alone,
    /// The other parts of a run, which the process with this id has started.
    WithParts {
        parent: u32,
    },
    /// Other judges that stay.
    WithJudges,
}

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
    pub sharing: Sharing,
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
