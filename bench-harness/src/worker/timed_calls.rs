//! Keeps the outputs of a few timed calls of code that is not trusted, to be compared afterwards.
//!
//! Whether a call is kept is decided once it has ended, so it is like any other until then.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use kernmark_core::script::CheckSetup;
use kernmark_core::{BufferId, Result, Role, Runner, Tensor};
use xxhash_rust::xxh3::Xxh3;

use super::contents::Writes;
use super::memory::Memory;
use super::protocol::TimedCall;
use super::slice::Slice;
use crate::shared::SharedMemory;

#[derive(Default)]
pub struct TimedCalls {
    /// No other process knows its keys.
    secret: RandomState,
    draws: u64,
    /// The inputs of the call that is under way, with the digests of all and of those that must stay.
    current: (Writes, [u64; 2]),
    /// That of its setup.
    call_seed: u32,
    /// On the usual inputs, and on each trial's. Work that is left out makes a call quick.
    quickest: BTreeMap<Option<usize>, (u64, TimedCall<Tensor>)>,
    /// Of the calls that count, and apart from those of the warm-up's: how many there were, and one
    /// of them, each with the same chance.
    drawn: BTreeMap<bool, (u64, Option<TimedCall<Tensor>>)>,
}

/// Of all inputs, and of those that a call must leave alone.
fn digests(inputs: &Writes, runner: &mut dyn Runner, memory: &Memory) -> Result<[u64; 2]> {
    let (mut all, mut constant) = (Xxh3::new(), Xxh3::new());
    for (id, _) in inputs {
        let tensor = runner.read(*id)?;
        all.update(tensor.bytes());
        if memory.buffers[*id].role == Role::In {
            constant.update(tensor.bytes());
        }
    }
    Ok([all.digest(), constant.digest()])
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
        setup: CheckSetup,
        runner: &mut dyn Runner,
        memory: &mut Memory,
    ) -> Result<()> {
        self.call_seed = self.draw() as u32;
        runner.before_check(CheckSetup { seed: Some(self.call_seed), ..setup })?;
        let seed = self.draw();
        inputs.iter_mut().for_each(|(_, contents)| contents.reseed(&|_| seed));
        memory.write_all(runner, &inputs)?;
        let digests = digests(&inputs, runner, memory)?;
        self.current = (inputs, digests);
        Ok(())
    }

    pub fn after_call(
        &mut self,
        took_ns: u64,
        slice: &Slice,
        runner: &mut dyn Runner,
        memory: &Memory,
    ) -> Result<()> {
        let (draw, trial, counts) = (self.draw(), slice.trial, slice.batch.counts);
        let (inputs, [digest, constant]) = &self.current;
        let mut take = || -> Result<_> {
            let ids = (0..memory.buffers.len()).filter(|id| memory.buffers[*id].is_output());
            let outputs = match runner.fault()? {
                Some(why) => Err(why),
                None if digests(inputs, runner, memory)?[1] != *constant => {
                    Err("it changed an input".into())
                }
                None => Ok(ids.map(|id| Ok((id, runner.read(id)?))).collect::<Result<_>>()?),
            };
            Ok(TimedCall {
                trial,
                seed: self.call_seed,
                inputs: inputs.clone(),
                digest: *digest,
                outputs,
            })
        };
        let (calls, drawn) = self.drawn.entry(counts).or_default();
        *calls += 1;
        if draw.is_multiple_of(*calls) {
            *drawn = Some(take()?);
        }
        if counts && self.quickest.get(&trial).is_none_or(|(least_ns, _)| took_ns < *least_ns) {
            self.quickest.insert(trial, (took_ns, take()?));
        }
        Ok(())
    }

    /// Hands over those that were kept, and begins anew.
    pub fn take(&mut self, shared: &SharedMemory) -> Result<Vec<TimedCall>> {
        let Self { quickest, drawn, .. } = std::mem::take(self);
        let mut kept: Vec<_> = quickest.into_values().map(|(_, call)| call).collect();
        let drawn = drawn.into_values().filter_map(|(_, call)| call);
        kept.extend(Vec::from_iter(
            drawn.filter(|call| kept.iter().all(|own| own.digest != call.digest)),
        ));
        let store = |(id, tensor): (BufferId, Tensor)| Ok((id, shared.store((&tensor).into())?));
        let stored = |TimedCall { trial, seed, inputs, digest, outputs }: TimedCall<Tensor>| {
            let outputs = match outputs {
                Ok(own) => Ok(own.into_iter().map(store).collect::<Result<_>>()?),
                Err(why) => Err(why),
            };
            Ok(TimedCall { trial, seed, inputs, digest, outputs })
        };
        kept.into_iter().map(stored).collect()
    }
}
