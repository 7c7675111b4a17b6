//! Whether a run has passed, and what `--fail-on-regression` finds.

use kernmark_core::codes::Code;
use kernmark_core::{Error, Result};

use super::comparison::verdict;
use crate::{Comparison, Gate, Results, Status, TargetResult, Verdict};

/// Whether no target failed and no gate tripped. It is an error if nothing could run.
pub fn has_passed(results: &Results) -> Result<bool> {
    if results.results.iter().all(|row| row.status == Status::Skipped) {
        return Err(Error::unavailable(
            "nothing could run: no device here fits the variants' languages, --backend and --device; \
             see `kernmark devices`",
        ));
    }
    let has_tripped = results.gate.as_ref().is_some_and(|gate| gate.tripped);
    Ok(!has_tripped && !results.results.iter().any(|row| row.status.is_failure()))
}

/// The gate over all of a run's comparisons and failures.
pub fn gate_of_run(results: &Results) -> Gate {
    let ids = |is_wanted: &dyn Fn(&TargetResult) -> bool| -> Vec<String> {
        let own = results.results.iter().filter(|row| row.against.is_none() && is_wanted(row));
        own.map(|row| row.id.clone()).collect()
    };
    let warned_of = |code| ids(&|row| row.warnings.iter().any(|own| own.is(code)));
    let mut undone = ids(&|row| {
        let is_unmeasured = row.warnings.iter().any(|own| own.is(Code::UnmeasuredChange));
        is_unmeasured && !results.environment.is_new(&row.workload)
    });
    undone.extend(results.interrupted.then(|| "the rest of the run".into()));
    let broken = ids(&|row| row.status.is_failure());
    let mut gate =
        gate(&results.comparisons, &broken, results.environment.margin).with_undone(undone);
    if results.is_all_new() {
        gate.tripped = !gate.regressions.is_empty() || !gate.undone.is_empty();
    }
    if !results.environment.accepts_new_answers {
        gate.changed_answers = warned_of(Code::DifferentAnswer);
        gate.tripped |= !gate.changed_answers.is_empty();
    }
    gate
}

/// Whether any candidate is slower, at a risk of 5% for all comparisons together. `broken` names
/// the targets that are wrong or fail, which count too.
pub fn gate(comparisons: &[Comparison], broken: &[String], margin: f64) -> Gate {
    let judged = comparisons.iter().filter_map(Comparison::log_ratio).count();
    let widened = |own: &Comparison| own.log_ratio()?.interval(own.risk / judged as f64);
    let slower = comparisons.iter().filter(|own| verdict(widened(own), margin) == Verdict::Slower);
    let regressions: Vec<_> =
        slower.map(|own| own.candidate.clone()).chain(broken.iter().cloned()).collect();
    let intervals = comparisons.iter().filter_map(widened);
    let undecided: Vec<_> =
        intervals.filter(|[low, high]| (*low..*high).contains(&(1.0 + margin))).collect();
    Gate {
        changed_answers: Vec::new(),
        undecided: undecided.len(),
        highest_ratio: undecided.iter().map(|[_, high]| *high).reduce(f64::max),
        tripped: judged == 0 || !regressions.is_empty(),
        judged,
        regressions,
        undone: Vec::new(),
    }
}

impl Gate {
    /// The same gate, which also trips on anything that was not measured.
    pub(crate) fn with_undone(self, undone: Vec<String>) -> Self {
        Self { tripped: self.tripped || !undone.is_empty(), undone, ..self }
    }
}
