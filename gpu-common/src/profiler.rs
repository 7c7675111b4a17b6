//! A pipeline that records every call, transfer and dispatch.

use std::cell::Cell;

use kernmark_core::launch::MOST_QUEUED;
use kernmark_core::{
    Agent, Batch, BufferId, Context, Details, Direction, Level, Overrun, Profiler, Result, Runner,
    Span, SpanKind, Tensor, log,
};

use crate::tracer::{self, Traced};
use crate::work::{self, Work};
use crate::{Handle, Pipeline, Session};

/// A pipeline whose driver records its calls.
pub struct Recording {
    pipeline: Pipeline,
    /// An event and the host's time when it had happened, which puts both clocks on one line.
    origin: (Handle, u64),
    /// One before the first step, and one after each.
    events: Vec<Handle>,
    iterations: u64,
    /// Whether the vendor's tracing library is there.
    is_traced: bool,
    /// Events between steps cost time and stop kernels overlapping. They are left out once the
    /// tracing library has been seen to work.
    has_events: Cell<bool>,
}

impl Recording {
    /// Records from here on what the device does.
    pub fn new(mut pipeline: Pipeline, cx: &Context) -> Result<Self> {
        let tracing = pipeline.session.driver.flush_tracer();
        if let (Err(error), true) = (&tracing, pipeline.has_launcher) {
            log!(
                cx.logger(),
                Level::Warning,
                "a call is profiled as a whole, without its kernels: {error}"
            );
        }
        let session = &mut pipeline.session;
        let events =
            (0..=pipeline.steps.len().max(1)).map(|_| session.event()).collect::<Result<_>>()?;
        let origin = session.event()?;
        session.driver.record(origin, session.stream)?;
        session.driver.wait_for_stream(session.stream)?;
        let origin = (origin, session.driver.calls().now_ns().unwrap_or(0));
        Ok(Self {
            pipeline,
            origin,
            events,
            iterations: 0,
            is_traced: tracing.is_ok(),
            has_events: Cell::new(true),
        })
    }

    /// What the device did between an event and the next, for the call of this number.
    fn span(&self, name: &str, kind: SpanKind, event: usize, call: Option<u64>) -> Result<Span> {
        let (start, end) = (self.events[event], self.events[event + 1]);
        let duration_ns = self.pipeline.session.elapsed_ns(start, end)?.round() as u64;
        let mut span = self.span_from(start, name, kind, duration_ns)?;
        span.attributes.correlation = call;
        Ok(span)
    }

    fn span_from(
        &self,
        start: Handle,
        name: &str,
        kind: SpanKind,
        duration_ns: u64,
    ) -> Result<Span> {
        let session = &self.pipeline.session;
        let mut span = Span::new(name, kind, duration_ns);
        span.start_ns = Some(self.origin.1 + session.elapsed_ns(self.origin.0, start)? as u64);
        span.iteration = session.driver.calls().iteration.get();
        let (known, agent) = (&mut span.attributes, &session.driver.card().agent);
        known.process = Some(std::process::id().into());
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
        let Pipeline { session, steps, .. } = &self.pipeline;
        let (driver, mut calls) = (&session.driver, Vec::with_capacity(steps.len()));
        let mut queue = || {
            driver.record(self.events[0], session.stream)?;
            steps.chunks(1).zip(&self.events[1..]).try_for_each(|(step, end)| {
                work::queue(session, step, 1)?;
                calls.push(driver.calls().last());
                if self.has_events.get() { driver.record(*end, session.stream) } else { Ok(()) }
            })
        };
        let gate =
            self.pipeline.gate().filter(|_| is_gated && 2 * steps.len() as u64 <= MOST_QUEUED);
        match gate {
            Some(gate) => gate.hold(session, queue)?,
            None => queue()?,
        }
        driver.wait_for_device()?;
        gate.map(|gate| self.pipeline.has_gate_timed_out(gate)).transpose()?;
        let kernels = self.take_traced()?;
        let is_whole = if self.pipeline.has_launcher {
            !kernels.is_empty()
        } else {
            kernels.len() == steps.len()
        };
        match self.has_events.replace(!is_whole) {
            _ if is_whole => self.keep_traced(&kernels, &calls),
            true => self.keep_steps(&calls),
            // The harness tells of an iteration that has no spans.
            false => Ok(()),
        }
    }

