//! The counter-based generator of inputs.
//!
//! `gpu-common/src/checks.cu` makes the same bits on a card. For that, all arithmetic here is of
//! kinds that IEEE 754 rounds in one way only, and a product that is added is always fused.

use serde::{Deserialize, Serialize};

use super::narrow::{f32_to_bf16, f32_to_f16};
use super::with_vectors;
use crate::ElementType;

const TWO_TO_32: f64 = 4_294_967_296.0;

/// The contents of a buffer, as a rule for each element.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    /// The type of the elements.
    pub element: ElementType,
    /// What they are drawn from.
    pub distribution: Distribution,
    /// Patterns with different keys have unrelated values.
    pub key: u64,
    /// The index and the bits of one element that stands in place of the drawn one.
    pub planted: Option<(u64, u64)>,
}

/// What a pattern's elements are drawn from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Distribution {
    /// One value.
    Constant {
        /// Those of every element.
        bits: u64,
    },
    /// Consecutive integers, each as likely as the others.
    Integers {
        /// The bits of the least.
        first: u64,
        /// How many there are.
        count: u64,
    },
    /// Floats, spread evenly over a range.
    Uniform {
        /// The range's lower end.
        low: f64,
        /// Its upper end.
        high: f64,
    },
    /// A normal distribution. Integers are rounded, and held to their type's range.
    Normal {
        /// Its mean.
        mean: f64,
        /// Its standard deviation.
        deviation: f64,
    },
}

impl Distribution {
    /// What one unit of a random word is worth in a uniform range.
    pub fn step(low: f64, high: f64) -> f64 {
        // In this order, so that the widest range does not overflow.
        high / TWO_TO_32 - low / TWO_TO_32
    }
}

impl Pattern {
    /// The same bits in every element.
    pub fn constant(element: ElementType, bits: u64) -> Self {
        Self { element, distribution: Distribution::Constant { bits }, key: 0, planted: None }
    }

    /// Writes the elements from the index `first` on, as many as `bytes` holds.
    pub fn write(&self, first: u64, bytes: &mut [u8]) {
        let size = self.element.size();
        // Within a run of 2^32 elements only the low half of the index changes.
        let in_run = (1 << 32) - (first & 0xffff_ffff);
        let (own, rest) =
            bytes.split_at_mut(in_run.saturating_mul(size as u64).min(bytes.len() as u64) as usize);
        self.write_run(first, own);
        if let Some((index, bits)) = self.planted
            && let Some(offset) = index.checked_sub(first)
            && let Some(slot) = own.chunks_exact_mut(size).nth(offset as usize)
        {
            slot.copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        if !rest.is_empty() {
            self.write(first + in_run, rest);
        }
    }

    fn write_run(&self, first: u64, bytes: &mut [u8]) {
        let element = self.element;
        let draws = Draws::new(self.key, (first >> 32) as u32);
        let first = first as u32;
        let run = Run { element, first, bytes };
        match self.distribution {
            Distribution::Constant { bits } => run.write_bits(
                #[inline(always)]
                move |_| bits,
            ),
            Distribution::Integers { first, count } => match u32::try_from(count) {
                Ok(count) => run.write_bits(
                    #[inline(always)]
                    move |index| {
                        first.wrapping_add((u64::from(draws.first(index)) * u64::from(count)) >> 32)
                    },
                ),
                Err(_) => run.write_bits(
                    #[inline(always)]
                    move |index| {
                        let both =
                            u64::from(draws.first(index)) << 32 | u64::from(draws.second(index));
                        first.wrapping_add(both % count)
                    },
                ),
            },
            Distribution::Uniform { low, high } => {
                let step = Distribution::step(low, high);
                run.write_floats(
                    #[inline(always)]
                    move |index| (f64::from(draws.first(index)) + 0.5).mul_add(step, low),
                    #[inline(always)]
                    move |index| {
                        let fraction = f64::from(draws.second(index));
                        fraction
                            .mul_add(1.0 / TWO_TO_32, f64::from(draws.first(index)))
                            .mul_add(step, low)
                    },
                );
            }
            Distribution::Normal { mean, deviation } => run.write_floats(
                #[inline(always)]
                move |index| f64::from(draws.normal(index)).mul_add(deviation, mean),
                #[inline(always)]
                move |index| {
                    // Digits beyond an f32's, or working in f32 would lose nothing of the input.
                    let digits = f64::from(mix(draws.second(index)));
                    let normal =
                        digits.mul_add(1.0 / TWO_TO_32 / 16_777_216.0, draws.normal(index).into());
                    normal.mul_add(deviation, mean)
                },
            ),
        }
    }
}

/// Elements whose indices share their high half.
struct Run<'a> {
    element: ElementType,
    first: u32,
    bytes: &'a mut [u8],
}

