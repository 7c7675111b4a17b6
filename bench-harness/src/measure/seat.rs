//! One target's place in a group: its worker of the moment, and all that is learnt of it.

use kernmark_core::{Error, ErrorKind, Result, Threading, Warning};

use super::Profile;
use super::pace::Pace;
use super::warmup::{Course, Goal, Settling};
use crate::inputs::Check;
use crate::plan::Target;
use crate::verify::{Standing, Verifier};
use crate::worker::{Host, Inspection, Job, Prepared, Slice, Timed, Usage, Worker};
use crate::{Accuracy, Generation, Options, Warmup};

/// Why a target has no time.
#[derive(Clone, Debug)]
pub enum Failure {
    Wrong(String),
    Error(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub type Step<T = ()> = std::result::Result<T, Failure>;

/// All that was measured of one target.
#[derive(Debug, Default)]
pub struct Record {
    pub failure: Option<Failure>,
    /// Of its first process, with that one's first iteration.
    pub first: Option<(Prepared, u64)>,
    pub generations: Vec<Generation>,
    /// Each of those processes' one iteration on new inputs, after timing.
    pub checked_ns: Vec<u64>,
    /// The clock's resolution plus the cost of a call.
    pub overhead_ns: f64,
    /// Whether its times were still moving when a warm-up had to end.
    pub unsettled: bool,
    /// How each of those processes had fared by the end of its timing.
    pub usage: Vec<Usage>,
    /// How near its first answer was to the expected one.
    pub accuracy: Option<Accuracy>,
    pub profile: Option<Profile>,
    pub warnings: Vec<Warning>,
}

impl Record {
    pub fn is_finished(&self) -> bool {
        self.failure.is_some() || !self.generations.is_empty()
    }

    /// Adds what a later group found, as happens to a baseline that several groups share.
    pub fn absorb(&mut self, later: Self) {
        self.failure = self.failure.take().or(later.failure);
        self.first = self.first.take().or(later.first);
        self.generations.extend(later.generations);
        self.checked_ns.extend(later.checked_ns);
        self.usage.extend(later.usage);
        self.accuracy = self.accuracy.take().or(later.accuracy);
        self.overhead_ns = later.overhead_ns;
        self.unsettled |= later.unsettled;
        self.profile = self.profile.take().or(later.profile);
        self.warn_once(later.warnings);
    }

    /// Keeps the first warning of each code from a source that repeats itself in every process.
    pub fn warn_once(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        let known = self.warnings.len();
        for warning in warnings {
            if self.warnings[..known].iter().all(|old| old.code != warning.code) {
                self.warnings.push(warning);
            }
        }
    }
}

pub struct Seat<'a> {
    pub host: &'a Host,
    pub target: &'a Target,
    verifier: &'a Verifier,
    standing: Standing,
    seed: u64,
    pub record: Record,
    pub(super) pace: Pace,
    pub(super) settling: Option<Settling>,
    /// What a process costs outside its slices.
    setup_ns: f64,

    worker: Option<Worker<'a>>,
    /// Whether other targets run between this one's slices.
    pub(super) shared: bool,
    pub(super) course: Course,
    pub(super) samples: Generation,
}

fn gone() -> Failure {
    Error::new(ErrorKind::Crashed, "its worker is gone").into()
}

/// Takes a step with each target that has not failed. A failure ends only that target.
pub fn each<'a>(seats: &mut [Seat<'a>], mut step: impl FnMut(&mut Seat<'a>) -> Step) -> Result<()> {
    for seat in seats.iter_mut().filter(|seat| seat.record.failure.is_none()) {
        match step(seat) {
            Ok(()) => seat.rest(),
            Err(Failure::Error(error)) if error.kind() == ErrorKind::Interrupted => {
                return Err(error);
            }
            Err(failure) => (seat.worker, seat.record.failure) = (None, Some(failure)),
        }
    }
    Ok(())
}

impl<'a> Seat<'a> {
    /// `record` holds a failure, if the target is already known to fail.
    pub fn new(
        host: &'a Host,
        options: &Options,
        (target, is_reference): (&'a Target, bool),
        verifier: &'a Verifier,
        record: Record,
    ) -> Self {
        let of = |form: Option<usize>| target.case.forms[form?].model.as_ref()?.precision;
        Self {
            host,
            target,
            verifier,
            standing: Standing {
                is_reference,
                precisions: [None, of(Some(target.form)), of(target.case.reference)],
            },
            seed: options.seed,
            record,
            pace: Pace::new(options),
            settling: None,
            setup_ns: 0.0,
            worker: None,
            shared: false,
            course: Course::default(),
            samples: Generation::default(),
        }
    }

    pub fn into_record(mut self) -> Record {
        self.record.overhead_ns = self.pace.overhead_ns;
        self.record
    }

    pub fn worker(&mut self) -> Step<&mut Worker<'a>> {
        self.worker.as_mut().ok_or_else(gone)
    }

