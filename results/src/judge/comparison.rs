//! Ratios and verdicts.

use kernmark_core::Warning;
use kernmark_core::codes::Code;
use kernmark_core::text::duration;

use super::time::RECURRING_RISK;
use crate::stats::{self, Estimate};
use crate::{Clock, Comparison, Generation, RISK, TargetResult, Verdict};

/// A target's timed part of one generation under `--time`. A longer time buys more generations,
/// since it is processes that differ most.
pub const LONG_GENERATION_NS: f64 = 250e6;

/// How far the means' ratio must surely be from the best batches' to be the verdict.
const DISAGREEMENT: f64 = 0.03;

/// A disagreement that chance gives as seldom as this is a reason to time further.
const SUSPICION: f64 = 0.3;

/// How two rows were timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// Of one run, so that a change in the machine's speed cancels round by round.
    Interleaved,
    /// Of two runs.
    Apart,
}

/// The logarithm of a ratio, in two ways.
struct LogRatios {
    /// From the batch that stands for each round.
    best: Estimate,
    /// From all batches.
    mean: Estimate,
    /// The second less the first in each generation, where they are paired. Another program's stalls
    /// fall on both rows alike, and cancel in it.
    gaps: Vec<f64>,
    risk: f64,
}

impl LogRatios {
    fn least_gap(&self) -> f64 {
        DISAGREEMENT.max(0.1 * self.best.value.abs())
    }

    /// Whether the means' ratio is further from the best batches' than chance explains, at this risk.
    fn has_gap(&self, risk: f64) -> bool {
        let gap = Estimate::of(&self.gaps);
        let least = gap.and_then(|gap| Some(gap.value.abs() - gap.half_width(risk)?));
        least.is_some_and(|least| least > self.least_gap())
    }

    /// A rare stall may fall on one row by chance, but hardly in most generations.
    fn is_gap_usual(&self) -> bool {
        let sign = self.gaps.iter().sum::<f64>().signum();
        let showing = self.gaps.iter().filter(|own| *own * sign > self.least_gap()).count();
        showing >= self.gaps.len() - self.gaps.len() / 6
    }
}

/// Takes the ratio within each round of the generations that both rows have.
fn paired(old: &TargetResult, new: &TargetResult, clock: Clock) -> Option<LogRatios> {
    let (mut bests, mut means, mut gaps) = (Vec::new(), Vec::new(), Vec::new());
    let mut risk = RISK;
    for new_process in &new.samples {
        let number = new_process.readings().number;
        let Some(old_process) = old.samples.iter().find(|old| old.readings().number == number)
        else {
            continue;
        };
        let rounds =
            old_process.rounds(clock, old.values).zip(new_process.rounds(clock, new.values));
        let best = stats::trimmed_mean(rounds.filter_map(|(old, new)| Some((new? / old?).ln())));
        let both = log_mean(old_process, clock).zip(log_mean(new_process, clock));
        let mean = both.map(|(old, new)| new - old);
        bests.extend(best);
        means.extend(mean);
        gaps.extend(mean.zip(best).map(|(mean, best)| mean - best));
        risk = new_process.risk();
    }
    Some(LogRatios { best: Estimate::of(&bests)?, mean: Estimate::of(&means)?, gaps, risk })
}

/// Estimates each row's time on its own.
fn unpaired(old: &TargetResult, new: &TargetResult, clock: Clock) -> Option<LogRatios> {
    let best = |row: &TargetResult| {
        estimate(row.samples.iter().filter_map(|process| {
            stats::trimmed_mean(process.rounds(clock, row.values).flatten().map(f64::ln))
        }))
    };
    let mean = |row: &TargetResult| {
        estimate(row.samples.iter().filter_map(|process| log_mean(process, clock)))
    };
    Some(LogRatios {
        best: best(new)?.minus(best(old)?),
        mean: mean(new)?.minus(mean(old)?),
        gaps: Vec::new(),
        risk: old.samples.last()?.risk().min(new.samples.last()?.risk()),
    })
}

