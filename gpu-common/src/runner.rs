//! Runs and times a pipeline of kernels and launchers.

use std::ops::Range;
use std::time::Instant;

use kernmark_core::codes::Code;
use kernmark_core::contents::{Bounds, DeviceChecks, HeldAnswer, Pattern};
use kernmark_core::launch::{self, LaunchTimer, MOST_QUEUED, Part, PartTimes};
use kernmark_core::{
    Batch, BufferId, Context, Details, DeviceTimes, Error, ErrorKind, Level, Overrun, Program,
    Result, Runner, Step, Tensor, Warning, log,
};
use kernmark_host::tokens::takes_the_stream;

use crate::checks::{self, Checks};
use crate::gate::{self, Gate};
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
    pub(crate) has_launcher: bool,
    timer: LaunchTimer,
    /// Whether its launchers are to be captured into graphs, if they only queue work.
    captures_launchers: bool,
    /// Where a buffer is large, and there is a compiler.
    checks: Option<Checks>,
    events: [Handle; 2],
    /// Each with its iterations; `None` where it is launched without.
    graphs: Option<Vec<(u64, Handle)>>,
    /// The last batch with its times, until they are collected.
    last: Option<(Batch, DeviceTimes)>,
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
        let (wants_gate, wants_graphs) = (program.switch("gate")?, program.switch("graphs")?);
        let stream = stream_for(program.body.steps()?, wants_graphs);
        let mut session = Session::on(driver, stream)?;
        let buffers = program.buffers.iter().enumerate();
        let memory: Vec<_> = buffers
            .map(|(id, buffer)| Guarded::new(&mut session, id, buffer))
            .collect::<Result<_>>()?;
        let addresses: Vec<_> = memory.iter().map(|buffer| buffer.address).collect();
        let load = |step| Work::load(&mut session, compiler, (program, step), &addresses, cx);
        let steps: Vec<_> = program.body.steps()?.iter().map(load).collect::<Result<_>>()?;
        let has_launcher = stream != Stream::Apart;
        let mut timer = LaunchTimer::new(session.driver.card().hip_version);
        if !has_launcher {
            timer = timer.of_kernels(steps.len() as u64);
        }

        let mut pipeline = Self {
            program: program.clone(),
            memory,
            steps,
            gate: None,
            has_launcher,
            timer,
            captures_launchers: stream == Stream::Blocking,
            checks: None,
            events: [session.event()?, session.event()?],
            graphs: (stream == Stream::Apart && wants_graphs != Some(false)).then(Vec::new),
            last: None,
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
            let time_out = if self.has_launcher { launch::GATE_TIME_OUT } else { gate::TIME_OUT };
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
                    details.warnings.extend_from_slice(&launcher.warnings);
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
        self.gate_that_fits().filter(|_| self.timer.only_queues())
    }

    fn gate_that_fits(&self) -> Option<&Gate> {
        self.gate.as_ref().filter(|_| self.steps.len() as u64 <= MOST_QUEUED)
    }

    /// After a wait for what was behind the gate. For kernels a time-out is an error. A launcher's
    /// gate is short, and may time out when the host is held up.
    pub(crate) fn has_gate_timed_out(&self, gate: &Gate) -> Result<bool> {
        if self.has_launcher { Ok(gate.has_timed_out()) } else { gate.check().map(|()| false) }
    }

    fn run_part(&self, part: Part) -> Result<PartTimes> {
        let (Session { driver, stream, .. }, [start, end]) = (&self.session, self.events);
        let mut times = PartTimes::default();
        let mut queue = || {
            driver.record(start, *stream)?;
            let begun = Instant::now();
            self.queue(part.calls)?;
            times.launch_ns = begun.elapsed().as_nanos() as f64;
            driver.record(end, *stream)
        };
        let gate = self.gate_that_fits().filter(|_| part.gate_ns.is_some());
        let begun = Instant::now();
        match gate {
            Some(gate) => gate.hold(&self.session, queue)?,
            None => queue()?,
        }
        times.last_wait_ns = self.session.wait_for_all_streams()?.as_nanos() as f64;
        times.host_ns = begun.elapsed().as_nanos() as f64;
        if let Some(gate) = gate {
            times.gate_ns = Some(times.launch_ns);
            times.has_gate_opened_early = self.has_gate_timed_out(gate)?;
        }
        times.device_ns = self.session.elapsed_ns(start, end)?;
        Ok(times)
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

    fn record_graphs(&mut self, batch: Batch) -> Result<()> {
        let sizes = self.timer.part_sizes(batch);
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
                    Err(error) if self.has_launcher => {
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

/// The default stream cannot be captured, so only launchers that take `stream` can be.
fn stream_for(steps: &[Step], wants_graphs: Option<bool>) -> Stream {
    let mut calls = steps.iter().filter_map(|step| step.call.as_ref()).peekable();
    if calls.peek().is_none() {
        Stream::Apart
    } else if wants_graphs == Some(true) && calls.all(takes_the_stream) {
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

    fn pack(&mut self, written: &[BufferId]) -> Result<()> {
        let mut times = Vec::new();
        for step in &mut self.steps {
            let Work::Launcher(launcher) = step else { continue };
            launcher
                .packer
                .run(&launcher.code, written, || self.session.driver.wait_for_device())?;
            times.extend(launcher.packer.first_ns);
        }
        self.details.pack_ns = times.into_iter().reduce(|sum, own| sum + own);
        Ok(())
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        let is_first_to_count = batch.counts && !self.timer.has_counted();
        if let Some(timeline) = self.session.driver.timeline().filter(|_| is_first_to_count) {
            log!(timeline, Level::Info, "the warm-up is over");
        }
        self.record_graphs(batch)?;
        self.session.flush(batch)
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        let mut timer = self.timer;
        self.last = Some((batch, timer.run(batch, &mut |part| self.run_part(part))?));
        self.timer = timer;
        Ok(())
    }

    fn before_warm_up(&mut self) -> Result<()> {
        if self.has_launcher && self.gate_that_fits().is_some() {
            let mut timer = self.timer;
            timer.classify(&mut |part| self.run_part(part))?;
            self.timer = timer;
        } else if self.captures_launchers {
            self.timer = self.timer.of_kernels(self.steps.len() as u64);
        }
        if self.captures_launchers && self.timer.only_queues() {
            self.graphs = Some(Vec::new());
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        let Some((batch, mut times)) = self.last.take() else { return Ok(DeviceTimes::default()) };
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
        self.timer.describe(self.graphs.is_some(), &mut details);
        details.device_memory_bytes = Some(self.session.memory_bytes());
        self.conditions.add_to(&mut details);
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
