//! Statistics, as pure functions of samples. None is given an empty list or a NaN.

mod estimate;
mod shape;

pub use estimate::{Estimate, student};
pub use shape::{blocks, noise, shift, two_modes};

pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The value below which `share` of a sorted list lies, between its two neighbours.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let rank = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[rank as usize], sorted[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

pub fn median(values: &[f64]) -> f64 {
    quantile(&sorted(values.iter().copied()), 0.5)
}

/// The mean without the lowest and the highest fifth. Of three or four values it drops one each.
pub fn trimmed_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values = sorted(values);
    let cut = (values.len() + 2) / 5;
    (!values.is_empty()).then(|| mean(&values[cut..values.len() - cut]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn middles_ignore_outliers() {
        assert_eq!(median(&[4.0, 1.0, 900.0, 2.0]), 3.0);
        assert_eq!(trimmed_mean([-900.0, 1.0, 2.0, 6.0, 900.0]), Some(3.0));
        assert_eq!(trimmed_mean([1.0, 2.0, 900.0]), Some(2.0));
        assert_eq!((trimmed_mean([1.0, 2.0]), trimmed_mean([])), (Some(1.5), None));
        assert_eq!(quantile(&[0.0, 10.0, 20.0], 0.95), 19.0);
    }
}
