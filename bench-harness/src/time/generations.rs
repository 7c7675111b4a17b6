//! Starts and ends the processes of a group's generations.

use kernmark_core::Result;
use kernmark_results::Isolation;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::looks::Questions;
use super::state::{TargetState, for_each};
use crate::machine;
use crate::record::Attempt;
use crate::targets::Target;
use crate::turn::DeviceTurn;
use crate::worker::{Host, Sharing, Worker};

/// How one group's generations are run.
pub struct Generations<'a, 'r> {
    pub host: &'a Host,
    /// For the order of the slices. Its stream is fixed for a seed.
    pub random: &'r mut Xoshiro256PlusPlus,
    /// Whether the targets fit in memory at once. If not, they take turns.
    pub fit_together: bool,
    /// Whether the targets of one card share a worker, since opening a card is slow.
    pub shares_workers: bool,
    /// The worker that gave the right answers, with its target. The first generation takes it.
    pub reference_worker: Option<(Target, Worker<'a>)>,
    pub questions: Questions,
    /// The number of the group's first generation.
    pub first_number: usize,
    /// Told the share of the group that is done.
    pub set_done: &'r dyn Fn(f64),
}

impl<'a> Generations<'a, '_> {
    /// Starts a fresh process for each target, verifies it, lets `work` time it, and verifies again.
    pub(super) fn run_one(
        &mut self,
        states: &mut [TargetState<'a>],
        core: Option<usize>,
        mut work: impl FnMut(&mut Self, &mut [TargetState<'a>]) -> Result<()>,
    ) -> Result<()> {
        // Whatever comes of being started first, such as better pages, falls to each alike.
        states.shuffle(self.random);
        let at_once = if self.fit_together { states.len().max(1) } else { 1 };
        for together in states.chunks_mut(at_once) {
            self.start(together, core)?;
            work(self, together)?;
            for_each(together, |state| state.finish(self.fit_together))?;
        }
        Ok(())
    }

    /// As [`Self::run_one`], where `work` needs the devices to itself.
    pub(super) fn time_one(
        &mut self,
        states: &mut [TargetState<'a>],
        core: Option<usize>,
        mut work: impl FnMut(&mut Self, &mut [TargetState<'a>]) -> Result<()>,
    ) -> Result<()> {
        self.run_one(states, core, |group, together| {
            let device = together.iter().find_map(|state| state.target.device());
            let turn = device
                .filter(|_| group.host.sharing != Sharing::Alone)
                .map(|own| DeviceTurn::take(own, &group.host.stop));
            let _turn = turn.transpose()?;
            work(group, together)
        })
    }

    fn start(&mut self, states: &mut [TargetState<'a>], core: Option<usize>) -> Result<()> {
        let is_interleaved = states.len() > 1;
        let mut unused = self.reference_worker.take().filter(|_| self.shares_workers);
        let mut cards: Vec<(&Target, Worker<'a>)> = Vec::new();
        for_each(states, |state| {
            state.is_interleaved = is_interleaved;
            let target = state.target;
            if !self.shares_workers || !target.can_share_a_worker(self.host) {
                return state.start(Worker::kept_or_fresh(self.host, &target.key())?, core);
            }
            if let Some((_, shared)) = cards.iter().find(|(other, _)| other.is_on_device_of(target))
            {
                return state.start(shared.beside(), core);
            }
            let worker = match unused.take_if(|(reference, _)| reference.is_on_device_of(target)) {
                Some((_, worker)) => worker,
                None => Worker::start(self.host)?,
            };
            cards.push((target, worker.beside()));
            state.start(worker, core)
        })
    }

    /// The core for single-threaded workers. The caller's own thread is never pinned.
    pub fn core(&self) -> Option<usize> {
        (self.host.isolation == Isolation::Workers).then(machine::current_core)
    }

    /// Gives each target that wants one a slice, in a new random order each round, until none does.
    /// `turn` says whether it took one.
    pub(super) fn rounds(
        &mut self,
        states: &mut [TargetState<'a>],
        mut turn: impl FnMut(&mut TargetState<'a>) -> Attempt<bool>,
    ) -> Result<()> {
        loop {
            let mut any_took_one = false;
            states.shuffle(self.random);
            for_each(states, |state| {
                any_took_one |= turn(state)?;
                Ok(())
            })?;
            if !any_took_one {
                return Ok(());
            }
        }
    }
}
