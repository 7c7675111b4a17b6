//! Ratios, verdicts and the gate.

use kernmark_core::Warning;

use super::RISK;
use crate::measure::LONG_GENERATION_NS;
use crate::stats::{self, Estimate};
use crate::{Clock, Comparison, Gate, Generation, TargetResult, Verdict};

/// How far the means' ratio must surely be from the best batches' to be worth a warning.
const DISAGREEMENT: f64 = 0.03;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// Of one run, so that a change in the machine's speed cancels round by round.
    Interleaved,
    /// Of two runs.
    Apart,
}

/// One row against another, if both have a time.
pub fn compare_rows(
    baseline: &TargetResult,
    candidate: &TargetResult,
    pairing: Pairing,
    margin: f64,
) -> Option<Comparison> {
    let clocks = [baseline.time.as_ref()?.clock, candidate.time.as_ref()?.clock];
    let clock = if clocks == [Clock::Device; 2] { Clock::Device } else { Clock::Host };
    let (old, new) = (&baseline.samples, &candidate.samples);
    let mean = |process: &Generation| {
        let times: Vec<_> = process.times(clock).collect();
        (!times.is_empty()).then(|| stats::mean(&times).ln())
    };
    let (best, mean) = match pairing {
        Pairing::Interleaved => {
            let pairs = new
                .iter()
                .filter_map(|new| Some((old.iter().find(|old| old.number == new.number)?, new)));
            let best = |(old, new): (&Generation, &Generation)| {
                let rounds = old.bests(clock).zip(new.bests(clock));
                stats::trimmed_mean(rounds.filter_map(|(old, new)| Some((new? / old?).ln())))
            };
            let means = pairs.clone().filter_map(|(old, new)| Some(mean(new)? - mean(old)?));
            (estimate(pairs.filter_map(best))?, estimate(means)?)
        }
        Pairing::Apart => {
            let best = |process: &Generation| {
                stats::trimmed_mean(process.bests(clock).flatten().map(f64::ln))
            };
            let difference = |level: &dyn Fn(&Generation) -> Option<f64>| {
                Some(
                    estimate(new.iter().filter_map(level))?
                        .minus(estimate(old.iter().filter_map(level))?),
                )
            };
            (difference(&best)?, difference(&mean)?)
        }
    };

    let (interval, ratio, mean_ratio) = (best.interval(RISK), best.value.exp(), mean.value.exp());
    let verdict = verdict(interval, margin);
    let disagree = (mean.value - best.value).abs()
        > DISAGREEMENT.max(0.1 * best.value.abs()) + mean.half_width(RISK).unwrap_or(f64::MAX);
    let message = format!(
        "it takes {ratio:.3} times the baseline's time at its best but {mean_ratio:.3} times on average, \
         so some of its iterations differ from the rest; judge by the mean if every one matters"
    );
    Some(Comparison {
        baseline: baseline.id.clone(),
        candidate: candidate.id.clone(),
        clock,
        ratio,
        interval,
        verdict,
        mean_ratio,
        standard_error: best.spread.map(|(error, _)| error),
        degrees_of_freedom: best.spread.map(|(_, freedom)| freedom),
        settle_ns: (verdict == Verdict::Inconclusive)
            .then(|| settling_time(best, new, margin))
            .flatten(),
        warnings: disagree.then(|| Warning::new("mean-disagrees", message)).into_iter().collect(),
    })
}

fn estimate(values: impl Iterator<Item = f64>) -> Option<Estimate> {
    Estimate::of(&values.collect::<Vec<_>>())
}

fn verdict(interval: Option<[f64; 2]>, margin: f64) -> Verdict {
    match interval {
        Some([low, _]) if low > 1.0 + margin => Verdict::Slower,
        Some([_, high]) if high < 1.0 - margin => Verdict::Faster,
        Some([low, high]) if low >= 1.0 - margin && high <= 1.0 + margin => Verdict::Equivalent,
        _ => Verdict::Inconclusive,
    }
}

/// The `--time` whose generations would pull the interval clear of the margin's nearer edge nine
/// times in ten, if the ratio is the true one.
fn settling_time(ratio: Estimate, samples: &[Generation], margin: f64) -> Option<f64> {
    let (error, freedom) = ratio.spread?;
    let room = (ratio.value.exp_m1().abs() - margin).abs();
    let now = samples.len() as f64;
    let is_enough =
        |times: &f64| error / times.sqrt() * stats::student(freedom * times, RISK) < 0.6 * room;
    let times = (1..=12).map(|doublings| 2_f64.powi(doublings)).find(is_enough)?;
    let timed_ns: f64 =
        samples.iter().flat_map(|process| &process.host_ns).map(|ns| *ns as f64).sum();
    Some(times * timed_ns.max(now * LONG_GENERATION_NS)).filter(|ns| *ns < 3600e9)
}

/// Whether any candidate is slower, at a risk of 5% for all comparisons together. `broken` names
/// the targets that are wrong or fail, which count too.
pub fn gate(comparisons: &[Comparison], broken: &[String], margin: f64) -> Gate {
    fn with_spread(comparison: &Comparison) -> Option<(&String, Estimate)> {
        let spread = comparison.standard_error.zip(comparison.degrees_of_freedom)?;
        Some((
            &comparison.candidate,
            Estimate { value: comparison.ratio.ln(), spread: Some(spread) },
        ))
    }
    let judged = comparisons.iter().filter_map(with_spread).count();
    let slower = |(id, ratio): (&String, Estimate)| {
        (verdict(ratio.interval(RISK / judged as f64), margin) == Verdict::Slower)
            .then(|| id.clone())
    };
    let slower = comparisons.iter().filter_map(with_spread).filter_map(slower);
    let regressions: Vec<_> = slower.chain(broken.iter().cloned()).collect();
    Gate { tripped: judged == 0 || !regressions.is_empty(), judged, regressions }
}
