//! Sets each row of a case against its baseline.

use kernmark_core::Warning;
use kernmark_core::codes::Code;
use kernmark_results::judge::{Pairing, compare_rows};
use kernmark_results::{Comparison, Isolation, Status, TargetResult, row_differences};

use crate::Options;
use crate::plan::CasePlan;
use crate::record::Launching;

/// `rows` and `launchings` have an entry for each target of the plan. Each gets the warnings about its comparison.
pub fn compare_pairs(
    plan: &CasePlan,
    rows: &mut [Option<TargetResult>],
    launchings: &[Launching],
    options: &Options,
    isolation: Isolation,
) -> Vec<Comparison> {
    let mut comparisons = Vec::new();
    for &(baseline, candidate) in &plan.pairs {
        let launched = [&launchings[baseline], &launchings[candidate]];
        let Ok([Some(baseline), Some(candidate)]) = rows.get_disjoint_mut([baseline, candidate])
        else {
            continue;
        };
        if let Some(mut comparison) = compare(baseline, candidate, options.margin, isolation) {
            comparison.warnings.extend(launch_difference(baseline, candidate, launched));
            candidate.warnings.extend(comparison.warnings.iter().cloned());
            comparisons.push(comparison);
        } else if candidate.status == Status::Ok {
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
    margin: f64,
    isolation: Isolation,
) -> Option<Comparison> {
    let mut comparison = compare_rows(baseline, candidate, Pairing::Interleaved, margin)?;
    if isolation == Isolation::InProcess {
        let message =
            "it ran in the caller's process, so the interval cannot see noise between processes";
        comparison.warnings.push(Warning::new(Code::InProcess, message));
    }
    if candidate.against != baseline.against {
        comparison.warnings.extend(row_differences(baseline, candidate));
    }
    Some(comparison)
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
