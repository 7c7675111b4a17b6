//! One target within a worker.

use std::sync::Arc;

use kernmark_core::script::CheckSetup;
use kernmark_core::{
    Backend, Batch, Buffer, Cache, Context, Error, ErrorKind, Profiler, Result, Runner, Span,
    Threading,
};

use super::contents::{Writes, changed};
use super::memory::{LoopValues, Memory};
use super::others::Others;
use super::preparer::Preparer;
use super::protocol::{
    Check, Fault, Inside, Inspection, Job, Pair, Prepared, Probe, Served, Stage, TimedCall, Usage,
};
use super::readback::read_back;
use super::slice::{Renewal, Slice, Timed, Timer, overhead_ns, time_batch, time_slice};
use super::timed_calls::TimedCalls;
use super::watch::watch;
use crate::inside::BufferRange;
use crate::machine;
use crate::shared::SharedMemory;

pub struct Loaded {
    pub job: Job,
    /// Started with its first slice.
    others: Option<Others>,
    served: Served,
    subject: Subject,
    memory: Memory,
    /// Kept from one request for a probe to the next.
    loop_values: Option<LoopValues>,
    timed_calls: TimedCalls,
    has_run_a_slice: bool,
    compile_ns: u64,
}

enum Subject {
    Runner(Box<dyn Runner>),
    Profiler(Box<dyn Profiler>),
}

impl Subject {
    fn runner(&mut self) -> &mut dyn Runner {
        match self {
            Self::Runner(runner) => &mut **runner,
            Self::Profiler(profiler) => &mut **profiler,
        }
    }
}

/// The inputs of one slice.
struct NewInputs<'a> {
    job: &'a Job,
    memory: &'a mut Memory,
    /// Where the code is not trusted.
    calls: Option<&'a mut TimedCalls>,
    slice: Slice,
}

impl Renewal for NewInputs<'_> {
    fn before(&mut self, runner: &mut dyn Runner) -> Result<()> {
        let Some(calls) = &mut self.calls else { return self.memory.renew(runner) };
        let trial = self.slice.trial.and_then(|index| self.job.trials.get(index));
        let inputs = changed(self.job.renewal.clone(), trial.map_or(&[], |(changes, _)| changes));
        let setup = trial.map(|(_, own)| CheckSetup { is_a_timed_trial: true, ..*own });
        let setup = setup.unwrap_or_default();
        calls.before_call(inputs, setup, runner, self.memory)
    }

    fn after(&mut self, runner: &mut dyn Runner, host_ns: u64) -> Result<()> {
        let Slice { batch, trial, .. } = self.slice;
        let only_builds = trial.is_some() && !batch.counts;
        match self.calls.as_mut().filter(|_| batch.iterations > 0 && !only_builds) {
            Some(calls) => calls.after_call(host_ns, &self.slice, runner, self.memory),
            None => Ok(()),
        }
    }
}

pub fn out_of_turn() -> Error {
    Error::new(ErrorKind::Crashed, "the worker was asked out of turn")
}

impl Loaded {
    fn new(job: Job, subject: Subject, shared: Arc<SharedMemory>) -> Self {
        let memory = Memory::new(&job.program, job.renewal.clone(), shared);
        Self {
            job,
            others: None,
            served: Served::default(),
            subject,
            memory,
            loop_values: None,
            timed_calls: TimedCalls::default(),
            has_run_a_slice: false,
            compile_ns: 0,
        }
    }

    pub fn prepare(
        job: Job,
        preparer: Option<Preparer>,
        backend: &dyn Backend,
        cx: &Context,
        timer: &dyn Timer,
        shared: Arc<SharedMemory>,
    ) -> Result<(Self, Prepared)> {
        let start = timer.now_ns();
        let runner = backend.runner(&job.device, &job.program, cx)?;
        let compile_ns = timer.now_ns() - start;
        let mut loaded = Self { compile_ns, ..Self::new(job, Subject::Runner(runner), shared) };
        loaded.memory.preparer = preparer;
        loaded.pin();
        let prepared = loaded.prepared();
        Ok((loaded, prepared))
    }

    fn prepared(&mut self) -> Prepared {
        Prepared {
            compile_ns: self.compile_ns,
            threading: self.threading(),
            details: self.subject.runner().details(),
        }
    }

    /// With other requests in flight it is never pinned, and is frozen between its turns.
    fn threading(&mut self) -> Threading {
        if self.job.concurrency > Some(1) {
            Threading::Unknown
        } else {
            self.subject.runner().threading()
        }
    }

    fn pin(&mut self) {
        if let (Threading::Threads(1), Some(core)) = (self.threading(), self.job.core) {
            machine::pin_to(core);
        }
    }

    pub fn runner(&mut self) -> &mut dyn Runner {
        self.subject.runner()
    }

    /// Begins another generation with the runner that it has.
    pub fn go_on_as(&mut self, job: Job, preparer: Option<Preparer>) -> Result<Prepared> {
        self.runner().go_on_as(&job.program)?;
        let shared = Arc::clone(&self.memory.shared);
        self.memory = Memory::new(&job.program, job.renewal.clone(), shared);
        self.memory.preparer = preparer;
        self.job = job;
        self.has_run_a_slice = false;
        Ok(self.prepared())
    }

