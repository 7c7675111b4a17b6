//! A candidate's trials that reach what the usual inputs never do. A user's variant may count on what these vary.

use kernmark_core::script::Guards;
use kernmark_core::{Buffer, BufferId, ElementType, Result};
use kernmark_results::stats;

use super::{Finder, Room, is_named_a_mask};
use crate::buffers::Change;
use crate::verify::sample::{FloatInput, sample};
use crate::worker::{Changes, Writes};

/// For a product, inputs are brought so near to one.
const NEAR_ONE: f64 = 1.0 / 4096.0;

/// The elements that are left as they are in each row of whole numbers, on average.
const LEFT_IN_A_ROW: f64 = 2.0;

/// Inputs are scaled until the largest is so many times past a bound. The usual trial of size does that
/// for a bound that is no further off than the second number.
const PAST_A_BOUND: f64 = 4.0;
const NEAR_BOUND: f64 = 4.0;

/// How many elements of an input are made NaN or infinite.
const NOT_FINITE: usize = 16;

/// Past so many constant inputs, several share a trial.
const MOST_CONSTANT_TRIALS: usize = 6;

/// Where a constant input is changed in only a few elements: how many, and by what factor if it holds floats.
const FEW_ELEMENTS: usize = 8;
const FEW_FACTOR: f64 = 8.0;

/// A smaller constant input has no trial of that kind. The usual one leaves little of it as it was.
const LARGE_CONSTANT: usize = 256;

/// An additive mask hides an element with a number below this.
const MASKED: f64 = -1e3;

impl Finder<'_, '_> {
    /// In random masks, graphs and tokens every part is like the whole, and no run is long.
    pub(super) fn mostly_one_value(&mut self, writes: &Writes) -> Result<()> {
        let (buffers, inputs) = (&self.verifier.case.buffers, &self.verifier.inputs);
        let mut changes = Changes::new();
        for (id, contents) in writes.iter().filter(|(id, _)| inputs.varies(*id)) {
            let values = sample(contents, &buffers[*id], &self.host.shared)?;
            let values: Vec<_> = values.into_iter().map(|(_, value)| value).collect();
            let width = buffers[*id].shape.last().copied().unwrap_or(1);
            if !values.iter().all(|value| value.fract() == 0.0) || has_an_order(&values, width) {
                continue;
            }
            let rest = values.iter().copied().fold(f64::MAX, f64::min);
            let others = values.iter().filter(|value| **value != rest).count();
            let one_in = ((others * width) as f64 / values.len() as f64 / LEFT_IN_A_ROW) as u64;
            let seed = self.seed("thin", *id);
            changes.extend((one_in > 1).then_some((*id, Change::Thin { seed, one_in, rest })));
        }
        if !changes.is_empty() {
            let names = self.names(changes.iter().map(|own| own.0));
            self.try_outside(format!("with nearly all of {names} one value"), changes)?;
        }
        Ok(())
    }

    /// A number with a meaning of its own, as a padding token has, may never be drawn.
    pub(super) fn sentinel(&mut self) -> Result<()> {
        let sentinel = self.verifier.case.policy.guards.sentinel;
        if let Some((id, rest)) = sentinel.filter(|(id, _)| self.verifier.inputs.varies(*id)) {
            let when = format!("with {rest} in half of {}", self.names([id]));
            let change = Change::Thin { seed: self.seed("sentinel", id), one_in: 2, rest };
            self.try_outside(when, vec![(id, change)])?;
        }
        Ok(())
    }

    /// Inputs that reach the reference's guards, which could else be left out.
    pub(super) fn past_guards(&mut self, inputs: &[FloatInput], signs: &Changes) -> Result<()> {
        let Guards { farthest_bound, looks_for_nan, has_a_product, .. } =
            self.verifier.case.policy.guards;
        if inputs.is_empty() {
            return Ok(());
        }
        let to_all = |change: Change| Changes::from_iter(inputs.iter().map(|own| (own.id, change)));
        if farthest_bound > NEAR_BOUND {
            let factor = (PAST_A_BOUND * farthest_bound).log2().ceil().exp2();
            let when =
                format!("on inputs {factor} times as large, past a bound of the reference's");
            let changes = [to_all(Change::Scale(factor)), signs.clone()].concat();
            self.try_one(self.outside(when, changes), Room::of_larger_inputs(factor))?;
        }
        if has_a_product {
            let changes = [to_all(Change::Scale(-NEAR_ONE)), to_all(Change::Add(1.0))].concat();
            self.try_outside("on inputs near one".into(), changes)?;
        }
        if !looks_for_nan {
            return Ok(());
        }
        self.try_one(
            self.outside("on inputs of all zeros".into(), to_all(Change::Scale(0.0))),
            Room::MAY_SHRINK,
        )?;
        for (factor, name) in [(f64::NAN, "NaN"), (f64::INFINITY, "infinite")] {
            let change = |own: &FloatInput| {
                let one_in = (own.count / NOT_FINITE).max(2) as u64;
                (own.id, Change::ScaleSome { factor, seed: self.seed(name, own.id), one_in })
            };
            let changes: Changes = inputs.iter().map(change).collect();
            let when = format!("with a few {name} elements");
            // The reference may guard only its first input.
            if !self.try_outside(when.clone(), changes.clone())? && changes.len() > 1 {
                self.try_outside(when, changes[..1].to_vec())?;
            }
        }
        Ok(())
    }

