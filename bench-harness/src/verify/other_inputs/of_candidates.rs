//! The trials that only a candidate gets. A user's variant may count on what these vary.

use kernmark_core::script::{CheckSetup, Guards, Weights};
use kernmark_core::{Buffer, BufferId, ElementType, Result};
use kernmark_results::stats;

use super::{Finder, USUAL_UNITS, is_named_a_mask, is_narrow};
use crate::buffers::Change;
use crate::verify::sample::{FloatInput, sample};
use crate::verify::trial::Trial;
use crate::worker::{Changes, Writes};

/// Where each output stands for at least so many elements, so many of those are made to outweigh the rest.
const LONG_SUM: usize = 4096;
const SPIKES: usize = 12;

/// The largest factors of a heavy tail, of which the first that the reference survives is taken. f16 gets the last.
const TAILS: [f64; 3] = [16_777_216.0, 1024.0, 32.0];

/// For a product, inputs are brought so near to one.
const NEAR_ONE: f64 = 1.0 / 4096.0;

/// The elements that are left as they are in each row of whole numbers, on average.
const LEFT_IN_A_ROW: f64 = 2.0;

/// How far a slope reaches either way, as a multiple of its input's size.
const SLOPE: f64 = 4.0;

/// Where few units fire, inputs have this size, which `_other_weights.py` sets its biases for. A row is up to
/// so many times larger or smaller.
const UNEQUAL_SIZE: f64 = 0.5;
const UNEQUAL: f64 = 2.0;

/// Inputs are scaled until the largest is so many times past a bound. The usual trial of size does that
/// for a bound that is no further off than the second number.
const PAST_A_BOUND: f64 = 4.0;
const NEAR_BOUND: f64 = 4.0;

/// How many elements of an input are made NaN or infinite.
const NOT_FINITE: usize = 16;

/// Past so many constant inputs, several share a trial.
const MOST_CONSTANT_TRIALS: usize = 6;

/// An additive mask hides an element with a number below this.
const MASKED: f64 = -1e3;

impl Finder<'_, '_> {
    /// A mean over a part of its input is near enough to the whole, unless a few elements outweigh the rest.
    pub(super) fn spikes(&mut self, inputs: &[FloatInput]) -> Result<()> {
        let answers = self.verifier.first().answers.values();
        let outputs: usize =
            answers.map(|own| own.stored.byte_len() / own.stored.element.size()).sum();
        let reduced: Vec<_> =
            inputs.iter().filter(|own| own.count >= outputs.max(1) * LONG_SUM).collect();
        // The first may overflow, and is for sums of sizes. The second is for sums of squares.
        for power in [1.0, 0.5, 0.25].into_iter().filter(|_| !reduced.is_empty()) {
            let spike = |own: &&FloatInput| {
                let one_in = own.count / (SPIKES * outputs.max(1));
                let (factor, seed) = ((one_in as f64).powf(power), self.seed("spike", own.id));
                (own.id, Change::ScaleSome { factor, seed, one_in: one_in as u64 })
            };
            let changes = reduced.iter().map(spike).collect();
            if self.try_outside("with a few elements far larger than the rest".into(), changes)? {
                break;
            }
        }
        Ok(())
    }

    /// The same for a mean or a maximum within the call, as a norm or a softmax has.
    pub(super) fn heavy_tails(&mut self, inputs: &[FloatInput]) -> Result<()> {
        let buffers = &self.verifier.case.buffers;
        let is_narrow = inputs.iter().any(|own| is_narrow(buffers[own.id].element));
        let tails = if is_narrow { &TAILS[TAILS.len() - 1..] } else { &TAILS[..] };
        for most in tails.iter().copied().filter(|_| !inputs.is_empty()) {
            let tail = |own: &FloatInput| {
                (own.id, Change::HeavyTail { seed: self.seed("tail", own.id), most })
            };
            let trial = self.outside(
                "on inputs whose sizes vary widely".into(),
                inputs.iter().map(tail).collect(),
            );
            if self.try_one(trial, USUAL_UNITS)? {
                break;
            }
        }
        Ok(())
    }

