//! Means, medians and quantiles.

/// The values in order of size.
pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// The arithmetic mean.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The value below which `share` of a sorted list lies, between its two neighbours.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let rank = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[rank as usize], sorted[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

/// The middle value.
pub fn median(values: &[f64]) -> f64 {
    quantile(&sorted(values.iter().copied()), 0.5)
}

/// The mean without the lowest and the highest fifth. Of three or four values it drops one each.
pub fn trimmed_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values = sorted(values);
    let cut = (values.len() + 2) / 5;
    (!values.is_empty()).then(|| mean(&values[cut..values.len() - cut]))
}

/// A value that the median of the values' source is above, but for the chance `risk`. It assumes
/// nothing of their distribution. Too few values give none.
pub fn median_is_above(values: &[f64], risk: f64) -> Option<f64> {
    let sorted = sorted(values.iter().copied());
    // The chance that exactly `rank` of the values lie below the true median.
    let mut chance = 0.5_f64.powi(sorted.len() as i32);
    let (mut total, mut bound) = (0.0, None);
    for (rank, value) in sorted.iter().enumerate() {
        total += chance;
        if total > risk {
            break;
        }
        bound = Some(*value);
        chance *= (sorted.len() - rank) as f64 / (rank + 1) as f64;
    }
    bound
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_of_a_median_follows_the_sign_test() {
        let up_to = |count: u8| (1..=count).map(f64::from).collect::<Vec<_>>();
        assert_eq!(median_is_above(&up_to(4), 0.05), None);
        assert_eq!(median_is_above(&up_to(5), 0.05), Some(1.0));
        assert_eq!(median_is_above(&up_to(20), 0.025), Some(6.0));
    }

    #[test]
    fn middles_ignore_outliers() {
        assert_eq!(median(&[4.0, 1.0, 900.0, 2.0]), 3.0);
        assert_eq!(trimmed_mean([-900.0, 1.0, 2.0, 6.0, 900.0]), Some(3.0));
        assert_eq!(trimmed_mean([1.0, 2.0, 900.0]), Some(2.0));
        assert_eq!((trimmed_mean([1.0, 2.0]), trimmed_mean([])), (Some(1.5), None));
        assert_eq!(quantile(&[0.0, 10.0, 20.0], 0.95), 19.0);
    }
}
