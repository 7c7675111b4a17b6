//! Runs a Rust closure.

use kernmark_core::{Batch, BufferId, Closure, Details, Result, Runner, Tensor, Warning};

use crate::flush::Flusher;
use crate::no_buffer;

pub struct Calls {
    closure: Closure,
    flusher: Flusher,
}

impl Calls {
    pub fn new(closure: Closure) -> Self {
        Self { closure, flusher: Flusher::default() }
    }
}

impl Runner for Calls {
    fn write(&mut self, buffer: BufferId, _: &[u8]) -> Result<()> {
        Err(no_buffer(buffer))
    }

    fn read(&mut self, buffer: BufferId) -> Result<Tensor> {
        Err(no_buffer(buffer))
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        self.flusher.prepare(batch);
        Ok(())
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        self.closure.run(batch.iterations);
        Ok(())
    }

    fn details(&self) -> Details {
        let mut details = Details::default();
        details.warnings.extend(debug_build());
        details
    }
}

/// The warning for Rust code that is timed in a debug build.
pub fn debug_build() -> Option<Warning> {
    let message = "this is a debug build, many times slower than a real one; build with --release";
    cfg!(debug_assertions).then(|| Warning::new("unoptimised", message))
}