    /// An input that is the same under every seed could be ignored: a mask, a table, lengths or a number.
    /// `tried` have had their trial.
    pub(super) fn other_constants(&mut self, writes: &Writes, tried: &[BufferId]) -> Result<()> {
        let mut all = self.constants(writes)?;
        all.retain(|(id, _)| !tried.contains(id));
        for some in all.chunks(all.len().div_ceil(MOST_CONSTANT_TRIALS).max(1)) {
            let when = format!("with other values in {}", self.names(some.iter().map(|own| own.0)));
            for choice in 0..some.iter().map(|(_, own)| own.len()).max().unwrap_or(0) {
                let changes = some.iter().map(|(id, own)| (*id, own[choice % own.len()]));
                if self.try_outside(when.clone(), changes.collect())? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Code may keep what it has worked out from a constant input, but must see any change to that input.
    /// This trial must follow a call on the usual inputs, since code may keep only the last.
    pub(super) fn constants_nearly_as_usual(&mut self, writes: &Writes) -> Result<()> {
        let mut changes = Changes::new();
        for (id, choices) in self.constants(writes)? {
            let count: usize = self.verifier.case.buffers[id].shape.iter().product();
            let one_in = (count / FEW_ELEMENTS) as u64;
            let change = match choices[0] {
                _ if count < LARGE_CONSTANT => continue,
                Change::Shift { seed } => Change::ScaleSome { factor: FEW_FACTOR, seed, one_in },
                Change::Toggle { seed, .. } => Change::Toggle { seed, one_in },
                Change::Swap { seed, .. } => Change::Swap { seed, one_in: one_in / 2 },
                _ => continue,
            };
            changes.push((id, change));
        }
        if !changes.is_empty() {
            let names = self.names(changes.iter().map(|own| own.0));
            self.try_outside(format!("with other values in a few elements of {names}"), changes)?;
        }
        Ok(())
    }

    /// The inputs that are the same under every seed, each with [`changes_for`] it.
    fn constants(&self, writes: &Writes) -> Result<Vec<(BufferId, Vec<Change>)>> {
        let (buffers, inputs) = (&self.verifier.case.buffers, &self.verifier.inputs);
        let mut all = Vec::new();
        for (id, contents) in writes {
            if buffers[*id].is_input() && !inputs.varies(*id) && buffers[*id].byte_len() > 0 {
                let values = sample(contents, &buffers[*id], &self.host.shared)?;
                let values: Vec<_> = values.into_iter().map(|(_, value)| value).collect();
                all.push((*id, changes_for(&buffers[*id], &values, self.seed("constant", *id))));
            }
        }
        Ok(all)
    }
}

/// Whether the first row is sorted or repeats no number, as offsets and permutations are. Code may count on that.
fn has_an_order(values: &[f64], width: usize) -> bool {
    let row = &values[..width.min(values.len())];
    let is_a_mask = values.iter().all(|value| *value == 0.0 || *value == 1.0);
    let repeats = stats::sorted(row.iter().copied()).windows(2).any(|pair| pair[0] == pair[1]);
    !is_a_mask && (row.is_sorted() || !repeats)
}

/// Changes that leave an input a thing of its kind. The first that the reference survives is taken.
fn changes_for(buffer: &Buffer, values: &[f64], seed: u64) -> Vec<Change> {
    let is_float = buffer.element.is_float();
    if let [value] = *values {
        let steps: &[f64] = match buffer.element {
            _ if value == 0.0 => &[1.0],
            ElementType::Bool => &[-1.0],
            _ => &[-1.0, 1.0],
        };
        let shift = is_float.then_some(Change::Shift { seed });
        return shift.into_iter().chain(steps.iter().copied().map(Change::Add)).collect();
    }
    let is_of_a_mask = |value: &f64| *value == 0.0 || *value == 1.0 || *value < MASKED;
    if is_named_a_mask(buffer) || values.iter().all(is_of_a_mask) {
        return vec![Change::Toggle { seed, one_in: 4 }];
    }
    if is_float {
        return vec![Change::Shift { seed }];
    }
    let gaps = || values.windows(2).map(|pair| pair[1] - pair[0]);
    let (least_gap, last) = (gaps().fold(f64::MAX, f64::min), values[values.len() - 1]);
    vec![if gaps().all(|gap| gap == 0.0) {
        // Lengths.
        Change::Lower { seed, most: (last / 2.0) as u64, below: f64::MAX }
    } else if least_gap >= 2.0 {
        // Offsets, which keep their order and their ends.
        Change::Lower { seed, most: (least_gap / 2.0) as u64, below: last }
    } else {
        Change::Swap { seed, one_in: 2 }
    }]
}
