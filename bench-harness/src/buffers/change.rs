//! Changes to an input: for a trial on other values, or to see what rounding explains.

use kernmark_core::ElementType;
use kernmark_core::script::Nudge;
use serde::{Deserialize, Serialize};

use super::Elements;
use super::passes::{PART_BYTES, for_parts};

/// A factor below this, as a layer's scale often starts, hides its branch as a zero does.
const TINY: f64 = 0.02;

/// Each period, with the factors between its stripes and on them. The last puts the largest elements
/// into one lane of a vector or a warp, where a kernel may keep too few.
const STRIPES: [(usize, [f64; 2]); 5] =
    [(2, [0.5, 2.0]), (3, [0.5, 2.0]), (5, [0.5, 2.0]), (7, [0.5, 2.0]), (128, [0.5, 16.0])];

/// So few that no part of an axis has its share of them, and too many for a maximum to stand for all.
const PEAKS: usize = 3;
const WIDEST_PEAK: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Nudge(Nudge),
    Scale(f64),
    /// Scales about one element in so many.
    ScaleSome {
        factor: f64,
        seed: u64,
        one_in: u64,
    },
    /// Adds up to half of each element's size, or up to a half to a tiny one. No sign changes.
    Shift {
        seed: u64,
    },
    /// In about one element in so many, makes a zero a one and anything else a zero. It is for any type.
    Toggle {
        seed: u64,
        one_in: u64,
    },
    Add(f64),
    /// Scales each element by so much as one in that many reaches, up to `most`. So a few outweigh the
    /// rest in a part of any size.
    HeavyTail {
        seed: u64,
        most: f64,
    },
    /// Keeps about one element in so many, and makes the others `rest`.
    Thin {
        seed: u64,
        one_in: u64,
        rest: f64,
    },
    /// Adds a term that rises or falls along one axis, and is rough. It lies between `ends`. Zeros stay.
    Slope {
        seed: u64,
        stride: usize,
        extent: usize,
        ends: [f64; 2],
    },
    /// Scales each run of `stride` elements by a factor of its own, from `1 / most` to `most`.
    ScaleRuns {
        seed: u64,
        stride: usize,
        most: f64,
    },
    /// Makes places that are evenly spaced along one axis larger than the others, for each of [`STRIPES`].
    Stripes {
        seed: u64,
        stride: usize,
        extent: usize,
    },
    /// Adds to a few short runs of places along one axis. Zeros stay.
    Peaks {
        seed: u64,
        stride: usize,
        extent: usize,
        height: f64,
    },
    /// Takes up to `most` from each whole number that is over that and under `below`.
    Lower {
        seed: u64,
        most: u64,
        below: f64,
    },
    /// Has about one pair of neighbours in so many change places.
    Swap {
        seed: u64,
        one_in: u64,
    },
}

impl Change {
    /// Makes a random change another of its kind.
    pub fn reseed(&mut self, new: u64) {
        if let Self::Nudge(Nudge { seed, .. })
        | Self::ScaleSome { seed, .. }
        | Self::ScaleRuns { seed, .. }
        | Self::Stripes { seed, .. }
        | Self::Peaks { seed, .. }
        | Self::Shift { seed }
        | Self::Toggle { seed, .. }
        | Self::Lower { seed, .. }
        | Self::HeavyTail { seed, .. }
        | Self::Slope { seed, .. }
        | Self::Thin { seed, .. }
        | Self::Swap { seed, .. } = self
        {
            *seed = new;
        }
    }

    /// `bytes` are the elements from the index `first` on.
    pub fn apply(self, element: ElementType, first: usize, bytes: &mut [u8]) {
        let per_part = PART_BYTES / element.size();
        for_parts(bytes.chunks_mut(PART_BYTES), |number, part| {
            self.apply_to_part(element, first + number * per_part, part)
        });
    }

