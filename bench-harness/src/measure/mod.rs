//! Measures a group of targets: a pilot that is thrown away, then generations of fresh workers
//! whose slices interleave. docs/method.md gives the reasons.

mod pace;
mod profile;
mod schedule;
mod screen;
mod seat;
mod warmup;

use kernmark_core::{Level, Result, log};
use rand::seq::SliceRandom;

use crate::inputs::Generator;
use crate::worker::{Host, Isolation};
use crate::{Generation, Options, Warmup, machine};
pub use pace::OVERHEADS_PER_BATCH;
pub use profile::Profile;
pub use schedule::LONG_GENERATION_NS;
use schedule::Schedule;
pub use screen::Screener;
use seat::each;
pub use seat::{Failure, Record, Seat, Step};
use warmup::{Course, Goal, Settling};

pub struct Group<'a> {
    pub host: &'a Host,
    pub options: &'a Options,
    pub random: &'a mut Generator,
    /// Whether the targets fit in memory at once. If not, they take turns.
    pub together: bool,
    /// The number of the group's first generation.
    pub first_number: usize,
    /// Told the share of the group that is done, while nothing is being timed.
    pub progress: &'a dyn Fn(f64),
}

impl Group<'_> {
    /// Fills the seats' records. It fails only when interrupted: all else is some target's failure.
    pub fn measure(&mut self, seats: &mut [Seat<'_>]) -> Result<()> {
        if let Some(count) = self.options.count {
            self.generation(seats, self.core(), |group, company| group.count(company, count))?;
        } else {
            self.pilot(seats)?;
            let schedule = Schedule::new(seats, self.options);
            let generations = schedule.generations;
            log!(&*self.host.logger, Level::Info, "the pilot asks for {generations} generations");
            for number in 0..generations {
                (self.progress)((number + 1) as f64 / (generations + 1) as f64);
                self.generation(seats, self.core(), |group, company| {
                    group.time(company, &schedule, number)
                })?;
            }
            for seat in seats.iter_mut().filter(|_| self.options.warmup == Warmup::Auto) {
                seat.record.unsettled |= seat.settling.is_some_and(|settling| settling.capped);
            }
        }
        if self.options.profile {
            // An interruption here costs only the profiles: the times are complete.
            let _ = each(seats, |seat| profile::profile(seat, self.core()));
        }
        Ok(())
    }

    /// Starts a fresh worker for each target, verifies it, lets `work` time it, and verifies again.
    fn generation(
        &mut self,
        seats: &mut [Seat<'_>],
        core: Option<usize>,
        mut work: impl FnMut(&mut Self, &mut [Seat<'_>]) -> Result<()>,
    ) -> Result<()> {
        // Whatever comes of being started first, such as better pages, falls to each alike.
        seats.shuffle(self.random);
        let size = if self.together { seats.len().max(1) } else { 1 };
        for company in seats.chunks_mut(size) {
            let shared = company.len() > 1;
            each(company, |seat| seat.start(core, shared))?;
            work(self, company)?;
            each(company, Seat::finish)?;
        }
        Ok(())
    }

    /// The core for single-threaded workers. The caller's own thread is never pinned.
    fn core(&self) -> Option<usize> {
        machine::current_core().filter(|_| self.host.isolation == Isolation::Workers)
    }

    /// Gives each target that wants one a slice, in a new random order each round, until none does.
    fn rounds(
        &mut self,
        company: &mut [Seat<'_>],
        mut turn: impl FnMut(&mut Seat<'_>) -> Step<bool>,
    ) -> Result<()> {
        let mut going = true;
        while std::mem::take(&mut going) {
            company.shuffle(self.random);
            each(company, |seat| turn(seat).map(|took| going |= took))?;
        }
        Ok(())
    }

    /// Watches each target for long enough to size its batches and to see how it settles.
    fn pilot(&mut self, seats: &mut [Seat<'_>]) -> Result<()> {
        let (core, watch) = (self.core(), Goal::watch(seats.len()));
        self.generation(seats, core, |group, company| {
            each(company, Seat::calibrate)?;
            group.rounds(company, |seat| seat.warm(&watch))?;
            company.iter_mut().for_each(Seat::observe);
            Ok(())
        })?;

        // A second process also tells what one costs once its code is compiled.
        let is_in_doubt = |seat: &Seat<'_>| seat.settling.is_some() || seat.compiled_slowly();
        seats.sort_by_key(|seat| !is_in_doubt(seat));
        let in_doubt = seats.partition_point(is_in_doubt);
        self.generation(&mut seats[..in_doubt], core, |group, company| {
            group.rounds(company, |seat| seat.warm(&Goal::GLANCE))?;
            company.iter_mut().for_each(|seat| seat.keep_settling_if(Course::starts_over));
            group.rounds(company, |seat| Ok(seat.settling.is_some() && seat.warm(&watch)?))?;
            company.iter_mut().for_each(|seat| seat.keep_settling_if(Course::repeats));
            group.rounds(company, |seat| {
                seat.settling.map_or(Ok(false), |s| seat.warm(&Goal::rest(s)))
            })?;
            company.iter_mut().filter(|seat| seat.settling.is_some()).for_each(Seat::observe);
            Ok(())
        })?;
        each(seats, |seat| {
            seat.pace.fix();
            let (id, pace, settling) = (seat.target.id(), seat.pace, seat.settling);
            log!(&*self.host.logger, Level::Verbose, "pilot of {id}: {pace:?}, {settling:?}");
            Ok(())
        })
    }

    /// One generation's warm-up and timed rounds.
    fn time(&mut self, company: &mut [Seat<'_>], schedule: &Schedule, number: usize) -> Result<()> {
        let (warmup, number) = (self.options.warmup, self.first_number + number);
        each(company, |seat| {
            let goal = Goal::process(warmup, seat.settling);
            while seat.warm(&goal)? {}
            let is_early = |settling: Settling| seat.course.elapsed_ns < settling.time_ns;
            seat.record.unsettled |= warmup != Warmup::Auto && seat.settling.is_some_and(is_early);
            seat.samples =
                Generation { number, batch: seat.pace.batch, ..std::mem::take(&mut seat.samples) };
            Ok(())
        })?;
        self.rounds(company, |seat| {
            let wanted = seat.samples.slices.len() < schedule.rounds(&seat.pace);
            if wanted {
                seat.time(seat.pace.timed_slice(seat.shared))?;
            }
            Ok(wanted)
        })?;
        company.iter_mut().for_each(|seat| seat.keep_settling_if(Course::repeats));
        Ok(())
    }

    /// Exactly `count` single iterations of each target. There is no pilot, so the warm-up is longer.
    fn count(&mut self, company: &mut [Seat<'_>], count: u64) -> Result<()> {
        let (warmup, number) = (self.options.warmup, self.first_number);
        each(company, |seat| {
            seat.calibrate()?;
            let first_run_ns = seat.record.first.as_ref().map_or(0.0, |first| first.1 as f64);
            let goal = Goal::only_process(warmup, first_run_ns);
            while seat.warm(&goal)? {}
            seat.samples = Generation { number, batch: 1, ..std::mem::take(&mut seat.samples) };
            Ok(())
        })?;
        self.rounds(company, |seat| {
            let left = count - seat.samples.host_ns.len() as u64;
            if left > 0 {
                seat.time(seat.pace.singles(left))?;
            }
            Ok(left > 0)
        })
    }
}
