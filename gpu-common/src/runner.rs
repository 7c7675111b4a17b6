//! Runs and times a pipeline of kernels.

use std::ops::Range;
use std::time::{Duration, Instant};

use kernmark_core::codes::Code;
use kernmark_core::contents::{Bounds, DeviceChecks, HeldAnswer, Pattern};
use kernmark_core::{
    Batch, BufferId, Context, Details, DeviceTimes, Error, ErrorKind, Level, Overrun, Program,
    Result, Runner, Tensor, Warning, log,
};

use crate::checks::{self, Checks};
use crate::gate::{Gate, MOST_QUEUED};
use crate::kernel::Kernel;
use crate::memory::Guarded;
use crate::{Compiler, Conditions, Driver, Handle, Resource, Session};

/// A device that is busy for this long after the stream has ended has work on another stream.
const STRAY_WORK: Duration = Duration::from_micros(100);

/// The graphs that are kept. A batch needs two: a whole part, and the rest.
const MOST_GRAPHS: usize = 4;

/// A program on a device.
pub struct Pipeline {
    pub(crate) program: Program,
    pub(crate) memory: Vec<Guarded>,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) gate: Option<Gate>,
    /// Where a buffer is large, and there is a compiler.
    checks: Option<Checks>,
    events: [Handle; 2],
    /// Each with its iterations; `None` where the driver has no graphs.
    graphs: Option<Vec<(u64, Handle)>>,
    last: Option<Batch>,
    last_strayed: bool,
    /// The batches that counted, and those of them with work on another stream.
    tally: (u64, u64),
    conditions: Conditions,
    details: Details,
    pub(crate) session: Session,
}

impl Pipeline {
    /// The keys of `--set`, each `on` or `off`.
    pub const SETTINGS: &[&str] = &["gate", "graphs"];

    /// Compiles and loads the kernels, and allocates the buffers.
    pub fn new(
        driver: Box<dyn Driver>,
        compiler: &dyn Compiler,
        program: &Program,
        cx: &Context,
    ) -> Result<Self> {
        let is_on = |key: &str| match program.settings.get(key).map(|value| &**value) {
            None | Some("on") => Ok(true),
            Some("off") => Ok(false),
            Some(other) => Err(Error::invalid(format!("`{key}` is on or off, not `{other}`"))),
        };
        let (steps, mut session) = (program.body.steps()?, Session::new(driver)?);
        let buffers = program.buffers.iter().enumerate();
        let memory: Vec<_> = buffers
            .map(|(id, buffer)| Guarded::new(&mut session, id, buffer))
            .collect::<Result<_>>()?;
        let addresses: Vec<_> = memory.iter().map(|buffer| buffer.address).collect();
        let load = |step| Kernel::load(&mut session, compiler, step, &addresses, cx);
        let kernels: Vec<_> = steps.iter().map(load).collect::<Result<_>>()?;

        let mut details = Details::default();
        details.warnings.extend(kernels.iter().flat_map(|kernel| kernel.warnings.clone()));
        details.facts.insert("architecture".into(), session.driver.card().architecture.clone());
        let version = compiler.version();
        let gate = (is_on("gate")? && version.is_ok())
            .then(|| Gate::new(&mut session, compiler, cx))
            .transpose()?;
        if gate.is_none() {
            let why = version.as_ref().map_or_else(Error::to_string, |_| "it is set to off".into());
            let message =
                format!("with no launch gate, short times include the host's launching: {why}");
            details.warnings.push(Warning::new(Code::NoGate, message));
        }
        // A profile shows the copies that a user's program would make, and none of the harness's calls.
        let is_recording = session.driver.calls().now_ns().is_some();
        let has_large_buffer =
            program.buffers.iter().any(|buffer| buffer.byte_len() >= checks::LEAST_BYTES);
        let checks = (has_large_buffer && version.is_ok() && !is_recording)
            .then(|| Checks::new(&mut session, compiler, cx))
            .transpose()?;
        details.facts.extend(version.ok().map(|version| ("compiler".into(), version)));
        for (kernel, logger) in kernels.iter().flat_map(|kernel| {
            [Some(cx.logger()), session.driver.timeline()]
                .into_iter()
                .flatten()
                .map(move |logger| (kernel, logger))
        }) {
            log!(
                logger,
                Level::Info,
                "loaded `{}` on {}",
                kernel.entry,
                session.driver.card().agent
            );
        }
        Ok(Self {
            program: program.clone(),
            memory,
            kernels,
            gate,
            checks,
            events: [session.event()?, session.event()?],
            graphs: is_on("graphs")?.then(Vec::new),
            last: None,
            last_strayed: false,
            tally: (0, 0),
            conditions: Conditions::default(),
            details,
            session,
        })
    }

    /// The iterations that are queued as one.
    fn part(&self) -> u64 {
        (MOST_QUEUED / self.kernels.len().max(1)).max(1) as u64
    }

    fn graph(&self, iterations: u64) -> Option<Handle> {
        self.graphs.as_ref()?.iter().find(|(own, _)| *own == iterations).map(|(_, graph)| *graph)
    }

    fn queue(&self, iterations: u64) -> Result<()> {
        match self.graph(iterations) {
            Some(graph) => self.session.driver.launch_graph(graph, self.session.stream),
            None => launch(&self.session, &self.kernels, iterations),
        }
    }

