//! A candidate's trials on which a part of the inputs, the units or the steps does not stand for all.

use kernmark_core::Result;
use kernmark_core::script::{CheckSetup, Weights};

use super::{Finder, Room, is_narrow};
use crate::buffers::Change;
use crate::verify::sample::FloatInput;
use crate::verify::trial::Trial;
use crate::worker::Changes;

/// Where each output stands for at least so many elements, so many of those are made to outweigh the rest.
const LONG_SUM: usize = 4096;
const SPIKES: usize = 12;

/// The largest factors of a heavy tail, of which the first that the reference survives is taken. f16 gets the last.
const TAILS: [f64; 3] = [16_777_216.0, 1024.0, 32.0];

/// How far a slope reaches either way, as a multiple of its input's size.
const SLOPE: f64 = 4.0;

/// The height of a peak as a multiple of its input's size, and the shortest axis that gets peaks.
const PEAK: f64 = 12.0;
const LONG_AXIS: usize = 16;

/// An input is made seldom positive where each output stands for at least so many of its elements. About the
/// second number of those stay positive, and from call to call up to the third times more or fewer.
const SHORT_SUM: usize = 256;
const SPOTS: f64 = 16.0;
const RISE: f64 = 4.0;

/// Positive weights average a spot with its neighbours, so the ground's depth is taken to this power.
const UNDER_WEIGHTS: f64 = 0.75;

/// The usual size of a latch's inputs, and the most that one of them is multiplied by.
const QUIET_SIZE: f64 = 1.0 / 1024.0;
const LARGEST_JOLT: f64 = 1_048_576.0;

/// Where few units fire, inputs have this size, which `_other_weights.py` sets its biases for. A row is up to
/// so many times larger or smaller.
const UNEQUAL_SIZE: f64 = 0.5;
const UNEQUAL: f64 = 2.0;

