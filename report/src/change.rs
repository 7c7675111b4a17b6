//! A ratio of times in words: "3.2× faster", "3.0% slower".

use kernmark_core::text::four_digits;
use kernmark_results::{Comparison, Verdict};

use crate::table::Cell;

/// From this factor on, a change is told in times and not in percent.
const TIMES_FROM: f64 = 2.0;

/// How a factor above 1 is told, and with it the ends of its interval.
struct Unit {
    is_times: bool,
    decimals: usize,
}

impl Unit {
    fn of(factor: f64) -> Self {
        let mut unit = Self { is_times: factor >= TIMES_FROM, decimals: 0 };
        unit.decimals = usize::from(unit.size(factor) < 9.95);
        unit
    }

    fn size(&self, factor: f64) -> f64 {
        if self.is_times { factor } else { 100.0 * (factor - 1.0) }
    }

    fn show(&self, factor: f64, round: fn(f64) -> f64) -> String {
        let size = rounded(self.size(factor), self.decimals, round);
        format!("{size:.*}{}", self.decimals, if self.is_times { '×' } else { '%' })
    }
}

/// The last bits of a value must not push it over to the next step.
fn rounded(value: f64, decimals: usize, round: fn(f64) -> f64) -> f64 {
    let steps = 10_f64.powi(decimals as i32);
    round((value * steps * 1e6).round() / 1e6) / steps + 0.0
}

/// The longer time over the shorter, with its interval, if the verdict says which is which.
fn factor(comparison: &Comparison) -> Option<(f64, [f64; 2])> {
    let (ratio, [low, high]) = (comparison.ratio, comparison.interval?);
    match comparison.verdict {
        Verdict::Faster => Some((1.0 / ratio, [1.0 / high, 1.0 / low])),
        Verdict::Slower => Some((ratio, [low, high])),
        _ => None,
    }
}

/// Such as `3.2× faster`, `3.0% slower` or `equivalent`.
pub fn verdict(comparison: &Comparison) -> String {
    match factor(comparison) {
        Some((factor, _)) => {
            format!("{} {}", Unit::of(factor).show(factor, f64::round), comparison.verdict)
        }
        None => comparison.verdict.to_string(),
    }
}

/// The 95% interval in the verdict's own terms, rounded outwards. With no faster side, it is of the
/// change in time.
pub fn within(comparison: &Comparison) -> Option<String> {
    if let Some((factor, [low, high])) = factor(comparison) {
        let unit = Unit::of(factor);
        return Some(format!("{} to {}", unit.show(low, f64::floor), unit.show(high, f64::ceil)));
    }
    let [low, high] = comparison.interval?.map(|ratio| 100.0 * (ratio - 1.0));
    let decimals = usize::from(high - low < 20.0);
    let (low, high) = (rounded(low, decimals, f64::floor), rounded(high, decimals, f64::ceil));
    Some(format!("{low:+.decimals$}% to {high:+.decimals$}%"))
}

/// What should settle an inconclusive verdict, where the ratio hints at a change.
pub fn advice(comparison: &Comparison) -> Option<String> {
    let hints =
        comparison.standard_error.is_some_and(|error| comparison.ratio.ln().abs() > 2.0 * error);
    comparison.settle_ns.filter(|_| hints).map(|ns| format!("try --time {}s", (ns / 1e9).ceil()))
}

/// The headings of [`cells`].
pub const HEADINGS: [&str; 4] = ["verdict", "within", "ratio", "its interval"];

/// The verdict and its interval, and then both as plain ratios.
pub fn cells(comparison: &Comparison) -> [Cell; 4] {
    let Comparison { ratio, interval, .. } = *comparison;
    let by_low_end = |text: Option<String>| Some(Cell::sorted_by(text?, interval?[0]));
    let plain = interval.map(|ends| format!("[{}]", ends.map(four_digits).join(", ")));
    [
        Cell::sorted_by(verdict(comparison), ratio),
        by_low_end(within(comparison)).into(),
        format!("{}×", four_digits(ratio)).into(),
        by_low_end(plain).into(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(kind: &str, ratio: f64, interval: [f64; 2]) -> String {
        let comparison = serde_json::json!({
            "baseline": "", "candidate": "", "clock": "host", "ratio": ratio, "interval": interval,
            "verdict": kind, "mean_ratio": ratio, "warnings": [],
        });
        let comparison = serde_json::from_value(comparison).unwrap();
        format!("{}, {}", verdict(&comparison), within(&comparison).unwrap())
    }

    #[test]
    fn a_change_reads_plainly_and_its_interval_is_never_narrowed() {
        assert_eq!(told("faster", 0.3125, [0.31, 0.315]), "3.2× faster, 3.1× to 3.3×");
        assert_eq!(told("faster", 0.0005675, [5e-4, 6e-4]), "1762× faster, 1666× to 2000×");
        assert_eq!(told("faster", 0.8, [0.79, 0.81]), "25% faster, 23% to 27%");
        assert_eq!(told("slower", 1.03, [1.0259, 1.034]), "3.0% slower, 2.5% to 3.4%");
        assert_eq!(told("equivalent", 1.0, [0.9961, 0.9999]), "equivalent, -0.4% to +0.0%");
        assert_eq!(told("inconclusive", 0.5, [0.2, 1.25]), "inconclusive, -80% to +25%");
    }
}
