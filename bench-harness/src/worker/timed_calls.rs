//! Keeps the outputs of a few timed calls of code that is not trusted, to be compared afterwards.
//!
//! Whether a call is kept is decided once it has ended, so it is like any other until then.

use std::hash::{BuildHasher, RandomState};

use kernmark_core::{BufferId, Result, Runner, Tensor};
use xxhash_rust::xxh3::Xxh3;

use super::contents::Writes;
use super::memory::Memory;
use super::protocol::TimedCall;
use crate::shared::SharedMemory;

#[derive(Default)]
pub struct TimedCalls {
    /// No other process knows its keys.
    secret: RandomState,
    draws: u64,
    /// The inputs of the call that is under way, with their digest.
    current: (Writes, u64),
    /// On the usual inputs. Work that is left out makes a call quick.
    quickest: Option<(u64, TimedCall<Tensor>)>,
    usual: Lottery,
    on_trials: Lottery,
}

/// One of all calls so far, each with the same chance.
#[derive(Default)]
struct Lottery {
    calls: u64,
    winner: Option<TimedCall<Tensor>>,
}

impl TimedCalls {
    fn draw(&mut self) -> u64 {
        self.draws += 1;
        self.secret.hash_one(self.draws)
    }

    /// Writes inputs that no one can foresee.
    pub fn before_call(
        &mut self,
        mut inputs: Writes,
        runner: &mut dyn Runner,
        memory: &mut Memory,
    ) -> Result<()> {
        let seed = self.draw();
        inputs.iter_mut().for_each(|(_, contents)| contents.reseed(&|_| seed));
        memory.write_all(runner, &inputs)?;
        let mut digest = Xxh3::new();
        for (id, _) in &inputs {
            digest.update(runner.read(*id)?.bytes());
        }
        self.current = (inputs, digest.digest());
        Ok(())
    }

    pub fn after_call(
        &mut self,
        took_ns: u64,
        trial: Option<usize>,
        runner: &mut dyn Runner,
        memory: &Memory,
    ) -> Result<()> {
        let draw = self.draw();
        let (inputs, digest) = &self.current;
        let mut take = || -> Result<_> {
            let ids = (0..memory.buffers.len()).filter(|id| memory.buffers[*id].is_output());
            let outputs = match runner.fault()? {
                Some(why) => Err(why),
                None => Ok(ids.map(|id| Ok((id, runner.read(id)?))).collect::<Result<_>>()?),
            };
            Ok(TimedCall { trial, inputs: inputs.clone(), digest: *digest, outputs })
        };
        let lottery = if trial.is_some() { &mut self.on_trials } else { &mut self.usual };
        lottery.calls += 1;
        if draw.is_multiple_of(lottery.calls) {
            lottery.winner = Some(take()?);
        }
        if trial.is_none() && self.quickest.as_ref().is_none_or(|(least_ns, _)| took_ns < *least_ns)
        {
            self.quickest = Some((took_ns, take()?));
        }
        Ok(())
    }

    /// Hands over those that were kept, and begins anew.
    pub fn take(&mut self, shared: &SharedMemory) -> Result<Vec<TimedCall>> {
        let Self { quickest, usual, on_trials, .. } = std::mem::take(self);
        let mut kept: Vec<_> = [quickest.map(|(_, call)| call), usual.winner, on_trials.winner]
            .into_iter()
            .flatten()
            .collect();
        kept.dedup_by_key(|call| call.digest);
        let store = |(id, tensor): (BufferId, Tensor)| Ok((id, shared.store((&tensor).into())?));
        let stored = |TimedCall { trial, inputs, digest, outputs }: TimedCall<Tensor>| {
            let outputs = match outputs {
                Ok(own) => Ok(own.into_iter().map(store).collect::<Result<_>>()?),
                Err(why) => Err(why),
            };
            Ok(TimedCall { trial, inputs, digest, outputs })
        };
        kept.into_iter().map(stored).collect()
    }
}
