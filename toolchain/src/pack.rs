//! Runs a step's `pack` when it is due.

use std::time::Instant;

use kernmark_core::call::Pack;
use kernmark_core::{BufferId, Result, Step};

use crate::load::Callable;
use crate::wrapper::PACK_REQUEST;

/// The packing of one loaded step.
pub struct Packer {
    pack: Option<Pack>,
    /// The time of its first run, which is the one that a user's program pays.
    pub first_ns: Option<f64>,
}

impl Packer {
    /// For a step with no `pack`, it does nothing.
    pub fn of(step: &Step) -> Self {
        Self { pack: step.call.as_ref().and_then(|call| call.pack.clone()), first_ns: None }
    }

    /// Comes after buffers have been written. `wait` returns once the device is idle.
    pub fn run(
        &mut self,
        code: &Callable,
        written: &[BufferId],
        wait: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let is_due = |pack: &Pack| self.first_ns.is_none() || pack.is_undone_by(written);
        if written.is_empty() || !self.pack.as_ref().is_some_and(is_due) {
            return Ok(());
        }
        wait()?;
        let begun = Instant::now();
        code.run(PACK_REQUEST).and_then(|()| wait()).map_err(|error| error.at("in its `pack`"))?;
        self.first_ns.get_or_insert(begun.elapsed().as_nanos() as f64);
        Ok(())
    }
}
