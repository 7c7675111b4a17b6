//! A pipeline that records every call, transfer and dispatch.

use kernmark_core::{
    Agent, Batch, BufferId, Details, Direction, Overrun, Profiler, Result, Runner, Span, SpanKind,
    Tensor,
};

use crate::gate::{Gate, MOST_QUEUED};
use crate::kernel::Kernel;
use crate::{Handle, Pipeline, Session};

/// A pipeline whose driver records its calls.
pub struct Recording {
    pipeline: Pipeline,
    /// An event and the host's time when it had happened, which puts both clocks on one line.
    origin: (Handle, u64),
    /// One before the first kernel, and one after each.
    events: Vec<Handle>,
    iterations: u64,
}

impl Recording {
    /// Records from here on what the device does.
    pub fn new(mut pipeline: Pipeline) -> Result<Self> {
        let session = &mut pipeline.session;
        let events =
            (0..=pipeline.kernels.len().max(1)).map(|_| session.event()).collect::<Result<_>>()?;
        let origin = session.event()?;
        session.driver.record(origin, session.stream)?;
        session.driver.wait_for_stream(session.stream)?;
        let origin = (origin, session.driver.calls().now_ns().unwrap_or(0));
        Ok(Self { pipeline, origin, events, iterations: 0 })
    }

    /// What the device did between an event and the next, for the call of this number.
    fn span(&self, name: &str, kind: SpanKind, event: usize, call: Option<u64>) -> Result<Span> {
        let (session, start) = (&self.pipeline.session, self.events[event]);
        let mut span = Span::new(
            name,
            kind,
            session.elapsed_ns(start, self.events[event + 1])?.round() as u64,
        );
        span.start_ns = Some(self.origin.1 + session.elapsed_ns(self.origin.0, start)? as u64);
        span.iteration = session.driver.calls().iteration.get();
        let (known, agent) = (&mut span.attributes, &session.driver.card().agent);
        (known.correlation, known.process) = (call, Some(std::process::id().into()));
        (known.queue_index, known.queue_handle) = (Some(0), Some(session.stream as u64));
        known.device = Some(agent.clone());
        span.track = format!("{agent} queue 0");
        Ok(span)
    }

    fn keep(&self, span: Span) {
        self.pipeline.session.driver.calls().spans.borrow_mut().push(span);
    }

    /// Times the one copy that `queue` gives the stream, and waits for it.
    fn transfer(
        &self,
        direction: Direction,
        bytes: usize,
        queue: impl FnOnce(&Session) -> Result<()>,
    ) -> Result<()> {
        let session @ Session { driver, stream, .. } = &self.pipeline.session;
        driver.record(self.events[0], *stream)?;
        queue(session)?;
        let call = driver.calls().last();
        driver.record(self.events[1], *stream).and(driver.wait_for_stream(*stream))?;
        let mut span = self.span(&direction.to_string(), SpanKind::Transfer, 0, call)?;
        let mut host = Agent::default();
        host.name = Some("host".into());
        let (known, ends) = (&mut span.attributes, (Some(host), Some(driver.card().agent.clone())));
        (known.source, known.destination) =
            if direction == Direction::HostToDevice { ends } else { (ends.1, ends.0) };
        (known.direction, known.bytes) = (Some(direction), Some(bytes as u64));
        self.keep(span);
        Ok(())
    }

    fn iteration(&self, is_gated: bool) -> Result<()> {
        let Pipeline { session, kernels, gate, .. } = &self.pipeline;
        let (driver, mut calls) = (&session.driver, Vec::with_capacity(kernels.len()));
        let mut queue = || {
            driver.record(self.events[0], session.stream)?;
            kernels.iter().zip(&self.events[1..]).try_for_each(|(kernel, end)| {
                kernel.queue(session)?;
                calls.push(driver.calls().last());
                driver.record(*end, session.stream)
            })
        };
        let gate = gate.as_ref().filter(|_| is_gated && 2 * kernels.len() <= MOST_QUEUED);
        match gate {
            Some(gate) => gate.hold(session, queue)?,
            None => queue()?,
        }
        driver.wait_for_device()?;
        gate.map_or(Ok(()), Gate::check)?;
        for (index, (kernel, call)) in kernels.iter().zip(calls).enumerate() {
            self.keep(dispatch(self.span(&kernel.entry, SpanKind::Dispatch, index, call)?, kernel));
        }
        Ok(())
    }
}

fn dispatch(mut span: Span, kernel: &Kernel) -> Span {
    let size = kernel.launch.size.unwrap_or([1; 3]).map(u64::from);
    let global: [u64; 3] =
        std::array::from_fn(|axis| size[axis] * u64::from(kernel.launch.groups[axis]));
    let known = &mut span.attributes;
    (known.workgroup_size, known.global_size) = (Some(size), Some(global));
    (known.workgroup_items, known.global_items) = (
        Some(size.iter().product()),
        global.iter().try_fold(1_u64, |all, axis| all.checked_mul(*axis)),
    );
    known.dimension = Some(1 + global.iter().rposition(|extent| *extent > 1).unwrap_or(0) as u8);
    (known.kernel_handle, known.operation) = (Some(kernel.function as u64), Some("kernel".into()));
    span
}

impl Runner for Recording {
    fn write(&mut self, id: BufferId, bytes: &[u8]) -> Result<()> {
        self.pipeline.program.buffer(id, Some(bytes.len()))?;
        let to = self.pipeline.memory[id].address;
        self.transfer(Direction::HostToDevice, bytes.len(), |session| {
            // SAFETY: the slice is borrowed until `transfer` has waited.
            unsafe { session.driver.upload(to, bytes.as_ptr(), bytes.len(), session.stream) }
        })
    }

    fn read(&mut self, id: BufferId) -> Result<Tensor> {
        let buffer = self.pipeline.program.buffer(id, None)?;
        let (from, mut bytes) = (self.pipeline.memory[id].address, vec![0; buffer.byte_len()]);
        self.transfer(Direction::DeviceToHost, bytes.len(), |session| {
            // SAFETY: the vector has that size, and is not touched until `transfer` has waited.
            unsafe {
                session.driver.download(bytes.as_mut_ptr(), from, bytes.len(), session.stream)
            }
        })?;
        Tensor::new(buffer.element, buffer.shape.clone(), bytes)
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        self.pipeline.session.flush(batch)
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        for _ in 0..batch.iterations {
            let number = &self.pipeline.session.driver.calls().iteration;
            number.set(Some(self.iterations));
            let outcome = self.iteration(self.iterations > 0);
            number.set(None);
            outcome?;
            self.iterations += 1;
        }
        Ok(())
    }

    fn guards(&mut self) -> Result<Vec<Overrun>> {
        self.pipeline.guards()
    }

    fn details(&self) -> Details {
        self.pipeline.details()
    }
}

impl Profiler for Recording {
    fn finish(mut self: Box<Self>) -> Result<Vec<Span>> {
        self.pipeline.session.release();
        Ok(self.pipeline.session.driver.calls().spans.take())
    }
}
