//! A quick, verified look at one configuration after another, in a worker that is used again.

use kernmark_core::{ErrorKind, Result};

use crate::record::{Attempt, Record};
use crate::targets::Target;
use crate::time::{Conditions, TargetState};
use crate::verify::{Effort, Verifier};
use crate::warmup::Goal;
use crate::worker::Worker;

/// Loaded code stays in a worker, so it is replaced after so many targets.
const MOST_USES: usize = 100;

const SLICES: usize = 4;

/// A slow configuration gets fewer slices than that.
const BUDGET_NS: f64 = 30e6;

pub struct Screener<'a> {
    conditions: Conditions<'a>,
    verifier: &'a Verifier,
    worker: Option<Worker<'a>>,
}

impl<'a> Screener<'a> {
    pub fn new(conditions: Conditions<'a>, verifier: &'a Verifier) -> Self {
        Self { conditions, verifier, worker: None }
    }

    /// It fails only when interrupted.
    pub fn record_of(&mut self, target: &'a Target) -> Result<Record> {
        let mut state = TargetState::new(self.conditions, target, self.verifier, Record::default());
        match self.time_briefly(&mut state) {
            Ok(worker) => {
                self.worker = Some(worker).filter(|worker| worker.targets_served() < MOST_USES)
            }
            Err(failure) => {
                let is_timeout = failure.is(ErrorKind::Timeout);
                state.fail(failure.unless_interrupted()?);
                // An earlier target may have damaged the worker, so only a fresh one's failure counts.
                if state.is_blame_unsure && !is_timeout {
                    return self.record_of(target);
                }
            }
        }
        Ok(state.into_record())
    }

    /// The worker is not pinned, since it could not be freed again for a threaded target.
    fn time_briefly(&mut self, state: &mut TargetState<'a>) -> Attempt<Worker<'a>> {
        let worker = self.worker.take().map_or_else(|| Worker::start(self.conditions.host), Ok)?;
        state.start(worker, None)?;
        state.calibrate()?;
        state.warm_fully(&Goal::Watch { least_ns: 2e6, least_slices: 2 })?;
        state.warming.pace.fix();
        let pace = state.warming.pace;
        let affordable = (BUDGET_NS / pace.timed_slice_ns()) as usize;
        for _ in 0..affordable.clamp(1, SLICES) {
            state.time(pace.timed_slice(false), Default::default())?;
        }
        state.verify_after(Effort::Ends)?;
        state.take_worker()
    }
}