    fn apply_to_part(self, element: ElementType, first: usize, bytes: &mut [u8]) {
        match self {
            Self::Nudge(nudge) => nudge_part(nudge, element, first, bytes),
            Self::Scale(factor) => {
                map(element, first, bytes, |_, bits| element.encode(element.decode(bits) * factor));
            }
            Self::ScaleSome { factor, seed, one_in } => {
                map(element, first, bytes, |index, bits| {
                    let is_chosen = random(seed, index) < u64::MAX / one_in;
                    if is_chosen { element.encode(element.decode(bits) * factor) } else { bits }
                })
            }
            Self::ScaleRuns { seed, stride, most } => map(element, first, bytes, |index, bits| {
                let share = random(seed, index / stride) as f64 / u64::MAX as f64;
                element.encode(element.decode(bits) * most.powf(2.0 * share - 1.0))
            }),
            Self::Stripes { seed, stride, extent } => {
                let stripes = STRIPES.map(|(period, factors)| {
                    (period, random(seed, period) as usize % period, factors)
                });
                map(element, first, bytes, |index, bits| {
                    let at = index / stride % extent;
                    let factors = stripes
                        .map(|(period, phase, factors)| factors[usize::from(at % period == phase)]);
                    element.encode(element.decode(bits) * factors.iter().product::<f64>())
                })
            }
            Self::Peaks { seed, stride, extent, height } => {
                let runs: [_; PEAKS] = std::array::from_fn(|number| {
                    let draw = random(random(seed, stride), number) as usize;
                    let start = draw % extent;
                    start..start + 1 + draw / extent % WIDEST_PEAK
                });
                map(element, first, bytes, |index, bits| {
                    let (at, value) = (index / stride % extent, element.decode(bits));
                    let is_raised = value != 0.0 && runs.iter().any(|run| run.contains(&at));
                    if is_raised { element.encode(value + height) } else { bits }
                })
            }
            Self::Toggle { seed, one_in } => map(element, first, bytes, |index, bits| {
                let other = element.encode(f64::from(element.decode(bits) == 0.0));
                if random(seed, index).is_multiple_of(one_in) { other } else { bits }
            }),
            Self::Add(term) => {
                map(element, first, bytes, |_, bits| element.encode(element.decode(bits) + term));
            }
            Self::Lower { seed, most, below } => map(element, first, bytes, |index, bits| {
                let value = element.decode(bits);
                let less = (random(seed, index) % most.saturating_add(1)) as f64;
                if value > most as f64 && value < below {
                    element.encode(value - less)
                } else {
                    bits
                }
            }),
            Self::HeavyTail { seed, most } => map(element, first, bytes, |index, bits| {
                let factor = u64::MAX as f64 / random(seed, index) as f64;
                element.encode(element.decode(bits) * factor.min(most))
            }),
            Self::Thin { seed, one_in, rest } => map(element, first, bytes, |index, bits| {
                if random(seed, index).is_multiple_of(one_in) { bits } else { element.encode(rest) }
            }),
            Self::Slope { seed, stride, extent, ends: [low, high] } => {
                let seed = random(seed, stride);
                map(element, first, bytes, |index, bits| {
                    let (at, value) = (index / stride % extent, element.decode(bits));
                    let at = if seed.is_multiple_of(2) { at } else { extent - 1 - at };
                    let rough = random(seed, at) as f64 / u64::MAX as f64;
                    let share = (2.0 * at as f64 / extent as f64 + rough) / 3.0;
                    if value == 0.0 {
                        bits
                    } else {
                        element.encode(value + low + share * (high - low))
                    }
                })
            }
            Self::Swap { seed, one_in } => {
                let pairs = bytes.chunks_exact_mut(2 * element.size());
                for (index, pair) in (first / 2..).zip(pairs) {
                    if random(seed, index).is_multiple_of(one_in) {
                        pair.rotate_left(element.size());
                    }
                }
            }
            Self::Shift { seed } => map(element, first, bytes, |index, bits| {
                let value = element.decode(bits);
                let share = 0.5 * random(seed, index) as f64 / u64::MAX as f64;
                element
                    .encode(value + share * if value.abs() < TINY { value.signum() } else { value })
            }),
        }
    }
}