impl Run<'_> {
    /// `coarse` gives the values for all types but f64.
    fn write_floats(self, coarse: impl Fn(u32) -> f64, fine: impl Fn(u32) -> f64) {
        match self.element {
            ElementType::F16 => self.write_sized::<2>(
                #[inline(always)]
                move |index| f32_to_f16(coarse(index) as f32).into(),
            ),
            ElementType::Bf16 => self.write_sized::<2>(
                #[inline(always)]
                move |index| f32_to_bf16(coarse(index) as f32).into(),
            ),
            ElementType::F32 => self.write_sized::<4>(
                #[inline(always)]
                move |index| (coarse(index) as f32).to_bits().into(),
            ),
            ElementType::F64 => self.write_sized::<8>(
                #[inline(always)]
                move |index| fine(index).to_bits(),
            ),
            fp8 @ (ElementType::F8e4m3 | ElementType::F8e5m2) => {
                // A normal distribution's tails must stay finite.
                let greatest = if fp8 == ElementType::F8e4m3 { 448.0 } else { 57344.0 };
                self.write_bits(move |index| fp8.encode(coarse(index).clamp(-greatest, greatest)));
            }
            integer => self.write_bits(move |index| integer.encode(coarse(index).round())),
        }
    }

    fn write_bits(self, bits_at: impl Fn(u32) -> u64) {
        match self.element.size() {
            1 => self.write_sized::<1>(bits_at),
            2 => self.write_sized::<2>(bits_at),
            4 => self.write_sized::<4>(bits_at),
            _ => self.write_sized::<8>(bits_at),
        }
    }

    fn write_sized<const SIZE: usize>(self, bits_at: impl Fn(u32) -> u64) {
        with_vectors(
            #[inline(always)]
            move || {
                let mut index = self.first;
                for slot in self.bytes.as_chunks_mut::<SIZE>().0 {
                    slot.copy_from_slice(&bits_at(index).to_le_bytes()[..SIZE]);
                    index = index.wrapping_add(1);
                }
            },
        );
    }
}

/// Two random words for each index of a run. Neither repeats within it.
#[derive(Clone, Copy)]
struct Draws {
    inner_key: u32,
    outer_key: u32,
}

impl Draws {
    fn new(key: u64, run: u32) -> Self {
        Self { inner_key: key as u32, outer_key: ((key >> 32) as u32).wrapping_add(mix(run)) }
    }

    #[inline(always)]
    fn first(self, index: u32) -> u32 {
        mix(mix(index ^ self.inner_key).wrapping_add(self.outer_key))
    }

    #[inline(always)]
    fn second(self, index: u32) -> u32 {
        mix(mix(index ^ self.inner_key) ^ !self.outer_key)
    }

    /// A standard normal value, by Box and Muller's method.
    #[inline(always)]
    fn normal(self, index: u32) -> f32 {
        let share = ((self.first(index) >> 1 | 1) as i32) as f32 / 2_147_483_648.0;
        let half_turns = (self.second(index) as i32) as f32 / 4_294_967_296.0;
        (-2.0 * logarithm(share)).abs().sqrt() * sine(half_turns)
    }
}

/// Makes each bit depend on all the others, one to one. The constants are MurmurHash3's.
#[inline(always)]
fn mix(word: u32) -> u32 {
    let word = (word ^ word >> 16).wrapping_mul(0x85eb_ca6b);
    let word = (word ^ word >> 13).wrapping_mul(0xc2b2_ae35);
    word ^ word >> 16
}

/// The natural logarithm of a positive value, by the series of the inverse hyperbolic tangent.
#[inline(always)]
fn logarithm(value: f32) -> f32 {
    // The mantissa is brought between the roots of a half and of two, where the series is quick.
    let exponent = (value.to_bits() as i32 - 0x3f35_04f3) >> 23;
    let mantissa = f32::from_bits((value.to_bits() as i32 - (exponent << 23)) as u32);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = square.mul_add(2.0 / 7.0, 0.4).mul_add(square, 2.0 / 3.0).mul_add(square, 2.0);
    (exponent as f32).mul_add(std::f32::consts::LN_2, series * ratio)
}

