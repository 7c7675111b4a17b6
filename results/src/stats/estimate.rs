//! A mean over processes, with its uncertainty.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::mean;

/// An estimate of a logarithm: of a time, or of a ratio of times.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Estimate {
    /// The mean.
    pub value: f64,
    /// The standard error and its degrees of freedom, which take two values or more.
    pub spread: Option<(f64, f64)>,
}

impl Estimate {
    /// From one independent value for each process.
    pub fn of(values: &[f64]) -> Option<Self> {
        let (count, value) = (values.len() as f64, mean(values));
        let squares: f64 = values.iter().map(|each| (each - value).powi(2)).sum();
        let spread = (count > 1.0).then(|| ((squares / (count - 1.0) / count).sqrt(), count - 1.0));
        (count > 0.0).then_some(Self { value, spread })
    }

    /// The difference from an independent estimate.
    pub fn minus(self, other: Self) -> Self {
        self.plus(Self { value: -other.value, ..other })
    }

    /// The sum with an independent estimate, with Welch's degrees of freedom.
    pub fn plus(self, other: Self) -> Self {
        let spread = self.spread.zip(other.spread).map(|((a, a_freedom), (b, b_freedom))| {
            let variance = a * a + b * b;
            let freedom = variance.powi(2) / (a.powi(4) / a_freedom + b.powi(4) / b_freedom);
            (variance.sqrt(), if freedom.is_finite() { freedom } else { a_freedom + b_freedom })
        });
        Self { value: self.value + other.value, spread }
    }

    /// The mean of independent estimates of one thing, each weighted by its number of processes.
    pub fn pooled(all: &[Self]) -> Option<Self> {
        let processes = |own: &Self| own.spread.map_or(1.0, |(_, freedom)| freedom + 1.0);
        let total: f64 = all.iter().map(processes).sum();
        let weighted = |own: &Self| {
            let share = processes(own) / total;
            let spread = own.spread.map(|(error, freedom)| (share * error, freedom));
            Self { value: share * own.value, spread }
        };
        all.iter().map(weighted).reduce(Self::plus)
    }

    /// The distance to each end of the interval that misses with the chance `risk`.
    pub fn half_width(self, risk: f64) -> Option<f64> {
        self.spread.map(|(error, freedom)| error * student(freedom, risk))
    }

    /// That interval as times or ratios. Its ends stay finite however wide it is.
    pub fn interval(self, risk: f64) -> Option<[f64; 2]> {
        let half = self.half_width(risk)?.min(100.0);
        Some([(self.value - half).exp(), (self.value + half).exp()])
    }
}

/// The value that Student's t exceeds, on either side, with the chance `risk`.
pub fn student(freedom: f64, risk: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::MAX, |t| t.inverse_cdf(1.0 - risk / 2.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_the_tables() {
        assert!((student(7.0, 0.05) - 2.3646).abs() < 1e-4);
        let estimate = Estimate::of(&[1.0, 2.0, 3.0]).unwrap();
        assert!((estimate.half_width(0.05).unwrap() - 4.3027 / 3_f64.sqrt()).abs() < 1e-4);
        assert!((estimate.minus(estimate).spread.unwrap().1 - 4.0).abs() < 1e-9);
    }

    #[test]
    fn one_value_has_no_interval_and_equal_values_an_empty_one() {
        assert_eq!(Estimate::of(&[0.0]).unwrap().interval(0.05), None);
        let flat = Estimate::of(&[0.0; 3]).unwrap();
        assert_eq!(flat.minus(flat).interval(0.05), Some([1.0, 1.0]));
    }
}
