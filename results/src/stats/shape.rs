//! The shape of a series of logarithms of times: its noise, its changes of level, its modes.

use super::{mean, median, quantile};

/// A series as at most `count` blocks of equal length, each by its median.
pub fn blocks(series: &[f64], count: usize) -> Vec<f64> {
    let count = count.min(series.len());
    let edge = |block| block * series.len() / count;
    (0..count).map(|block| median(&series[edge(block)..edge(block + 1)])).collect()
}

/// The standard deviation of a series around its own course, from the steps between neighbours.
/// A ramp, a few jumps and a few outliers leave it nearly as it is.
pub fn noise(series: &[f64]) -> f64 {
    let steps: Vec<_> = series.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    // The median step of normal noise is 0.954 standard deviations.
    if steps.is_empty() { 0.0 } else { median(&steps) / 0.954 }
}

/// The clearest change of level in a series, as the later median less the earlier, where noise
/// cannot explain it. A ramp shows as half its rise.
pub fn shift(series: &[f64]) -> Option<f64> {
    const LEAST_SIDE: usize = 3;
    const STANDARD_ERRORS: f64 = 4.0;
    let levels = blocks(series, 32);
    let noise = noise(&levels);
    let split = |at: usize| {
        let (before, after) = levels.split_at(at);
        let change = median(after) - median(before);
        let error = 1.25 * (1.0 / before.len() as f64 + 1.0 / after.len() as f64).sqrt();
        (change, change.abs() / error)
    };
    let splits = (LEAST_SIDE..=levels.len().saturating_sub(LEAST_SIDE)).map(split);
    let (change, clarity) = splits.max_by(|a, b| a.1.total_cmp(&b.1))?;
    (clarity > STANDARD_ERRORS * noise).then_some(change)
}

/// The centres of two separate clusters in a sorted list, each with a good share of it.
pub fn two_modes(sorted: &[f64]) -> Option<[f64; 2]> {
    const LEAST_SHARE: f64 = 0.15;
    if sorted.len() < 30 {
        return None;
    }
    // Quantiles stand for the list, without its tails.
    let ranks = 100;
    let points: Vec<_> =
        (2..ranks - 1).map(|rank| quantile(sorted, rank as f64 / ranks as f64)).collect();
    let separation = |at: &usize| {
        let (low, high) = points.split_at(*at);
        (low.len() * high.len()) as f64 * (mean(high) - mean(low)).powi(2)
    };
    let at = (1..points.len()).max_by(|a, b| separation(a).total_cmp(&separation(b)))?;
    let (low, high) = points.split_at(at);
    let width = |side| quantile(side, 0.75) - quantile(side, 0.25);
    let centres = [median(low), median(high)];
    let gap = centres[1] - centres[0];
    // Cut in two, one hump of any usual shape has a gap of about its halves' widths together.
    let apart = gap > 0.1 && gap > 2.5 * (width(low) + width(high));
    (apart && low.len().min(high.len()) as f64 >= LEAST_SHARE * ranks as f64).then_some(centres)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::sorted;
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus as Generator;

    fn series(seed: u64, length: usize, course: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut random = Generator::seed_from_u64(seed);
        let mut normal = || random.sample::<f64, _>(rand_distr::StandardNormal);
        (0..length).map(|index| course(index as f64 / length as f64) + 0.01 * normal()).collect()
    }

    #[test]
    fn ramps_and_steps_are_shifts_and_noise_is_not() {
        let found = |course: fn(f64) -> f64| {
            (0..100).filter_map(|seed| shift(&series(seed, 200, course))).count()
        };
        assert!(found(|_| 0.0) <= 5);
        assert_eq!(found(|at| -0.05 * at), 100);
        assert_eq!(found(|at| if at > 0.85 { 0.05 } else { 0.0 }), 100);
        assert_eq!(shift(&[1.0, 2.0]), None);
    }

    #[test]
    fn two_humps_are_two_modes_and_one_long_tail_is_not() {
        let humps = sorted(series(1, 500, |at| if at < 0.7 { 0.0 } else { 0.4 }));
        let [low, high] = two_modes(&humps).unwrap();
        assert!(low.abs() < 0.01 && (high - 0.4).abs() < 0.01);
        assert_eq!(two_modes(&sorted(series(1, 500, |at| -0.3 * (1.0 - at).ln()))), None);
        assert_eq!(two_modes(&sorted(series(1, 500, |at| at))), None);
    }
}