/// The sine of from -0.5 to 0.5 half turns, by Taylor's series.
#[inline(always)]
fn sine(half_turns: f32) -> f32 {
    let angle = half_turns * std::f32::consts::PI;
    let square = angle * angle;
    let series = square.mul_add(1.0 / 362_880.0, -1.0 / 5040.0).mul_add(square, 1.0 / 120.0);
    series.mul_add(square, -1.0 / 6.0).mul_add(square, 1.0) * angle
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ElementType::{Bf16, F16, F32, F64, I8, I64};
    use crate::Tensor;

    const COUNT: usize = 200_000;

    fn drawn(element: ElementType, distribution: Distribution, key: u64) -> Vec<f64> {
        let mut bytes = vec![0; COUNT * element.size()];
        Pattern { element, distribution, key, planted: None }.write(0, &mut bytes);
        Tensor::new(element, vec![COUNT], bytes).unwrap().values().collect()
    }

    fn mean(values: impl Iterator<Item = f64>) -> f64 {
        values.sum::<f64>() / COUNT as f64
    }

    #[test]
    fn uniform_values_fill_their_range_evenly_in_every_type() {
        let floats = Distribution::Uniform { low: -3.0, high: 5.0 };
        let integers = Distribution::Integers { first: -3_i64 as u64, count: 8 };
        let all = [
            (F16, floats),
            (Bf16, floats),
            (F32, floats),
            (F64, floats),
            (I8, integers),
            (I64, integers),
        ];
        for (element, distribution) in all {
            let values = drawn(element, distribution, 7);
            assert!(values.iter().all(|value| (-3.0..=5.0).contains(value)), "{element}");
            for edge in -2..5 {
                let below = mean(values.iter().map(|value| f64::from(*value < edge.into())));
                assert!((below - f64::from(edge + 3) / 8.0).abs() < 0.005, "{element} {edge}");
            }
        }
    }

    #[test]
    fn normal_values_have_their_mean_their_spread_and_their_tails() {
        for element in [F32, F64] {
            let values = drawn(element, Distribution::Normal { mean: 10.0, deviation: 2.0 }, 9);
            let scores = || values.iter().map(|value| (value - 10.0) / 2.0);
            assert!(mean(scores()).abs() < 0.01);
            assert!((mean(scores().map(|score| score * score)) - 1.0).abs() < 0.01);
            assert!((mean(scores().map(|score| f64::from(score > 1.0))) - 0.1587).abs() < 0.003);
            assert!((mean(scores().map(|score| f64::from(score < -3.0))) - 0.00135).abs() < 0.0003);
        }
    }

    #[test]
    fn neither_neighbours_nor_keys_are_related() {
        let uniform = Distribution::Uniform { low: -1.0, high: 1.0 };
        let values = drawn(F32, uniform, 0);
        for others in [drawn(F32, uniform, 1), drawn(F32, uniform, 1 << 32), values[1..].to_vec()] {
            assert!(mean(values.iter().zip(&others).map(|(a, b)| a * b)).abs() < 0.003);
            // Two random words may round to one f32.
            assert!(values.iter().zip(&others).filter(|(a, b)| a == b).count() <= 2);
        }
    }

    #[test]
    fn any_part_can_be_made_alone_even_across_four_billion_elements() {
        let first = (1 << 32) - 5;
        let distribution = Distribution::Integers { first: 0, count: 1 << 40 };
        let pattern =
            Pattern { element: I64, distribution, key: 3, planted: Some((first + 7, 42)) };
        let mut whole = [0; 80];
        pattern.write(first, &mut whole);
        for (index, expected) in (first..).zip(whole.as_chunks::<8>().0) {
            let mut alone = [0; 8];
            pattern.write(index, &mut alone);
            assert_eq!(alone, *expected);
        }
        assert_eq!(whole[56..64], 42_u64.to_le_bytes());
        let mut start = [0; 8];
        pattern.write(0, &mut start);
        assert_ne!(start, whole[40..48]);
    }
}