    fn record_graphs(&mut self, iterations: u64) -> Result<()> {
        let sizes = [iterations.min(self.part()), iterations % self.part()];
        let Some(graphs) = &mut self.graphs else { return Ok(()) };
        if graphs.len() > MOST_GRAPHS {
            graphs
                .drain(..)
                .try_for_each(|(_, graph)| self.session.destroy(Resource::Graph(graph)))?;
        }
        for size in sizes {
            if size > 1 && graphs.iter().all(|(own, _)| *own != size) {
                match self.session.capture(|session| launch(session, &self.kernels, size)) {
                    Err(error) if error.kind() == ErrorKind::Unsupported => {
                        self.graphs = None;
                        return Ok(());
                    }
                    graph => graphs.push((size, graph?)),
                }
            }
        }
        Ok(())
    }
}

fn launch(session: &Session, kernels: &[Kernel], iterations: u64) -> Result<()> {
    (0..iterations).flat_map(|_| kernels).try_for_each(|kernel| kernel.queue(session))
}

impl Runner for Pipeline {
    fn write(&mut self, id: BufferId, bytes: &[u8]) -> Result<()> {
        self.program.buffer(id, Some(bytes.len()))?;
        self.session.upload(self.memory[id].address, bytes)
    }

    fn read(&mut self, id: BufferId) -> Result<Tensor> {
        let buffer = self.program.buffer(id, None)?;
        let bytes = self.session.download(self.memory[id].address, buffer.byte_len())?;
        Tensor::new(buffer.element, buffer.shape.clone(), bytes)
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        if let Some(timeline) =
            self.session.driver.timeline().filter(|_| batch.counts && self.tally.0 == 0)
        {
            log!(timeline, Level::Info, "the warm-up is over");
        }
        self.record_graphs(batch.iterations)?;
        self.session.flush(batch)
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        let (Session { driver, stream, .. }, [start, end]) = (&self.session, self.events);
        let first = batch.iterations.min(self.part());
        let is_whole = first == batch.iterations;
        let head = || {
            driver.record(start, *stream)?;
            self.queue(first)?;
            if is_whole { driver.record(end, *stream) } else { Ok(()) }
        };
        let gate = self.gate.as_ref().filter(|_| batch.counts && self.kernels.len() <= MOST_QUEUED);
        gate.map_or_else(head, |gate| gate.hold(&self.session, head))?;
        if !is_whole {
            (1..batch.iterations / first).try_for_each(|_| self.queue(first))?;
            self.queue(batch.iterations % first)?;
            driver.record(end, *stream)?;
        }
        driver.wait_for_stream(*stream)?;
        let ended = Instant::now();
        driver.wait_for_device()?;
        (self.last, self.last_strayed) =
            (Some(batch), ended.elapsed() > STRAY_WORK + driver.card().idle_wait);
        gate.map_or(Ok(()), Gate::check)
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        let Some(batch) = self.last.take() else { return Ok(DeviceTimes::default()) };
        let elapsed_ns = self.session.elapsed_ns(self.events[0], self.events[1])?;
        if batch.counts {
            self.tally = (self.tally.0 + 1, self.tally.1 + u64::from(self.last_strayed));
        }
        // The events do not see other streams. A lone late wake-up of the host is not such work.
        let is_partial = self.last_strayed && 4 * self.tally.1 > self.tally.0;
        let mut times = DeviceTimes::new((!is_partial).then_some(elapsed_ns));
        times.throttled = batch.counts && self.conditions.is_throttled(&*self.session.driver);
        Ok(times)
    }

    fn guards(&mut self) -> Result<Vec<Overrun>> {
        self.memory.iter().filter_map(|buffer| buffer.overrun(&self.session).transpose()).collect()
    }

    fn device_checks(&mut self, id: BufferId) -> Option<&mut dyn DeviceChecks> {
        let is_large = self.program.buffers.get(id)?.byte_len() >= checks::LEAST_BYTES;
        if is_large && self.checks.is_some() { Some(self) } else { None }
    }

    fn details(&self) -> Details {
        let mut details = self.details.clone();
        details.batching =
            Some(if self.graphs.is_some() { "graph replay" } else { "stream" }.into());
        details.device_memory_bytes = Some(self.session.memory_bytes());
        self.conditions.add_to(&mut details);
        if self.tally.1 > 2 && 4 * self.tally.1 > self.tally.0 {
            let message = "the device was still busy when its stream had ended, so only the host's clock covers all its work; join other streams before the end";
            details.warnings.push(Warning::new(Code::OtherStream, message));
        }
        details
    }
}

impl Pipeline {
    fn with_checks(
        &mut self,
        id: BufferId,
        work: impl FnOnce(&mut Checks, &mut Session, &Guarded) -> Result<bool>,
    ) -> Result<bool> {
        match (&mut self.checks, self.memory.get(id)) {
            (Some(checks), Some(buffer)) => work(checks, &mut self.session, buffer),
            _ => Ok(false),
        }
    }
}

impl DeviceChecks for Pipeline {
    fn fill(&mut self, id: BufferId, pattern: &Pattern) -> Result<bool> {
        self.with_checks(id, |checks, session, buffer| checks.fill(session, buffer, pattern))
    }

    fn holds(&mut self, id: BufferId, pattern: &Pattern) -> Result<bool> {
        self.with_checks(id, |checks, session, buffer| checks.holds(session, buffer, pattern))
    }

    fn matches(&mut self, id: BufferId, answer: HeldAnswer<'_>, bounds: Bounds) -> Result<bool> {
        self.with_checks(id, |checks, session, buffer| {
            checks.matches(session, buffer, answer, bounds)
        })
    }

    fn is_written(&mut self, id: BufferId, poison: u64) -> Result<bool> {
        self.with_checks(id, |checks, session, buffer| checks.is_written(session, buffer, poison))
    }

    fn read_part(&mut self, id: BufferId, part: Range<usize>) -> Result<Vec<u8>> {
        let end = part.end.min(self.program.buffer(id, None)?.byte_len());
        self.session
            .download(self.memory[id].address + part.start as u64, end.saturating_sub(part.start))
    }
}