    pub fn check(&mut self, check: &Check, timer: &dyn Timer) -> Result<Inspection> {
        self.loop_values = None;
        let (runner, one) = (self.subject.runner(), Batch::new(1, Cache::Warm));
        self.memory.write_all(runner, &check.writes)?;
        let mut run_ns = 0;
        if check.stage != Stage::AsTimed {
            runner.before_check(check.setup)?;
            run_ns = time_batch(runner, timer, one)?.0;
        }
        let fault = runner.fault()?.map(Fault::Other);
        let usage =
            Usage { details: runner.details(), peak_memory_bytes: None, served: self.served };
        // Such an answer may have nothing to look at.
        if fault.is_some() {
            return Ok(Inspection { run_ns, fault, seen: Vec::new(), usage });
        }
        let fault = self.memory.fault(runner)?;
        let mut seen = Vec::new();
        for (id, wanted) in &check.readbacks {
            seen.push((*id, read_back(runner, &self.memory, *id, wanted)?));
        }
        Ok(Inspection { run_ns, fault, seen, usage })
    }

    pub fn overhead_ns(&mut self, timer: &dyn Timer) -> Result<f64> {
        overhead_ns(self.subject.runner(), timer)
    }

    pub fn slice(&mut self, slice: Slice, timer: &dyn Timer) -> Result<Timed> {
        if !std::mem::replace(&mut self.has_run_a_slice, true) {
            // Python's threads are known only after its first call.
            self.pin();
            self.subject.runner().before_warm_up()?;
            if let Some(count @ 2..) = self.job.concurrency {
                self.others = Some(Others::start(self.subject.runner(), count - 1)?);
            }
        }
        let before = self.others_finished()?;
        let calls = self.job.keeps_timed_calls.then_some(&mut self.timed_calls);
        let mut renewal = NewInputs { job: &self.job, memory: &mut self.memory, calls, slice };
        let timed = time_slice(self.subject.runner(), timer, slice, &mut renewal)?;
        if slice.batch.counts {
            let own = (slice.lead_in + timed.host_ns.len()) as u64 * slice.batch.iterations;
            self.served.requests += own + self.others_finished()? - before;
            self.served.wall_ns += timed.wall_ns;
        }
        Ok(timed)
    }

    pub fn take_timed_calls(&mut self) -> Result<Vec<TimedCall>> {
        self.timed_calls.take(&self.memory.shared)
    }

    fn others_finished(&mut self) -> Result<u64> {
        self.others.as_mut().map_or(Ok(0), Others::finished)
    }

    pub fn watch(&mut self, slice: Slice) -> Result<Inside> {
        watch(self.subject.runner(), slice, &mut |runner| self.memory.renew(runner))
    }

    pub fn buffer_ranges(&mut self) -> Vec<BufferRange> {
        let runner = self.subject.runner();
        let range = |(id, buffer): (usize, &Buffer)| {
            Some(BufferRange {
                name: buffer.name.clone(),
                start: runner.host_memory(id)?.as_ptr().addr(),
                elements: buffer.shape.iter().product(),
                element_bytes: buffer.element.size(),
            })
        };
        self.job.program.buffers.iter().enumerate().filter_map(range).collect()
    }

    /// Both sides of a pair have their buffers written just before, so their caches are alike.
    pub fn probe(&mut self, probe: Probe, timer: &dyn Timer) -> Result<Vec<Pair>> {
        let (runner, memory) = (self.subject.runner(), &mut self.memory);
        let loop_values = match self.loop_values.take() {
            Some(kept) => kept,
            None => memory.loop_values(runner)?,
        };
        let single = Batch::new(1, probe.cache).counted();
        let mut pairs = Vec::with_capacity(probe.pairs);
        for _ in 0..probe.pairs {
            memory.renew_for_probe(runner)?;
            let (new_host_ns, new) = time_batch(runner, timer, single)?;

            memory.put_back(runner, &loop_values)?;
            time_batch(runner, timer, Batch::new(probe.repeats, Cache::Warm))?;
            memory.put_back(runner, &loop_values)?;
            let (same_host_ns, same) = time_batch(runner, timer, single)?;

            let device = same.elapsed_ns.zip(new.elapsed_ns);
            let (same_ns, new_ns) =
                device.unwrap_or((same_host_ns.max(1) as f64, new_host_ns.max(1) as f64));
            pairs.push(Pair { same_ns, new_ns, is_device_time: device.is_some() });
        }
        self.loop_values = Some(loop_values);
        Ok(pairs)
    }

    /// The same target with a profiler in the place of its runner, which is freed first.
    pub fn into_profiled(
        self,
        backend: &dyn Backend,
        cx: &Context,
        writes: &Writes,
    ) -> Result<Self> {
        let Subject::Runner(runner) = self.subject else { return Err(out_of_turn()) };
        if let Some(profiler) = runner.into_profiler()? {
            return Ok(Self { subject: Subject::Profiler(profiler), ..self });
        }
        let profiler = backend.profiler(&self.job.device, &self.job.program, cx)?;
        let mut profiled = Self::new(self.job, Subject::Profiler(profiler), self.memory.shared);
        profiled.memory.preparer = self.memory.preparer;
        profiled.memory.write_all(profiled.subject.runner(), writes)?;
        Ok(profiled)
    }

    pub fn into_spans(self) -> Result<Vec<Span>> {
        let Subject::Profiler(mut profiler) = self.subject else { return Err(out_of_turn()) };
        // So that the profile shows what fetching the results costs.
        for (id, buffer) in self.memory.buffers.iter().enumerate() {
            if buffer.is_output() {
                profiler.read(id)?;
            }
        }
        profiler.finish()
    }
}