/// Zeros and infinities stay, since they are exact. Nothing grows past the largest element, since
/// code may count on its range.
fn nudge_part(nudge: Nudge, element: ElementType, first: usize, bytes: &mut [u8]) {
    let sign = 1_u64 << (8 * element.size() - 1);
    let finer_by = element.fraction_bits().unwrap_or(0).saturating_sub(nudge.fraction_bits);
    let step = nudge.units << finer_by;
    let all = Elements { element, shape: &[], bytes }.bits();
    let finite = all.filter(|bits| element.decode(*bits).is_finite());
    let largest = finite.map(|bits| bits & !sign).max().unwrap_or(0);
    map(element, first, bytes, |index, bits| {
        // Without its sign, a float's bits count away from zero.
        let size = bits & !sign;
        let way = (random(nudge.seed, index) % 3) as i64 - 1;
        let moved = size.wrapping_add_signed(way * step);
        let are_ordinary = (1..=largest).contains(&size) && (1..=largest).contains(&moved);
        if are_ordinary { moved | bits & sign } else { bits }
    });
}

#[inline(always)]
fn map(element: ElementType, first: usize, bytes: &mut [u8], new: impl Fn(usize, u64) -> u64) {
    match element.size() {
        1 => map_sized::<1>(first, bytes, new),
        2 => map_sized::<2>(first, bytes, new),
        4 => map_sized::<4>(first, bytes, new),
        _ => map_sized::<8>(first, bytes, new),
    }
}

#[inline(always)]
fn map_sized<const SIZE: usize>(first: usize, bytes: &mut [u8], new: impl Fn(usize, u64) -> u64) {
    for (index, slot) in (first..).zip(bytes.as_chunks_mut::<SIZE>().0) {
        let mut whole = [0; 8];
        whole[..SIZE].copy_from_slice(slot);
        slot.copy_from_slice(&new(index, u64::from_le_bytes(whole)).to_le_bytes()[..SIZE]);
    }
}

#[inline(always)]
fn random(seed: u64, index: usize) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&index.to_le_bytes(), seed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::buffers::unit;
    use ElementType::{Bf16, F16, F32, F64};

    fn changed(element: ElementType, values: &[f64], change: Change) -> Vec<f64> {
        let bytes_of =
            |value: &f64| element.encode(*value).to_le_bytes()[..element.size()].to_vec();
        let mut bytes: Vec<_> = values.iter().flat_map(bytes_of).collect();
        change.apply(element, 0, &mut bytes);
        Elements { element, shape: &[], bytes: &bytes }.values().collect()
    }

    #[test]
    fn a_nudge_moves_by_one_unit_and_never_out_of_the_range() {
        let values = [-1.5, 0.0, f64::INFINITY, 3.0].repeat(100);
        for element in [Bf16, F16, F32, F64] {
            let fraction_bits = element.fraction_bits().unwrap();
            let nudged = changed(
                element,
                &values,
                Change::Nudge(Nudge { seed: 1, fraction_bits, units: 1 }),
            );
            let seen = |first: usize| {
                let mut all =
                    kernmark_results::stats::sorted(nudged[first..].iter().step_by(4).copied());
                all.dedup();
                all
            };
            let step = unit(element, 1.5);
            assert_eq!(seen(0), [-1.5 - step, -1.5, -1.5 + step]);
            assert_eq!([seen(1), seen(2)], [[0.0], [f64::INFINITY]]);
            assert_eq!(seen(3), [3.0 - 2.0 * step, 3.0]);
        }
    }

    #[test]
    fn a_fine_type_is_nudged_by_a_coarse_one_s_unit() {
        let nudge = Nudge { seed: 1, fraction_bits: 7, units: 1 };
        let nudged = changed(F32, &[1.5; 100], Change::Nudge(nudge));
        assert_eq!(nudged.into_iter().fold(2.0, f64::min), 1.5 - unit(Bf16, 1.5));
    }
}
