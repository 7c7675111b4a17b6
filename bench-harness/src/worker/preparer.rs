//! Runs a manifest's `[prepare]`, on buffers of its own in the host's memory.

use kernmark_core::{Batch, BufferId, Cache, Context, Error, Program, Registry, Result, Runner};
use serde::{Deserialize, Serialize};

use super::contents::Writes;
use crate::buffers::{self, Elements};
use crate::shared::{SharedMemory, Stored};

/// The code, and what its buffers hold before it runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct PrepareJob {
    pub program: Program,
    pub raw: Writes,
}

pub struct Preparer {
    job: PrepareJob,
    runner: Box<dyn Runner>,
    /// Whether its buffers hold new values that nothing has been given yet.
    has_unused_values: bool,
}

impl Preparer {
    pub fn load(job: PrepareJob, registry: &Registry, cx: &Context) -> Result<Self> {
        let language = job.program.body.steps()?.first().map_or("", |own| &own.source.language);
        let lacks = || Error::unavailable(format!("no backend of this build runs {language}"));
        let backend = registry.iter().find(|own| own.languages().contains(&language));
        let backend = backend.ok_or_else(lacks)?;
        let device = backend.devices(cx)?.into_iter().next().ok_or_else(lacks)?;
        let runner = backend.runner(&device, &job.program, cx)?;
        Ok(Self { job, runner, has_unused_values: false })
    }

    /// The inputs that it makes.
    pub fn inputs(&self) -> Vec<BufferId> {
        let named = self.job.raw.iter().map(|(id, _)| *id);
        named.filter(|id| self.job.program.buffers[*id].is_input()).collect()
    }

    /// Runs it once, and puts the inputs into shared memory.
    pub fn into_stored(mut self, shared: &SharedMemory) -> Result<Vec<(BufferId, Stored)>> {
        self.run(shared)?;
        self.inputs().into_iter().map(|id| Ok((id, shared.store(self.elements(id)?)?))).collect()
    }

    /// Makes the next new values, unless they are waiting already.
    pub fn work_ahead(&mut self, shared: &SharedMemory) -> Result<()> {
        if !std::mem::replace(&mut self.has_unused_values, true) {
            self.job.raw.iter_mut().for_each(|(_, contents)| contents.renew());
            self.run(shared).map_err(|error| error.at("in `[prepare]`"))?;
        }
        Ok(())
    }

    /// Gives a runner values that nothing has seen.
    pub fn renew(&mut self, runner: &mut dyn Runner, shared: &SharedMemory) -> Result<()> {
        self.work_ahead(shared)?;
        self.has_unused_values = false;
        self.inputs().into_iter().try_for_each(|id| runner.write(id, self.elements(id)?.bytes))
    }

    fn run(&mut self, shared: &SharedMemory) -> Result<()> {
        let all = &self.job.program.buffers;
        for (id, contents) in &self.job.raw {
            contents.write(&all[*id], shared, 0, memory_of(&mut *self.runner, *id)?)?;
        }
        let one = Batch::new(1, Cache::Warm);
        self.runner.arm(one)?;
        self.runner.run(one)?;
        match self.runner.guards()?.into_iter().next() {
            Some(overrun) => Err(Error::invalid(buffers::describe_overrun(all, overrun))),
            None => Ok(()),
        }
    }

    fn elements(&mut self, id: BufferId) -> Result<Elements<'_>> {
        let buffer = &self.job.program.buffers[id];
        let bytes = memory_of(&mut *self.runner, id)?;
        Ok(Elements { element: buffer.element, shape: &buffer.shape, bytes })
    }
}

fn memory_of(runner: &mut dyn Runner, id: BufferId) -> Result<&mut [u8]> {
    runner.host_memory(id).ok_or_else(|| Error::unavailable("its backend has no host memory"))
}
