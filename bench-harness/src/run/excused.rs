//! A sound model that is beyond the built-in engine is no failure of the model.
//!
//! That engine fixes every shape before it runs, and so cannot take a model whose inner shapes follow
//! its data, as a speech model's do.

use kernmark_core::ErrorKind;

use crate::Options;
use crate::plan::{CasePlan, Target};
use crate::record::{Failure, Record};

const BUILT_IN: &str = "cpu-ref";

/// For each target, why it counts as skipped, if it does. None of those stays in a pair.
pub fn excuse(plan: &mut CasePlan, records: &[&Record], options: &Options) -> Vec<Option<String>> {
    let all = || plan.targets.iter().zip(records);
    let has_run = |record: &Record| record.failure.is_none() && record.is_finished();
    let excuse = |(target, record): (&Target, &&Record)| {
        let Some(Failure::Error(error)) = &record.failure else { return None };
        let is_refusal = [ErrorKind::Compile, ErrorKind::Invalid].contains(&error.kind());
        let is_same_model = |other: &Target| {
            other.configuration == target.configuration && other.against == target.against
        };
        let is_sound = all().any(|(other, record)| is_same_model(other) && has_run(record));
        let is_unasked = target.backend == BUILT_IN && options.backends.is_empty();
        (target.case.is_model() && is_unasked && is_refusal && is_sound).then(|| {
            let said = error.to_string();
            format!(
                "only another engine can run it; {}",
                said.split("; ").next().unwrap_or_default()
            )
        })
    };
    let excuses: Vec<_> = all().map(excuse).collect();

    let stand_in = records.iter().position(|record| has_run(record));
    let is_free = options.baseline.is_none() && options.against.is_none();
    for (baseline, _) in &mut plan.pairs {
        if excuses[*baseline].is_some() && is_free {
            *baseline = stand_in.unwrap_or(*baseline);
        }
    }
    plan.pairs
        .retain(|(baseline, candidate)| baseline != candidate && excuses[*candidate].is_none());
    excuses
}
