//! A quick, verified look at one configuration after another, in a worker that is used again.

use kernmark_core::{ErrorKind, Result};

use super::warmup::Goal;
use super::{Failure, Record, Seat, Step};
use crate::Generation;
use crate::worker::Worker;

/// Loaded code stays in a worker, so it is replaced after so many targets.
const MOST_USES: usize = 100;

const SLICES: usize = 4;

/// A slow configuration gets fewer slices than that.
const BUDGET_NS: f64 = 30e6;

#[derive(Default)]
pub struct Screener<'a> {
    /// With the targets that it has served.
    worker: Option<(Worker<'a>, usize)>,
}

impl<'a> Screener<'a> {
    /// The record of the target that `seat` makes a seat for. It fails only when interrupted.
    pub fn screen(&mut self, seat: &dyn Fn() -> Seat<'a>) -> Result<Record> {
        let (worker, uses) = self.worker.take().filter(|(_, uses)| *uses < MOST_USES).unzip();
        let mut own = seat();
        own.reuse(worker);
        match glance(&mut own) {
            Ok(worker) => self.worker = Some((worker, uses.unwrap_or(0) + 1)),
            Err(Failure::Error(error)) if error.kind() == ErrorKind::Interrupted => {
                return Err(error);
            }
            Err(Failure::Error(error))
                if matches!(error.kind(), ErrorKind::Compile | ErrorKind::Timeout) =>
            {
                own.record.failure = Some(error.into());
            }
            // An earlier target may have damaged the worker, so only a fresh one's failure counts.
            Err(_) if uses.is_some() => {
                drop(own);
                return self.screen(seat);
            }
            Err(failure) => own.record.failure = Some(failure),
        }
        Ok(own.into_record())
    }
}

/// The worker is not pinned, since it could not be freed again for a threaded target.
fn glance<'a>(seat: &mut Seat<'a>) -> Step<Worker<'a>> {
    seat.start(None, false)?;
    seat.calibrate()?;
    let goal = Goal::Watch { least_ns: 2e6, least_slices: 2 };
    while seat.warm(&goal)? {}
    seat.pace.fix();
    seat.samples = Generation { batch: seat.pace.batch, ..std::mem::take(&mut seat.samples) };
    for _ in 0..((BUDGET_NS / seat.pace.timed_slice_ns().1) as usize).clamp(1, SLICES) {
        seat.time(seat.pace.timed_slice(false))?;
    }
    seat.conclude()
}
