//! A ratio of times in words: "3.2× faster", "3.0% slower".

use std::cmp::Ordering;

use kernmark_core::codes::Code;
use kernmark_core::text::four_digits;
use kernmark_results::{Comparison, Overall, Time, Verdict};

use crate::table::{Cell, Footnote};

/// From this factor on, a change is told in times and not in percent.
const TIMES_FROM: f64 = 2.0;

const PAIRED: Footnote =
    ('*', "compared round by round, which noise disturbs less, so not the quotient of the times");
const ON_THE_HOST: Footnote =
    ('†', "compared by the host's clock, since only one side has its own");
const ON_TRIAL: Footnote = ('‡', "compared on other inputs than the times are of");

/// One time over another, of one case or of several.
#[derive(Clone, Copy)]
pub struct Change {
    ratio: f64,
    interval: Option<[f64; 2]>,
    verdict: Verdict,
}

impl From<&Comparison> for Change {
    fn from(own: &Comparison) -> Self {
        Self { ratio: own.ratio, interval: own.interval, verdict: own.verdict }
    }
}

impl From<&Overall> for Change {
    fn from(own: &Overall) -> Self {
        Self { ratio: own.ratio, interval: own.interval, verdict: own.verdict }
    }
}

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

/// A ratio as the longer time over the shorter, and which way it goes.
fn factor(ratio: f64) -> (f64, Verdict) {
    if ratio < 1.0 { (1.0 / ratio, Verdict::Faster) } else { (ratio, Verdict::Slower) }
}

/// Such as `3.2× faster` or `3.0% slower`.
pub fn in_words(ratio: f64) -> String {
    let (factor, way) = factor(ratio);
    format!("{} {way}", Unit::of(factor).show(factor, f64::round))
}

/// Such as `3.2× faster`, `3.0% slower` or `equivalent`.
pub fn verdict(change: impl Into<Change>) -> String {
    match change.into() {
        Change { ratio, verdict: Verdict::Faster | Verdict::Slower, .. } => in_words(ratio),
        other => other.verdict.to_string(),
    }
}

/// What stands between the two names in a sentence, such as `is 3.2× faster than`.
pub fn relation(change: impl Into<Change>) -> String {
    let change = change.into();
    match change.verdict {
        Verdict::Faster | Verdict::Slower => format!("is {} than", verdict(change)),
        Verdict::Equivalent => "is equivalent to".into(),
        _ => "cannot be told from".into(),
    }
}

/// The 95% interval, rounded outwards. It is in the verdict's own terms, or else says which way its ends go.
pub fn within(change: impl Into<Change>) -> Option<String> {
    let Change { ratio, interval, verdict } = change.into();
    let [(low, low_way), (high, high_way)] = interval?.map(factor);
    let outer = |factor: f64| Unit::of(factor).show(factor, f64::ceil);
    if low_way != high_way {
        return Some(format!("{} {low_way} to {} {high_way}", outer(low), outer(high)));
    }
    let unit = Unit::of(factor(ratio).0);
    let ends = format!(
        "{} to {}",
        unit.show(low.min(high), f64::floor),
        unit.show(low.max(high), f64::ceil)
    );
    Some(if verdict == low_way { ends } else { format!("{ends} {low_way}") })
}

/// What puts the largest slowdown first, then the largest gain, then the undecided.
pub fn worst_first(change: impl Into<Change>) -> (u8, f64) {
    let Change { ratio, verdict, .. } = change.into();
    match verdict {
        Verdict::Slower => (0, -ratio),
        Verdict::Faster => (1, ratio),
        Verdict::Equivalent => (3, 0.0),
        _ => (2, 0.0),
    }
}

pub fn by_rank(a: (u8, f64), b: (u8, f64)) -> Ordering {
    a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))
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
pub fn cells(change: impl Into<Change>) -> [Cell; 4] {
    let change = change.into();
    let Change { ratio, interval, .. } = change;
    let by_low_end = |text: Option<String>| Some(Cell::sorted_by(text?, interval?[0]));
    let plain = interval.map(|ends| format!("[{}]", ends.map(four_digits).join(", ")));
    [
        Cell::sorted_by(verdict(change), ratio),
        by_low_end(within(change)).into(),
        format!("{}×", four_digits(ratio)).into(),
        by_low_end(plain).into(),
    ]
}

/// As [`cells`], for a table that also shows the baseline's time and the candidate's. A figure that
/// does not follow from those says why.
pub fn cells_beside(comparison: &Comparison, times: [Option<&Time>; 2]) -> [Cell; 4] {
    let mut all = cells(comparison);
    let [Some(baseline), Some(candidate)] = times else { return all };
    let footnote = match () {
        () if baseline.clock != candidate.clock => ON_THE_HOST,
        () if comparison.warnings.iter().any(|own| own.is(Code::SlowerOnTrial)) => ON_TRIAL,
        () => PAIRED,
    };
    let quotient = candidate.median_ns / baseline.median_ns;
    let gap = (quotient / comparison.ratio).ln().abs();
    // A reader who divides the times expects the ratio to 1% near 1, and to 5% where it is large.
    let allowed = (0.05 * comparison.ratio.ln().abs()).clamp(0.01, 0.05);
    // A tenth of that is below the last digit that is shown.
    let is_outside = gap > allowed / 10.0
        && comparison.interval.is_some_and(|[low, high]| !(low..=high).contains(&quotient));

    let [verdict, _, ratio, _] = &mut all;
    if is_outside || gap > allowed {
        ratio.footnote = Some(footnote);
        // The word `inconclusive` claims no more than its interval does.
        if is_outside || comparison.verdict != Verdict::Inconclusive {
            verdict.footnote = Some(footnote);
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(kind: &str, ratio: f64, interval: [f64; 2]) -> String {
        let comparison = serde_json::json!({
            "baseline": "", "candidate": "", "clock": "host", "ratio": ratio, "interval": interval,
            "verdict": kind, "mean_ratio": ratio, "warnings": [],
        });
        let comparison: Comparison = serde_json::from_value(comparison).unwrap();
        format!("{}, {}", verdict(&comparison), within(&comparison).unwrap())
    }

    #[test]
    fn a_change_reads_plainly_and_its_interval_is_never_narrowed() {
        assert_eq!(told("faster", 0.3125, [0.31, 0.315]), "3.2× faster, 3.1× to 3.3×");
        assert_eq!(told("faster", 0.0005675, [5e-4, 6e-4]), "1762× faster, 1666× to 2000×");
        assert_eq!(told("faster", 0.8, [0.79, 0.81]), "25% faster, 23% to 27%");
        assert_eq!(told("slower", 1.03, [1.0259, 1.034]), "3.0% slower, 2.5% to 3.4%");
        assert_eq!(told("equivalent", 1.0, [0.9961, 0.9999]), "equivalent, 0.0% to 0.4% faster");
        assert_eq!(
            told("inconclusive", 0.5, [0.2, 1.25]),
            "inconclusive, 5.0× faster to 25% slower"
        );
        assert_eq!(told("inconclusive", 1.02, [1.005, 1.04]), "inconclusive, 0.5% to 4.0% slower");
    }
}