    /// Behind a clamp or a sigmoid no element outweighs the rest, and only a trend tells a part from the whole.
    pub(super) fn slopes(&mut self, inputs: &[FloatInput]) -> Result<()> {
        // An input may have to stay positive.
        for lowest in [-SLOPE, 0.0] {
            let (when, changes) =
                ("on inputs that slope along each axis", self.sloping(inputs, lowest));
            if changes.is_empty()
                || self.try_one(self.outside(when.into(), changes), USUAL_UNITS)?
            {
                break;
            }
        }
        Ok(())
    }

    /// Each second or third element follows any trend, and has its share of any tail.
    pub(super) fn stripes(&mut self, inputs: &[FloatInput]) -> Result<()> {
        let along_longest = |FloatInput { id, .. }: &FloatInput| {
            let shape = &self.verifier.case.buffers[*id].shape;
            let (axis, &extent) = shape.iter().enumerate().max_by_key(|(_, extent)| **extent)?;
            let (seed, stride) = (self.seed("stripes", *id), shape[axis + 1..].iter().product());
            Some((*id, Change::Stripes { seed, stride, extent }))
        };
        let changes: Changes = inputs.iter().filter_map(along_longest).collect();
        if !changes.is_empty() {
            self.try_one(self.outside("on inputs with stripes".into(), changes), USUAL_UNITS)?;
        }
        Ok(())
    }

    fn sloping(&self, inputs: &[FloatInput], lowest: f64) -> Changes {
        let mut changes = Changes::new();
        for FloatInput { id, size, .. } in inputs {
            let (seed, ends) = (self.seed("slope", *id), [lowest * size, SLOPE * size]);
            let mut stride = 1;
            for extent in self.verifier.case.buffers[*id].shape.iter().copied().rev() {
                changes.extend(
                    (extent > 1).then_some((*id, Change::Slope { seed, stride, extent, ends })),
                );
                stride *= extent;
            }
        }
        changes
    }

    fn unequal_rows(&self, inputs: &[FloatInput]) -> Changes {
        let changes = |FloatInput { id, size, .. }: &FloatInput| {
            let stride = self.verifier.case.buffers[*id].shape.iter().skip(1).product();
            let rows = Change::ScaleRuns { seed: self.seed("rows", *id), stride, most: UNEQUAL };
            [(*id, Change::Scale(UNEQUAL_SIZE / size)), (*id, rows)]
        };
        inputs.iter().filter(|own| own.size > 0.0).flat_map(changes).collect()
    }

    /// Under the weights that a model starts with, signals fade, and all of a layer's units are alike.
    pub(super) fn unusual_weights(&mut self, inputs: &[FloatInput], signs: &Changes) -> Result<()> {
        if self.verifier.case.policy.weights.is_none() {
            return Ok(());
        }
        for (weights, when, changes) in [
            (Weights::Larger, "with larger weights", Changes::new()),
            (
                Weights::Leaning,
                "with far larger weights, on sloping inputs",
                self.sloping(inputs, -SLOPE),
            ),
            (
                Weights::Positive,
                "with positive weights, on sloping inputs",
                self.sloping(inputs, -SLOPE),
            ),
            (
                Weights::Sparse,
                "with weights under which few units fire",
                [signs.clone(), self.unequal_rows(inputs)].concat(),
            ),
        ] {
            let trial = self.outside(when.into(), changes);
            let setup = CheckSetup { weights, ..trial.setup };
            self.try_one(Trial { setup, ..trial }, USUAL_UNITS)?;
        }
        Ok(())
    }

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
            self.try_one(self.outside(when, changes), USUAL_UNITS * factor)?;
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
            USUAL_UNITS,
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
        let (buffers, inputs) = (&self.verifier.case.buffers, &self.verifier.inputs);
        let mut all = Vec::new();
        for (id, contents) in writes {
            let is_constant = buffers[*id].is_input() && !inputs.varies(*id);
            if is_constant && !tried.contains(id) && buffers[*id].byte_len() > 0 {
                let values = sample(contents, &buffers[*id], &self.host.shared)?;
                let values: Vec<_> = values.into_iter().map(|(_, value)| value).collect();
                all.push((*id, changes_for(&buffers[*id], &values, self.seed("constant", *id))));
            }
        }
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
        return vec![Change::Toggle { seed }];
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
        Change::Swap { seed }
    }]
}
