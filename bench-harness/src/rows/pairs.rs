//! Sets each row of a case against its baseline.

use std::collections::BTreeMap;

use kernmark_core::Warning;
use kernmark_core::codes::Code;
use kernmark_core::text::four_digits;
use kernmark_results::judge::{Pairing, compare_rows, conclude};
use kernmark_results::stats::{self, Estimate};
use kernmark_results::{Comparison, Isolation, TargetResult, Verdict, row_differences};

use super::feedback::add_verdict;
use crate::Options;
use crate::plan::CasePlan;
use crate::record::{Launching, TrialTime};

/// A trial's ratio counts where it is this much higher than the usual one, in the median and in three
/// generations of four. A gain that is smaller than that must not be lost on a trial either.
const CLEARLY_WORSE: f64 = 1.15;
const SLIGHTLY_WORSE: f64 = 1.05;

/// `rows`, `launchings` and `on_trials` have an entry for each target of the plan. Each gets the warnings about its comparison.
pub fn compare_pairs(
    plan: &CasePlan,
    rows: &mut [Option<TargetResult>],
    launchings: &[Launching],
    on_trials: &[Vec<TrialTime>],
    options: &Options,
    isolation: Isolation,
) -> Vec<Comparison> {
    let mut comparisons = Vec::new();
    for &(baseline, candidate) in &plan.pairs {
        let launched = [&launchings[baseline], &launchings[candidate]];
        let on_trials = [&on_trials[baseline][..], &on_trials[candidate]];
        let Ok([Some(baseline), Some(candidate)]) = rows.get_disjoint_mut([baseline, candidate])
        else {
            continue;
        };
        if let Some(mut comparison) = compare(baseline, candidate, options, isolation) {
            comparison.warnings.extend(launch_difference(baseline, candidate, launched));
            hold_to_trials(&mut comparison, [baseline, candidate], on_trials, options.margin);
            candidate.warnings.extend(comparison.warnings.iter().cloned());
            add_verdict(candidate, &comparison);
            comparisons.push(comparison);
        } else if candidate.time.is_some() {
            let message =
                format!("its baseline {} has no time; mend that, or choose another", baseline.id);
            candidate.warnings.push(Warning::new(Code::NoBaseline, message));
        }
    }
    if let Some(cause) = why_unpaired(plan, options) {
        let is_paired = |index| {
            plan.pairs.iter().any(|&(baseline, candidate)| index == baseline || index == candidate)
        };
        for (index, row) in rows.iter_mut().enumerate() {
            if let Some(row) = row
                && row.time.is_some()
                && !is_paired(index)
            {
                row.warnings.push(Warning::new(
                    Code::NoBaseline,
                    format!("{cause}, so it is compared with nothing; mend the baseline, or choose another"),
                ));
            }
        }
    }
    comparisons
}

fn compare(
    baseline: &TargetResult,
    candidate: &TargetResult,
    options: &Options,
    isolation: Isolation,
) -> Option<Comparison> {
    let mut comparison = compare_rows(baseline, candidate, Pairing::Interleaved, options.margin)?;
    if isolation == Isolation::InProcess {
        let remedy =
            if options.in_caller { "give a file to `kernmark run`" } else { "use `main_with`" };
        let message = format!(
            "it ran in the caller's process, which may favour one side a little; for a verdict to publish, {remedy}"
        );
        comparison.warnings.push(Warning::new(Code::InProcess, message));
    }
    if candidate.against != baseline.against {
        comparison.warnings.extend(row_differences(baseline, candidate));
    }
    Some(comparison)
}

/// Where a candidate that is faster gains clearly less on some trial, the verdict is that trial's.
fn hold_to_trials(
    comparison: &mut Comparison,
    rows: [&TargetResult; 2],
    [old, new]: [&[TrialTime]; 2],
    margin: f64,
) {
    let mut by_trial: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for own in new {
        let twin =
            old.iter().find(|old| (&old.when, old.generation) == (&own.when, own.generation));
        by_trial
            .entry(&own.when)
            .or_default()
            .extend(twin.map(|old| (own.quartile_ns / old.quartile_ns).ln()));
    }
    let usual = comparison.ratio.ln();
    let (slightly, clearly) =
        (SLIGHTLY_WORSE.ln().min(-0.5 * usual), CLEARLY_WORSE.ln().min(-0.75 * usual));
    let is_worse = |logs: &[f64]| {
        let worse = logs.iter().filter(|own| **own > usual + slightly).count();
        !logs.is_empty() && 4 * worse >= 3 * logs.len() && stats::median(logs) > usual + clearly
    };
    let worse =
        by_trial.iter().filter(|(_, logs)| is_worse(logs) && comparison.verdict == Verdict::Faster);
    let estimates = worse.filter_map(|(when, logs)| Some((when, Estimate::of(logs)?)));
    let Some((when, worst)) = estimates.max_by(|a, b| a.1.value.total_cmp(&b.1.value)) else {
        return;
    };
    let message = format!(
        "it takes {} times the baseline's time on the usual inputs but {} times {when}, so that is its verdict",
        four_digits(comparison.ratio),
        four_digits(worst.value.exp())
    );
    comparison.warnings.push(Warning::new(Code::SlowerOnTrial, message));
    conclude(comparison, worst, rows, margin);
}

/// Whether two rows of one card were launched in ways that cost differently.
fn launch_difference(
    baseline: &TargetResult,
    candidate: &TargetResult,
    [first, second]: [&Launching; 2],
) -> Option<Warning> {
    let (old, new) = (baseline.mode.as_ref()?, candidate.mode.as_ref()?);
    let are_batched = baseline.time.as_ref()?.batch > 1 && candidate.time.as_ref()?.batch > 1;
    let differ =
        first.is_ungated != second.is_ungated || are_batched && first.batching != second.batching;
    let message = format!(
        "it was launched as `{new}` and its baseline as `{old}`, so part of their ratio is the launch"
    );
    (differ && baseline.backend == candidate.backend)
        .then(|| Warning::new(Code::LaunchedDifferently, message))
}

/// Why a target may lack the baseline that the user asked for.
fn why_unpaired(plan: &CasePlan, options: &Options) -> Option<String> {
    if let Some(against) = &options.against {
        return Some(format!("{against} has no such target"));
    }
    let baseline = options.baseline.as_ref()?;
    let is_skipped =
        plan.targets.iter().any(|target| target.is_named(baseline) && !target.can_run());
    is_skipped.then(|| format!("the baseline `{baseline}` was skipped"))
}