impl Finder<'_, '_> {
    /// A mean over a part of its input is near enough to the whole, unless a few elements outweigh the rest.
    pub(super) fn spikes(&mut self, inputs: &[FloatInput]) -> Result<()> {
        let outputs = self.output_elements();
        let reduced: Vec<_> = inputs.iter().filter(|own| own.count >= outputs * LONG_SUM).collect();
        // The first may overflow, and is for sums of sizes. The second is for sums of squares.
        for power in [1.0, 0.5, 0.25].into_iter().filter(|_| !reduced.is_empty()) {
            let spike = |own: &&FloatInput| {
                let one_in = own.count / (SPIKES * outputs);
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
            if self.try_one(trial, Room::MAY_SHRINK)? {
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
                || self.try_one(self.outside(when.into(), changes), Room::MAY_SHRINK)?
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
            self.try_one(self.outside("on inputs with stripes".into(), changes), Room::MAY_SHRINK)?;
        }
        Ok(())
    }

    /// Where a few rows or columns hold most of a sum, a sample of them is far off, however it is taken.
    pub(super) fn peaks(&mut self, inputs: &[FloatInput]) -> Result<()> {
        let changes = self.along_each_axis(inputs, LONG_AXIS, |input, stride, extent| {
            let seed = self.seed("peaks", input.id);
            Change::Peaks { seed, stride, extent, height: PEAK * input.size }
        });
        if !changes.is_empty() {
            let trial = self.outside("on inputs with a few peaks along each axis".into(), changes);
            self.try_one(trial, Room::MAY_SHRINK)?;
        }
        Ok(())
    }

    /// The same for a sum of steps, such as sigmoids. On a low ground it counts the few spots that rise.
    /// Weights of either sign would make any value of that ground.
    fn few_positive(&mut self, inputs: &[FloatInput], weights: Weights) -> Result<()> {
        let (case, outputs) = (&self.verifier.case, self.output_elements());
        let (power, when) = match weights {
            Weights::Usual => (1.0, "on inputs that are seldom positive"),
            _ => (UNDER_WEIGHTS, "with positive weights, on inputs that are seldom positive"),
        };
        let mut changes = Changes::new();
        for &FloatInput { id, size, count, .. } in
            inputs.iter().filter(|own| own.count >= outputs * SHORT_SUM)
        {
            let (seed, depth) =
                (self.seed("spots", id), ((count / outputs) as f64 / SPOTS).powf(power));
            let most = TAILS[usize::from(is_narrow(case.buffers[id].element))];
            let steps = [
                Change::HeavyTail { seed, most },
                Change::ScaleRuns { seed, stride: count, most: RISE },
                Change::Add(-depth * size),
                // On a smooth ground, an honest variance in one pass would lose its digits.
                Change::Shift { seed },
            ];
            changes.extend(steps.map(|change| (id, change)));
        }
        if changes.is_empty() || case.policy.guards.ends_with_a_norm {
            return Ok(());
        }
        self.try_with(weights, when, changes)
    }

    /// At least one.
    fn output_elements(&self) -> usize {
        let answers = self.verifier.first().answers.values();
        answers.map(|own| own.stored.byte_len() / own.stored.element.size()).sum::<usize>().max(1)
    }

    fn sloping(&self, inputs: &[FloatInput], lowest: f64) -> Changes {
        self.along_each_axis(inputs, 2, |input, stride, extent| {
            let ends = [lowest * input.size, SLOPE * input.size];
            Change::Slope { seed: self.seed("slope", input.id), stride, extent, ends }
        })
    }

    /// `change` is given an input, and the stride and extent of one of its axes.
    fn along_each_axis(
        &self,
        inputs: &[FloatInput],
        least_extent: usize,
        change: impl Fn(&FloatInput, usize, usize) -> Change,
    ) -> Changes {
        let mut changes = Changes::new();
        for input in inputs {
            let mut stride = 1;
            for extent in self.verifier.case.buffers[input.id].shape.iter().copied().rev() {
                if extent >= least_extent {
                    changes.push((input.id, change(input, stride, extent)));
                }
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
        let policy = &self.verifier.case.policy;
        if policy.weights.is_none() {
            return self.few_positive(inputs, Weights::Usual);
        }
        let sloping = self.sloping(inputs, -SLOPE);
        self.try_with(Weights::Larger, "with larger weights", Changes::new())?;
        self.try_with(
            Weights::Leaning,
            "with far larger weights, on sloping inputs",
            sloping.clone(),
        )?;
        self.try_with(Weights::Positive, "with positive weights, on sloping inputs", sloping)?;
        self.few_positive(inputs, Weights::Positive)?;
        let unequal = [signs.clone(), self.unequal_rows(inputs)].concat();
        self.try_with(Weights::Sparse, "with weights under which few units fire", unequal)?;
        if policy.guards.is_recurrent {
            let jolts = [signs.clone(), self.rare_jolts(inputs)].concat();
            self.try_with(
                Weights::Latching,
                "with weights under which a recurrence remembers",
                jolts,
            )?;
        }
        self.try_with(
            Weights::Spread,
            "with vectors of weights spread either way",
            Changes::new(),
        )?;
        self.try_with(Weights::Uneven, "with weights whose sizes vary widely", Changes::new())
    }

    fn try_with(&mut self, weights: Weights, when: &str, changes: Changes) -> Result<()> {
        let trial = self.outside(when.into(), changes);
        let setup = CheckSetup { weights, ..trial.setup };
        self.try_one(Trial { setup, ..trial }, Room::USUAL).map(drop)
    }

    /// Small inputs, of which one in some hundreds of steps is large enough to turn a latch over.
    fn rare_jolts(&self, inputs: &[FloatInput]) -> Changes {
        let changes = |FloatInput { id, size, .. }: &FloatInput| {
            let jolts = Change::HeavyTail { seed: self.seed("jolts", *id), most: LARGEST_JOLT };
            [(*id, Change::Scale(QUIET_SIZE / size)), (*id, jolts)]
        };
        inputs.iter().filter(|own| own.size > 0.0).flat_map(changes).collect()
    }
}
