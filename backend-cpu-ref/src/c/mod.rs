//! Runs a pipeline of steps in C or C++.

mod kernel;

use std::time::Instant;

use kernmark_core::{
    Batch, BufferId, Compiled, CompiledKernel, Context, Details, Overrun, Profiler, Program,
    Result, Runner, Span, SpanKind, Step, Tensor, Threading,
};

use kernmark_toolchain::{Platform, build, check_pointees};

use crate::memory::{Guarded, no_buffer};
use kernel::Kernel;
use kernmark_core::flush::Flusher;

/// Builds each step's library where [`Pipeline::new`] finds it, and calls no kernel.
pub fn compile(program: &Program, steps: &[Step], cx: &Context) -> Result<Compiled> {
    let (mut compiled, mut logs) = (Compiled::default(), Vec::new());
    let mut digests = Vec::new();
    for step in steps {
        let built = build(step, &program.buffers, Platform::Host, cx)?;
        built.check_loading(step)?;
        digests.push(built.code_digest(program));
        if program.is_strict {
            check_pointees(step, &program.buffers, cx)?;
        }
        if !built.log.is_empty() && !logs.contains(&built.log) {
            logs.push(built.log);
        }
        compiled.kernels.push(CompiledKernel::new(&step.entry));
    }
    compiled.code_digest = digests.into_iter().collect();
    compiled.log = logs.join("\n");
    Ok(compiled)
}

pub struct Pipeline {
    /// Each holds pointers into `memory`.
    kernels: Vec<Kernel>,
    memory: Vec<Guarded>,
    flusher: Flusher,
    details: Details,
    /// The start and end of each call, where this is a profiler.
    calls: Option<Vec<(Instant, Instant)>>,
}

impl Pipeline {
    pub fn new(program: &Program, steps: &[Step], cx: &Context) -> Result<Self> {
        let buffers = program.buffers.iter().enumerate();
        let mut memory: Vec<_> =
            buffers.map(|(id, buffer)| Guarded::new(id, buffer)).collect::<Result<_>>()?;
        let mut details = Details::default();
        let (mut kernels, mut flags) = (Vec::new(), Vec::new());
        for step in steps {
            let kernel = Kernel::load(step, program, &mut memory, cx)?;
            details.warnings.extend_from_slice(&kernel.warnings);
            details.facts.insert("compiler".into(), kernel.code.compiler.clone());
            flags.push(kernel.flags.clone());
            kernels.push(kernel);
        }
        flags.dedup();
        details.facts.insert("flags".into(), flags.join("; "));
        Ok(Self { kernels, memory, flusher: Flusher::default(), details, calls: None })
    }

    pub fn recording(self) -> Self {
        Self { calls: Some(Vec::new()), ..self }
    }
}

impl Runner for Pipeline {
    fn write(&mut self, buffer: BufferId, bytes: &[u8]) -> Result<()> {
        let contents = self.host_memory(buffer).filter(|contents| contents.len() == bytes.len());
        contents.ok_or_else(|| no_buffer(buffer))?.copy_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, buffer: BufferId) -> Result<Tensor> {
        self.memory.get_mut(buffer).ok_or_else(|| no_buffer(buffer))?.tensor()
    }

    fn pack(&mut self, written: &[BufferId]) -> Result<()> {
        self.kernels.iter_mut().try_for_each(|kernel| kernel.pack(written))?;
        let times = self.kernels.iter().filter_map(|kernel| kernel.packer.first_ns);
        self.details.pack_ns = times.reduce(|sum, own| sum + own);
        Ok(())
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        if let Some(calls) = &mut self.calls {
            calls.reserve(batch.iterations as usize * self.kernels.len());
        }
        self.flusher.prepare(batch);
        Ok(())
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        match (&self.kernels[..], &mut self.calls) {
            ([only], None) => only.call(batch.iterations)?,
            (kernels, None) => {
                (0..batch.iterations)
                    .flat_map(|_| kernels)
                    .try_for_each(|kernel| kernel.call(1))?;
            }
            (kernels, Some(calls)) => {
                for kernel in (0..batch.iterations).flat_map(|_| kernels) {
                    let start = Instant::now();
                    kernel.call(1)?;
                    calls.push((start, Instant::now()));
                }
            }
        }
        Ok(())
    }

    fn host_memory(&mut self, buffer: BufferId) -> Option<&mut [u8]> {
        self.memory.get_mut(buffer).map(Guarded::contents)
    }

    fn guards(&mut self) -> Result<Vec<Overrun>> {
        Ok(self.memory.iter_mut().filter_map(Guarded::overrun).collect())
    }

    fn threading(&self) -> Threading {
        let most = self.kernels.iter().try_fold(1, |most, kernel| Some(kernel.threads?.max(most)));
        most.map_or(Threading::Unknown, Threading::Threads)
    }

    fn details(&self) -> Details {
        self.details.clone()
    }
}

impl Profiler for Pipeline {
    fn finish(self: Box<Self>) -> Result<Vec<Span>> {
        let calls = self.calls.unwrap_or_default();
        let span = |(index, (&(start, end), kernel)): (usize, (&(Instant, Instant), &Kernel))| {
            let mut span =
                Span::new(&kernel.entry, SpanKind::Dispatch, (end - start).as_nanos() as u64);
            span.track = "cpu".into();
            span.start_ns = Some((start - calls[0].0).as_nanos() as u64);
            span.iteration = Some((index / self.kernels.len()) as u64);
            span.attributes.operation = Some("C kernel".into());
            span
        };
        Ok(calls.iter().zip(self.kernels.iter().cycle()).enumerate().map(span).collect())
    }
}
