//! What all workers of a run share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kernmark_core::{Error, ErrorKind, Logger, Registry, Result};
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
}

impl Host {
    /// Fails once the user has stopped the run.
    pub fn check_stop(&self) -> Result<()> {
        match self.stop.load(Ordering::Relaxed) {
            true => Err(Error::new(ErrorKind::Interrupted, "interrupted")),
            false => Ok(()),
        }
    }
}
