//! One target while it is measured: its worker of the moment, and all that is learnt of it.

use kernmark_core::codes::Code;
use kernmark_core::{Error, ErrorKind, Result, Threading, Warning};
use kernmark_results::{Generation, Readings, stats};

use super::probe;
use crate::record::{Attempt, Failure, Record, Times, TrialTime};
use crate::targets::Target;
use crate::verify::{Checker, Effort, Verifier};
use crate::warmup::{Goal, Pace, Warming};
use crate::worker::{Host, Slice, Worker};
use crate::{Options, Warmup};

const CALLS_ON_A_TRIAL: usize = 5;

/// What all targets of a case are timed under.
#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    pub host: &'a Host,
    pub options: &'a Options,
    /// Whether inputs are written before each iteration: new values, or restored ones.
    pub renews: bool,
}

/// What a generation's readings say of its place in the run.
#[derive(Clone, Copy, Default)]
pub struct Numbered {
    pub number: usize,
    /// That of an interval which ends with it, where the run has looks.
    pub risk: Option<f64>,
}

pub struct TargetState<'a> {
    pub conditions: Conditions<'a>,
    pub target: &'a Target,
    pub checker: Checker<'a>,
    pub record: Record,
    pub warming: Warming,
    /// Whether its failure came in a process that has held other targets, and may be theirs.
    pub is_blame_unsure: bool,
    /// Whether other targets run between its slices.
    pub is_interleaved: bool,
    /// What a process costs outside its slices.
    setup_ns: f64,
    worker: Option<Worker<'a>>,
    readings: Readings,
}