    pub(super) fn take_worker(&mut self) -> Step<Worker<'a>> {
        self.worker.take().ok_or_else(gone)
    }

    /// Gives it a worker that has served another target, in place of a fresh one.
    pub(super) fn reuse(&mut self, worker: Option<Worker<'a>>) {
        self.worker = worker;
    }

    fn rest(&mut self) {
        let is_single =
            self.record.first.as_ref().is_some_and(|(p, _)| p.threading == Threading::Threads(1));
        if let Some(worker) = self.worker.as_mut().filter(|_| self.shared && !is_single) {
            worker.rest();
        }
    }

    /// What a process costs beyond its timed slices.
    pub(super) fn untimed_ns(&self, warmup: Warmup) -> f64 {
        self.setup_ns
            + match warmup {
                Warmup::Auto => self.settling.map_or(0.0, |settling| settling.time_ns),
                Warmup::Iterations(count) => count as f64 * self.pace.iteration_ns,
                Warmup::Time(time) => time.as_nanos() as f64,
            }
    }

    /// Whether its first process spent long on what later ones will find done. A model is loaded
    /// anew in each.
    pub(super) fn compiled_slowly(&self) -> bool {
        let compile_ns = self.record.first.as_ref().map_or(0, |(prepared, _)| prepared.compile_ns);
        compile_ns > 100_000_000 && !self.target.case.is_model()
    }

    /// The outputs of both checks, from a process that runs nothing else.
    pub fn answers(&mut self) -> Step<[Inspection; 2]> {
        Ok([self.launch(None)?, self.check(Check::After)?])
    }

    fn launch(&mut self, core: Option<usize>) -> Step<Inspection> {
        let (device, program) = self.target.program().map_err(Error::invalid)?;
        let (backend, fills) = (self.target.backend.clone(), self.target.case.fills.clone());
        let job = Job { backend, device: device.clone(), program, fills, seed: self.seed, core };
        let worker = self.worker.take().map_or_else(|| Worker::start(self.host), Ok)?;
        let prepared = self.worker.insert(worker).prepare(job)?;
        self.standing.precisions[0] = prepared.details.precision;
        let seen = self.check(Check::Before)?;
        self.record.first.get_or_insert((prepared, seen.run_ns));
        Ok(seen)
    }

    fn check(&mut self, check: Check) -> Step<Inspection> {
        let seen = self.worker()?.check(check)?;
        if check == Check::Before && self.record.accuracy.is_none() && self.target.case.is_model() {
            self.record.accuracy = self.verifier.accuracy(&seen, self.standing.is_reference);
        }
        let when =
            if check == Check::After { "on new inputs, after more iterations: " } else { "" };
        let judged = self.verifier.judge(check, &seen, self.standing);
        self.record.warn_once(judged.map_err(|why| Failure::Wrong(format!("{when}{why}")))?);
        Ok(seen)
    }

    /// Starts a fresh worker and verifies it.
    pub fn start(&mut self, core: Option<usize>, shared: bool) -> Step {
        (self.shared, self.course, self.samples) =
            (shared, Course::default(), Generation::default());
        let begun = self.host.timer.now_ns();
        self.launch(core)?;
        self.setup_ns = (self.host.timer.now_ns() - begun) as f64;
        Ok(())
    }

    /// Verifies what the timed iterations left, and then new inputs. Only then do the samples count.
    pub fn finish(&mut self) -> Step {
        self.conclude().map(drop)
    }

    /// As [`Self::finish`], but hands the worker on.
    pub(super) fn conclude(&mut self) -> Step<Worker<'a>> {
        let begun = self.host.timer.now_ns();
        let seen = self.worker()?.inspect()?;
        let judged = self.verifier.judge_timed(&seen, self.standing);
        self.record
            .warn_once(judged.map_err(|why| Failure::Wrong(format!("after timing: {why}")))?);
        let Inspection { usage, outputs, .. } = seen;
        drop(outputs);
        let checked_ns = self.check(Check::After)?.run_ns;
        let worker = self.take_worker()?;
        self.setup_ns += (self.host.timer.now_ns() - begun) as f64;
        if !self.samples.host_ns.is_empty() {
            self.record.unsettled |= self.course.capped == Some(true);
            self.record.usage.push(usage);
            self.record.checked_ns.push(checked_ns);
            self.record.generations.push(std::mem::take(&mut self.samples));
        }
        Ok(worker)
    }

    pub(super) fn dismiss(&mut self) {
        self.worker = None;
    }

    pub(super) fn calibrate(&mut self) -> Step {
        self.pace.overhead_ns = self.worker()?.overhead_ns()?;
        Ok(())
    }

    /// Takes the speed, the noise and the settling from the course of a pilot's process.
    pub(super) fn observe(&mut self) {
        self.pace.observe(self.course.later_half());
        self.settling = self.course.settling();
    }

    pub(super) fn keep_settling_if(&mut self, holds: fn(&Course, &Settling) -> bool) {
        self.settling = self.settling.filter(|settling| holds(&self.course, settling));
    }

    /// Runs one slice of warm-up, unless the goal is reached. Returns whether it ran one.
    pub(super) fn warm(&mut self, goal: &Goal) -> Step<bool> {
        if self.course.has_reached(goal) {
            return Ok(false);
        }
        let slice = match *goal {
            Goal::Iterations(count) => self.pace.singles(count - self.course.iterations),
            _ => self.pace.warmup_slice(),
        };
        let (timed, batch) = (self.worker()?.slice(slice)?, slice.batch.iterations);
        let long_enough = self.pace.adapt(batch, &timed);
        self.samples.warmup.extend(timed.host_ns.iter().map(|ns| (batch, *ns)));
        self.follow(batch, &timed, long_enough);
        Ok(true)
    }

    /// Runs one slice that counts.
    pub(super) fn time(&mut self, slice: Slice) -> Step {
        let slice = Slice { batch: slice.batch.counted(), ..slice };
        let (timed, batch) = (self.worker()?.slice(slice)?, slice.batch.iterations);
        self.pace.adapt(batch, &timed);
        self.samples
            .push_slice(&timed, self.target.device().is_some_and(|device| device.device_clock));
        self.follow(batch, &timed, true);
        Ok(())
    }

    fn follow(&mut self, batch: u64, timed: &Timed, has_level: bool) {
        let best_ns = timed.host_ns.iter().min().map(|ns| *ns.max(&1) as f64 / batch as f64);
        self.course.push(
            timed.wall_ns,
            batch * timed.host_ns.len() as u64,
            best_ns.filter(|_| has_level),
        );
    }
}