    fn take_traced(&self) -> Result<Vec<Traced>> {
        if !self.is_traced {
            return Ok(Vec::new());
        }
        self.pipeline.session.driver.flush_tracer().map(|()| tracer::take())
    }

    /// A span for each step, from the events around it.
    fn keep_steps(&self, calls: &[Option<u64>]) -> Result<()> {
        for (index, (step, call)) in self.pipeline.steps.iter().zip(calls).enumerate() {
            let mut span = self.span("", SpanKind::Dispatch, index, None)?;
            describe_step(&mut span, step, *call);
            self.keep(span);
        }
        Ok(())
    }

    /// A span for each kernel. The library has a clock of its own, so the first is set at the first event.
    fn keep_traced(&self, kernels: &[Traced], calls: &[Option<u64>]) -> Result<()> {
        let whole = self.span_from(self.events[0], "", SpanKind::Dispatch, 0)?;
        for (index, Traced { symbol, times_ns: [start, end], grid }) in kernels.iter().enumerate() {
            let mut span = whole.clone();
            span.name = tracer::demangled(symbol);
            span.start_ns = whole.start_ns.map(|first| first + (start - kernels[0].times_ns[0]));
            span.duration_ns = end - start;
            span.attributes.operation = Some("kernel".into());
            if let Some(grid) = grid {
                add_grid(&mut span, *grid);
            }
            if !self.pipeline.has_launcher {
                describe_step(&mut span, &self.pipeline.steps[index], calls[index]);
            }
            self.keep(span);
        }
        Ok(())
    }
}

/// `call` is the number of the last call that was made for it.
fn describe_step(span: &mut Span, step: &Work, call: Option<u64>) {
    span.name = step.name().into();
    let Work::Kernel(kernel) = step else {
        span.attributes.operation = Some("call".into());
        return;
    };
    add_grid(span, [kernel.launch.groups, kernel.launch.size.unwrap_or([1; 3])]);
    span.attributes.kernel_handle = Some(kernel.function as u64);
    span.attributes.operation = Some("kernel".into());
    span.attributes.correlation = call;
}

fn add_grid(span: &mut Span, [groups, size]: [[u32; 3]; 2]) {
    let size = size.map(u64::from);
    let global: [u64; 3] = std::array::from_fn(|axis| size[axis] * u64::from(groups[axis]));
    let items = |extents: [u64; 3]| extents.into_iter().try_fold(1, u64::checked_mul);
    let known = &mut span.attributes;
    (known.workgroup_size, known.global_size) = (Some(size), Some(global));
    (known.workgroup_items, known.global_items) = (items(size), items(global));
    known.dimension = Some(1 + global.iter().rposition(|extent| *extent > 1).unwrap_or(0) as u8);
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

    fn pack(&mut self, written: &[BufferId]) -> Result<()> {
        self.pipeline.pack(written)?;
        // Its kernels are no part of an iteration.
        self.take_traced().map(drop)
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

    fn before_warm_up(&mut self) -> Result<()> {
        if self.pipeline.has_launcher {
            // Modules are loaded at their first launch, which must not be behind the gate.
            work::queue(&self.pipeline.session, &self.pipeline.steps, 1)?;
            self.pipeline.before_warm_up()?;
        }
        self.take_traced().map(drop)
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
        // What a launcher's setup made may still use the buffers.
        self.pipeline.steps.clear();
        self.pipeline.session.release();
        Ok(self.pipeline.session.driver.calls().spans.take())
    }
}