/// Takes a step with each target that has not failed. A failure ends only that target.
pub fn for_each<'a>(
    states: &mut [TargetState<'a>],
    mut step: impl FnMut(&mut TargetState<'a>) -> Attempt,
) -> Result<()> {
    for state in states.iter_mut().filter(|state| state.is_alive()) {
        match step(state) {
            Ok(()) => state.rest(),
            Err(failure) => state.fail(failure.unless_interrupted()?),
        }
    }
    Ok(())
}

fn gone() -> Failure {
    Error::new(ErrorKind::Crashed, "its worker is gone").into()
}

impl<'a> TargetState<'a> {
    /// `record` holds a failure, if the target is already known to fail.
    pub fn new(
        conditions: Conditions<'a>,
        target: &'a Target,
        verifier: &'a Verifier,
        record: Record,
    ) -> Self {
        Self {
            conditions,
            target,
            checker: Checker::new(conditions.host, verifier, target),
            record,
            warming: Warming::new(Pace::new(
                conditions.options,
                &target.case.policy,
                conditions.renews,
            )),
            is_blame_unsure: false,
            is_interleaved: false,
            setup_ns: 0.0,
            worker: None,
            readings: Readings::default(),
        }
    }

    pub fn is_alive(&self) -> bool {
        self.record.failure.is_none()
    }

    pub fn fail(&mut self, failure: Failure) {
        self.note_printed();
        let has_held_others = self.worker.take().is_some_and(|worker| worker.targets_served() > 1);
        self.is_blame_unsure = has_held_others && !failure.is(ErrorKind::Compile);
        self.record.failure = Some(failure.of(self.target));
    }

    fn note_printed(&mut self) {
        let printed = self.worker.as_ref().map(Worker::last_printed);
        if let Some(printed) = printed.filter(|own| !own.is_empty()) {
            self.record.printed = printed;
        }
    }

    /// Forgets its times, and a failure that may not be its own.
    pub fn start_over(&mut self) {
        if std::mem::take(&mut self.is_blame_unsure) {
            self.record.failure = None;
        }
        self.worker = None;
        self.record.times = Times::default();
        self.warming = Warming::new(Pace::new(
            self.conditions.options,
            &self.target.case.policy,
            self.conditions.renews,
        ));
    }

    pub fn into_record(mut self) -> Record {
        self.record.times.timing.overhead_ns = self.warming.pace.overhead_ns;
        self.record
    }

    pub fn worker(&mut self) -> Attempt<&mut Worker<'a>> {
        self.worker.as_mut().ok_or_else(gone)
    }

    pub fn take_worker(&mut self) -> Attempt<Worker<'a>> {
        self.worker.take().ok_or_else(gone)
    }

    fn rest(&mut self) {
        let threading = self.record.first.as_ref().map(|first| first.prepared.threading);
        if let Some(worker) = &mut self.worker
            && self.is_interleaved
            && threading != Some(Threading::Threads(1))
        {
            worker.rest();
        }
    }

    /// What a process costs beyond its timed slices.
    pub fn untimed_ns(&self) -> f64 {
        let warmup_ns = match self.conditions.options.warmup {
            Warmup::Iterations(count) => count as f64 * self.warming.pace.iteration_ns,
            Warmup::Time(time) => time.as_nanos() as f64,
            _ => self.warming.settling_ns(),
        };
        self.setup_ns + warmup_ns
    }

    /// Loads it into a worker and verifies it. `core` is where a single thread is pinned.
    pub fn start(&mut self, worker: Worker<'a>, core: Option<usize>) -> Attempt {
        let timer = &self.conditions.host.timer;
        let begun = timer.now_ns();
        self.warming.begin_process();
        self.readings = Readings::default();
        let worker = self.worker.insert(worker);
        let prepared = self.checker.prepare(worker, core)?;
        // Later processes find the code compiled, but a model is loaded anew in each.
        let once_ns = if self.target.case.policy.loads_slowly { 0 } else { prepared.compile_ns };
        self.checker
            .before_timing(worker, &mut self.record)?
            .note_first_run(prepared, &mut self.record);
        self.setup_ns = (timer.now_ns() - begun).saturating_sub(once_ns) as f64;
        Ok(())
    }

    pub fn calibrate(&mut self) -> Attempt {
        self.warming.pace.overhead_ns = self.worker()?.overhead_ns()?;
        Ok(())
    }

    /// Runs one slice of warm-up, unless the goal is reached. Returns whether it ran one.
    pub fn warm(&mut self, goal: &Goal) -> Attempt<bool> {
        Ok(self.warming.step(self.worker.as_mut().ok_or_else(gone)?, goal)?)
    }

    pub fn warm_fully(&mut self, goal: &Goal) -> Attempt {
        while self.warm(goal)? {}
        Ok(())
    }

    /// The slices and the batches that have counted in this process.
    pub fn timed_so_far(&self) -> (usize, u64) {
        (self.readings.slices.len(), self.readings.host_ns.len() as u64)
    }

    /// Runs one slice that counts.
    pub fn time(&mut self, slice: Slice, generation: Numbered) -> Attempt {
        let batch = slice.batch.iterations;
        let timed = self.worker()?.slice(Slice { batch: slice.batch.counted(), ..slice })?;
        self.warming.follow_timed(batch, &timed);
        self.record.times.launch_ns.extend(timed.launch_ns.iter().map(|ns| ns / batch as f64));

        let readings = &mut self.readings;
        (readings.number, readings.risk) = (generation.number, generation.risk);
        readings.batch = batch;
        readings.slices.push(timed.host_ns.len());
        let indices = (readings.host_ns.len()..).zip(&timed.throttled);
        readings.throttled.extend(indices.filter_map(|(index, was)| was.then_some(index)));
        readings.host_ns.extend(&timed.host_ns);
        if self.target.device().is_some_and(|device| device.device_clock) {
            readings.device_ns.extend(&timed.device_ns);
        }
        Ok(())
    }

    /// Times a few calls on each trial's kind of inputs, where its code is not trusted.
    pub fn time_on_trial(&mut self, index: usize, generation: usize) -> Attempt {
        let Some(&trial) = self.checker.timed_trials().get(index) else { return Ok(()) };
        let first = Slice { batches: 1, trial: Some(index), ..self.warming.pace.singles(1) };
        // The model is built anew, and its first call may work something out from the weights.
        if trial.has_other_weights() {
            self.worker()?.slice(first)?;
        }
        // A slice ends early where its inputs are slow to make.
        let mut times: Vec<f64> = Vec::new();
        while times.len() < CALLS_ON_A_TRIAL && times.iter().sum::<f64>() < Slice::LIMIT_NS as f64 {
            let batches = CALLS_ON_A_TRIAL - times.len();
            let slice = Slice { batch: first.batch.counted(), batches, ..first };
            times.extend(self.worker()?.slice(slice)?.host_ns.iter().map(|ns| *ns as f64));
        }
        self.record.times.on_trials.push(TrialTime {
            when: trial.when.clone(),
            generation,
            quartile_ns: stats::quantile(&stats::sorted(times), 0.25),
        });
        Ok(())
    }

    /// Runs a few iterations that do not count, so that code which goes wrong on a repeat does.
    pub fn repeat(&mut self) -> Attempt {
        let slice = Slice { batches: 2, ..self.warming.pace.singles(2) };
        Ok(self.worker()?.slice(slice).map(drop)?)
    }

    /// Verifies what the timed iterations left, and then new inputs. Only then do the samples count.
    /// Its first process is examined further. The worker stays.
    pub fn verify_after(&mut self, effort: Effort) -> Attempt {
        let Conditions { host, options, renews } = self.conditions;
        let worker = self.worker.as_mut().ok_or_else(gone)?;
        let (checker, record) = (&self.checker, &mut self.record);
        let begun = host.timer.now_ns();
        let mut usage = checker.as_timed(worker, renews, record)?;
        self.setup_ns += (host.timer.now_ns() - begun) as f64;

        let wants_probe = !record.is_examined
            && effort == Effort::Full
            && options.values.is_none()
            && !renews
            && !options.verify_only;
        let mut gain = None;
        if wants_probe && checker.has_renewal() {
            gain =
                probe::gain_from_repeats(worker, &self.warming.pace, options.cache, &*host.timer)?;
        }

        let begun = host.timer.now_ns();
        checker.timed_calls(worker, record)?;
        checker.after_timing(worker, record)?;
        self.setup_ns += (host.timer.now_ns() - begun) as f64;
        if !record.is_examined {
            checker.once(worker, effort, record)?;
            record.is_examined = true;
            record.repeats_are_faster =
                gain.map(|gain| gain.warning(self.target.case.has_random_input()));
        }

        if self.readings.host_ns.is_empty() {
            record.times.usage.extend(options.verify_only.then_some(usage));
            return Ok(());
        }
        if worker.targets_served() > 1 {
            usage.peak_memory_bytes = None;
        }
        self.readings.warmup = std::mem::take(&mut self.warming.batches);
        record.times.generations.push(Generation::new(std::mem::take(&mut self.readings))?);
        record.times.usage.push(usage);
        record.times.timing.unsettled |= self.warming.course.capped == Some(true);
        Ok(())
    }

    /// As [`Self::verify_after`], and ends its part in the process. Where there is room, a process
    /// that was slow to start is kept for the next generation.
    pub fn finish(&mut self, has_room: bool) -> Attempt {
        self.verify_after(Effort::Full)?;
        self.note_printed();
        let worker = self.take_worker()?;
        if has_room && worker.is_slow_to_start() {
            let message = "it took seconds to start, so one process served all its generations, and the \
                           interval cannot see noise between processes";
            self.record.warn_once([Warning::new(Code::OneProcess, message)]);
            worker.keep(self.target.key());
        }
        Ok(())
    }
}
