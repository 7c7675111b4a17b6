//! Follows one target's speed through its processes.

use kernmark_core::Result;

use super::{Course, Goal, Pace, Settling};
use crate::worker::{Timed, Worker};

pub struct Warming {
    pub pace: Pace,
    /// How its fresh processes come to their last level, if they do not begin there.
    pub settling: Option<Settling>,
    /// Over this long, the mean of its iterations is uncertain by as much as its own size.
    pub unevenness_ns: f64,
    /// Of the process of the moment.
    pub course: Course,
    /// The iterations and host nanoseconds of that process's warm-up batches.
    pub batches: Vec<(u64, u64)>,
}

impl Warming {
    pub fn new(pace: Pace) -> Self {
        Self {
            pace,
            settling: None,
            unevenness_ns: 0.0,
            course: Course::default(),
            batches: Vec::new(),
        }
    }

    pub fn begin_process(&mut self) {
        self.course = Course::default();
        self.batches.clear();
    }

    /// Runs one slice of warm-up, unless the goal is reached. Returns whether it ran one.
    pub fn step(&mut self, worker: &mut Worker<'_>, goal: &Goal) -> Result<bool> {
        if self.course.has_reached(goal) {
            return Ok(false);
        }
        let slice = match *goal {
            Goal::Iterations(count) => self.pace.singles(count - self.course.iterations),
            _ => self.pace.warmup_slice(),
        };
        let batch = slice.batch.iterations;
        let timed = worker.slice(slice)?;
        let is_long_enough = self.pace.adapt(batch, &timed);
        self.batches.extend(timed.host_ns.iter().map(|ns| (batch, *ns)));
        self.add_to_course(batch, &timed, is_long_enough);
        Ok(true)
    }

    /// Timed slices belong to the course too: they show whether a process still settles.
    pub fn follow_timed(&mut self, batch: u64, timed: &Timed) {
        self.pace.adapt(batch, timed);
        self.add_to_course(batch, timed, true);
    }

    fn add_to_course(&mut self, batch: u64, timed: &Timed, has_level: bool) {
        let best_ns = timed.host_ns.iter().min().map(|ns| *ns.max(&1) as f64 / batch as f64);
        let iterations = batch * timed.host_ns.len() as u64;
        if let Some(best_ns) = best_ns.filter(|_| has_level) {
            let usual_ns = best_ns.min(self.course.recent_best_ns()) * batch as f64;
            self.course.add_delays(timed.host_ns.iter().map(|ns| *ns as f64 - usual_ns));
        }
        self.course.push(timed.wall_ns, iterations, if has_level { best_ns } else { None });
    }

    /// Takes the speed, the noise and the settling from the course of a pilot's process.
    pub fn observe(&mut self) {
        self.pace.observe(self.course.later_half());
        self.unevenness_ns = self.course.unevenness_ns();
        self.settling = self.course.settling();
    }

    /// Forgets the settling unless this process has shown it too.
    pub fn keep_settling_if(&mut self, holds: fn(&Course, &Settling) -> bool) {
        self.settling = self.settling.filter(|settling| holds(&self.course, settling));
    }

    /// How long a fresh process takes to settle.
    pub fn settling_ns(&self) -> f64 {
        self.settling.map_or(0.0, |settling| settling.time_ns)
    }
}
