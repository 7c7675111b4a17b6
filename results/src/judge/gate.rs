//! Whether a run has passed, and what `--fail-on-regression` finds.

use kernmark_core::{Error, Result};

use super::comparison::verdict;
use crate::stats::{Estimate, RISK};
use crate::{Comparison, Gate, Results, Status, Verdict};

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
    let own = results.results.iter().filter(|row| row.against.is_none());
    let broken: Vec<_> =
        own.filter(|row| row.status.is_failure()).map(|row| row.id.clone()).collect();
    let undone = results.interrupted.then(|| "the rest of the run".into());
    gate(&results.comparisons, &broken, results.environment.margin)
        .with_undone(undone.into_iter().collect())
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
    Gate {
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