fn log_mean(process: &Generation, clock: Clock) -> Option<f64> {
    let times: Vec<_> = process.times(clock).collect();
    (!times.is_empty()).then(|| stats::mean(&times).ln())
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
    let found = match pairing {
        Pairing::Interleaved => paired(baseline, candidate, clock)?,
        Pairing::Apart => unpaired(baseline, candidate, clock)?,
    };
    let LogRatios { best, mean, risk, .. } = found;
    let (ratio, mean_ratio) = (best.value.exp(), mean.value.exp());
    let is_mean = |row: &TargetResult| row.time.as_ref().is_some_and(|time| time.is_mean);
    let disagree = match pairing {
        Pairing::Interleaved => found.has_gap(RECURRING_RISK) && found.is_gap_usual(),
        Pairing::Apart => {
            (mean.value - best.value).abs() > found.least_gap()
                && (is_mean(baseline) || is_mean(candidate))
        }
    };
    let message = format!(
        "it takes {ratio:.3} times the baseline's time at its best but {mean_ratio:.3} times on average, \
         since one of them pays a cost now and then; the verdict is by the average"
    );
    let mut comparison = Comparison {
        baseline: baseline.id.clone(),
        candidate: candidate.id.clone(),
        clock,
        ratio,
        interval: None,
        verdict: Verdict::Inconclusive,
        mean_ratio,
        standard_error: None,
        degrees_of_freedom: None,
        risk,
        settle_ns: None,
        warnings: Vec::from_iter(disagree.then(|| Warning::new(Code::MeanDisagrees, message))),
    };
    conclude(&mut comparison, if disagree { mean } else { best }, [baseline, candidate], margin);
    Some(comparison)
}

/// Whether one of two interleaved rows may pay a recurring cost that their verdict does not count yet.
pub(super) fn may_hide_a_cost(comparison: &Comparison, [old, new]: [&TargetResult; 2]) -> bool {
    let is_counted = comparison.warnings.iter().any(|own| own.is(Code::MeanDisagrees));
    !is_counted && paired(old, new, comparison.clock).is_some_and(|own| own.has_gap(SUSPICION))
}

/// Gives a comparison the ratio whose logarithm this is, with its interval and its verdict.
pub fn conclude(
    comparison: &mut Comparison,
    log_ratio: Estimate,
    [baseline, candidate]: [&TargetResult; 2],
    margin: f64,
) {
    comparison.ratio = log_ratio.value.exp();
    comparison.standard_error = log_ratio.spread.map(|(error, _)| error);
    comparison.degrees_of_freedom = log_ratio.spread.map(|(_, freedom)| freedom);
    let measured = log_ratio.interval(comparison.risk);
    let as_measured = verdict(measured, margin);
    comparison.settle_ns = (as_measured == Verdict::Inconclusive)
        .then(|| settling_time(log_ratio, &candidate.samples, margin))
        .flatten();

    let hidden = hidden_share(baseline, candidate);
    comparison.interval = measured.map(|[low, high]| [low, high + hidden]);
    comparison.verdict = verdict(comparison.interval, margin);
    if as_measured == Verdict::Faster && comparison.verdict != Verdict::Faster {
        let (hand_over_ns, early_ns) =
            (candidate.hand_over_ns.unwrap_or(0.0), early_ns(baseline, candidate));
        let message = match early_ns > hand_over_ns {
            true => format!(
                "it runs for {} more than its baseline between timed calls, so its gain does not count",
                duration(early_ns)
            ),
            false => format!(
                "its gain is within the {} that handing a call over takes, so it does not count; a longer call may show it",
                duration(hand_over_ns + early_ns)
            ),
        };
        comparison.warnings.push(Warning::new(Code::WithinHandOver, message));
    }
    if comparison.verdict == Verdict::Faster && candidate.may_be_trivial() {
        comparison.verdict = Verdict::Inconclusive;
    }
}

/// The share of the baseline's time that a candidate may have worked for while the clock was not yet or no
/// longer running.
pub(super) fn hidden_share(baseline: &TargetResult, candidate: &TargetResult) -> f64 {
    let both = candidate.hand_over_ns.zip(baseline.time.as_ref());
    both.map_or(0.0, |(hand_over_ns, time)| {
        (hand_over_ns + early_ns(baseline, candidate)) / time.median_ns
    })
}

/// How much longer a candidate runs between two timed calls than its baseline does.
fn early_ns(baseline: &TargetResult, candidate: &TargetResult) -> f64 {
    let both = candidate.between_calls_ns.zip(baseline.between_calls_ns);
    both.map_or(0.0, |(own, usual)| (own - usual).max(0.0))
}

impl Comparison {
    /// The logarithm of its ratio, where that has a standard error.
    #[doc(hidden)]
    pub fn log_ratio(&self) -> Option<Estimate> {
        let spread = self.standard_error.zip(self.degrees_of_freedom)?;
        Some(Estimate { value: self.ratio.ln(), spread: Some(spread) })
    }
}

fn estimate(values: impl Iterator<Item = f64>) -> Option<Estimate> {
    Estimate::of(&values.collect::<Vec<_>>())
}

pub(super) fn verdict(interval: Option<[f64; 2]>, margin: f64) -> Verdict {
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
        samples.iter().flat_map(|process| &process.readings().host_ns).map(|ns| *ns as f64).sum();
    Some(times * timed_ns.max(now * LONG_GENERATION_NS)).filter(|ns| *ns < 3600e9)
}
