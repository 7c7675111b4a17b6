//! Runs and times a pipeline of kernels and launchers.

use std::ops::Range;

use kernmark_core::codes::Code;
use kernmark_core::contents::{Bounds, DeviceChecks, HeldAnswer, Pattern};
use kernmark_core::{
    Batch, BufferId, Context, Details, DeviceTimes, Error, ErrorKind, Level, Overrun, Program,
    Result, Runner, Step, Tensor, Warning, log,
};

use crate::checks::{self, Checks};
use crate::gate::{self, Gate, MOST_QUEUED};
use crate::manner::{self, GATED_CALLS, Manner, Study};
use crate::memory::Guarded;
use crate::session::Stream;
use crate::work::{self, Work};
use crate::{Compiler, Conditions, Driver, Handle, Resource, Session};

/// The graphs that are kept. A batch needs two: a whole part, and the rest.
const MOST_GRAPHS: usize = 4;

/// A program on a device.
pub struct Pipeline {
    pub(crate) program: Program,
    pub(crate) memory: Vec<Guarded>,
    pub(crate) steps: Vec<Work>,
    gate: Option<Gate>,
    /// Where it has a launcher.
    pub(crate) manner: Option<Manner>,
    /// Whether its launchers are to be captured into graphs, if they only queue work.
    captures_launchers: bool,
    /// Where a buffer is large, and there is a compiler.
    checks: Option<Checks>,
    events: [Handle; 2],
    /// Each with its iterations; `None` where it is launched without.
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

    /// Compiles and loads the steps, and allocates the buffers.
    pub fn new(
        driver: Box<dyn Driver>,
        compiler: &dyn Compiler,
        program: &Program,
        cx: &Context,
    ) -> Result<Self> {
        let (wants_gate, wants_graphs) = (setting(program, "gate")?, setting(program, "graphs")?);
        let stream = stream_for(program.body.steps()?, wants_graphs);
        let mut session = Session::on(driver, stream)?;
        let buffers = program.buffers.iter().enumerate();
        let memory: Vec<_> = buffers
            .map(|(id, buffer)| Guarded::new(&mut session, id, buffer))
            .collect::<Result<_>>()?;
        let addresses: Vec<_> = memory.iter().map(|buffer| buffer.address).collect();
        let load = |step| Work::load(&mut session, compiler, (program, step), &addresses, cx);
        let steps = program.body.steps()?.iter().map(load).collect::<Result<_>>()?;

        let mut pipeline = Self {
            program: program.clone(),
            memory,
            steps,
            gate: None,
            manner: (stream != Stream::Apart).then_some(Manner::Queues),
            captures_launchers: stream == Stream::Blocking,
            checks: None,
            events: [session.event()?, session.event()?],
            graphs: (stream == Stream::Apart && wants_graphs != Some(false)).then(Vec::new),
            last: None,
            last_strayed: false,
            tally: (0, 0),
            conditions: Conditions::default(),
            details: Details::default(),
            session,
        };
        pipeline.add_own_kernels(compiler, wants_gate != Some(false), cx)?;
        pipeline.describe_steps(cx)?;
        Ok(pipeline)
    }

    /// The gate, and the kernel that checks large buffers. Both need the vendor's compiler.
    fn add_own_kernels(
        &mut self,
        compiler: &dyn Compiler,
        wants_gate: bool,
        cx: &Context,
    ) -> Result<()> {
        let version = compiler.version();
        if wants_gate && version.is_ok() {
            let time_out = if self.manner.is_some() { manner::PATIENCE } else { gate::TIME_OUT };
            self.gate = Some(Gate::new(&mut self.session, compiler, time_out, cx)?);
        } else {
            let why = version.as_ref().map_or_else(Error::to_string, |_| "it is set to off".into());
            let message =
                format!("with no launch gate, short times include the host's launching: {why}");
            self.details.warnings.push(Warning::new(Code::NoGate, message));
        }
        // A profile shows the copies that a user's program would make, and none of the harness's calls.
        let is_recording = self.session.driver.calls().now_ns().is_some();
        if self.program.buffers.iter().any(checks::can_check) && version.is_ok() && !is_recording {
            self.checks = Some(Checks::new(&mut self.session, compiler, cx)?);
        }
        self.details.facts.extend(version.ok().map(|version| ("compiler".into(), version)));
        Ok(())
    }

    fn describe_steps(&mut self, cx: &Context) -> Result<()> {
        let (details, driver) = (&mut self.details, &self.session.driver);
        details.facts.insert("architecture".into(), driver.card().architecture.clone());
        for (step, written) in self.steps.iter().zip(self.program.body.steps()?) {
            details.warnings.extend(work::debug_build_warning(written));
            match step {
                Work::Kernel(kernel) => details.warnings.extend_from_slice(&kernel.warnings),
                Work::Launcher(launcher) => {
                    details.facts.insert("compiler".into(), launcher.code.compiler.clone());
                    details.facts.insert("flags".into(), launcher.flags.clone());
                }
            }
            for logger in [Some(cx.logger()), driver.timeline()].into_iter().flatten() {
                log!(logger, Level::Info, "loaded `{}` on {}", step.name(), driver.card().agent);
            }
        }
        Ok(())
    }

    /// The gate, unless its steps cannot be held behind it.
    pub(crate) fn gate(&self) -> Option<&Gate> {
        let only_queues = self.manner.is_none_or(|manner| manner == Manner::Queues);
        self.gate.as_ref().filter(|_| only_queues && self.steps.len() <= MOST_QUEUED)
    }

    /// After a wait for a batch behind the gate. A launcher's gate is short, and may time out when
    /// the host is held up: that costs only the launching that it would have hidden.
    pub(crate) fn check_gate(&self, gate: &Gate) -> Result<()> {
        if self.manner.is_none() {
            return gate.check();
        }
        gate.has_timed_out();
        Ok(())
    }

    /// The iterations that are queued as one.
    fn part(&self) -> u64 {
        if self.manner.is_some() && self.graphs.is_none() {
            return GATED_CALLS;
        }
        (MOST_QUEUED / self.steps.len().max(1)).max(1) as u64
    }

    fn graph(&self, iterations: u64) -> Option<Handle> {
        self.graphs.as_ref()?.iter().find(|(own, _)| *own == iterations).map(|(_, graph)| *graph)
    }

    fn queue(&self, iterations: u64) -> Result<()> {
        match self.graph(iterations) {
            Some(graph) => self.session.driver.launch_graph(graph, self.session.stream),
            None => work::queue(&self.session, &self.steps, iterations),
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
                match self.session.capture(|session| work::queue(session, &self.steps, size)) {
                    Err(error) if error.kind() == ErrorKind::Unsupported => {
                        self.graphs = None;
                        return Ok(());
                    }
                    Err(error) if self.manner.is_some() => {
                        return Err(error
                            .at("it cannot be captured into a graph, so leave out `graphs=on`"));
                    }
                    graph => graphs.push((size, graph?)),
                }
            }
        }
        Ok(())
    }
}

/// What `--set` gave a key, if anything.
fn setting(program: &Program, key: &str) -> Result<Option<bool>> {
    match program.settings.get(key).map(|value| &**value) {
        None => Ok(None),
        Some("on") => Ok(Some(true)),
        Some("off") => Ok(Some(false)),
        Some(other) => Err(Error::invalid(format!("`{key}` is on or off, not `{other}`"))),
    }
}

/// The default stream cannot be captured, so only launchers that take `stream` can be.
fn stream_for(steps: &[Step], wants_graphs: Option<bool>) -> Stream {
    let mut calls = steps.iter().filter_map(|step| step.call.as_ref()).peekable();
    if calls.peek().is_none() {
        Stream::Apart
    } else if wants_graphs == Some(true) && calls.all(|call| call.takes_the_stream()) {
        Stream::Blocking
    } else {
        Stream::Default
    }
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
        let gate = self.gate().filter(|_| batch.counts);
        gate.map_or_else(head, |gate| gate.hold(&self.session, head))?;
        if !is_whole {
            (1..batch.iterations / first).try_for_each(|_| self.queue(first))?;
            self.queue(batch.iterations % first)?;
            driver.record(end, *stream)?;
        }
        let has_strayed = self.session.wait_for_all_streams()?;
        let outcome = gate.map_or(Ok(()), |gate| self.check_gate(gate));
        (self.last, self.last_strayed) = (Some(batch), has_strayed);
        outcome
    }

    fn before_warm_up(&mut self) -> Result<()> {
        if let Some(gate) = self.gate.as_ref().filter(|_| self.manner.is_some()) {
            let study =
                Study { session: &self.session, steps: &self.steps, gate, events: self.events };
            self.manner = Some(study.manner()?);
        }
        if self.captures_launchers && self.manner == Some(Manner::Queues) {
            self.graphs = Some(Vec::new());
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        let Some(batch) = self.last.take() else { return Ok(DeviceTimes::default()) };
        let elapsed_ns = self.session.elapsed_ns(self.events[0], self.events[1])?;
        if batch.counts {
            self.tally = (self.tally.0 + 1, self.tally.1 + u64::from(self.last_strayed));
        }
        // The events do not see other streams. A lone late wake-up of the host is not such work.
        let is_partial = self.last_strayed && 4 * self.tally.1 > self.tally.0
            || self.manner == Some(Manner::UsesAnotherStream);
        let mut times = DeviceTimes::new((!is_partial).then_some(elapsed_ns));
        times.throttled = batch.counts && self.conditions.is_throttled(&*self.session.driver);
        Ok(times)
    }

    fn guards(&mut self) -> Result<Vec<Overrun>> {
        self.memory.iter().filter_map(|buffer| buffer.overrun(&self.session).transpose()).collect()
    }

    fn device_checks(&mut self, id: BufferId) -> Option<&mut dyn DeviceChecks> {
        if checks::can_check(self.program.buffers.get(id)?) && self.checks.is_some() {
            Some(self)
        } else {
            None
        }
    }

    fn details(&self) -> Details {
        let mut details = self.details.clone();
        details.batching =
            Some(if self.graphs.is_some() { "graph replay" } else { "stream" }.into());
        details.device_memory_bytes = Some(self.session.memory_bytes());
        self.conditions.add_to(&mut details);
        details.is_ungated = self.manner.is_some_and(|manner| manner != Manner::Queues);
        let often_strays = self.tally.1 > 2 && 4 * self.tally.1 > self.tally.0;
        if often_strays || self.manner == Some(Manner::UsesAnotherStream) {
            let message = "not all its work was on the timed stream, so only the host's clock covers it; join other streams before the end";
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
