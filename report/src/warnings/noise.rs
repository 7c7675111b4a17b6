//! One statement for all of a run's warnings about noise.

use kernmark_core::Warning;
use kernmark_core::codes::Code;
use kernmark_results::{Results, TargetResult};

use crate::notes::{reach, reach_in_percent};

/// The codes that name a cause outside the code, each with that cause in words.
const CAUSES: [(Code, &str); 2] = [
    (Code::SharedMachine, "another kernmark run was using it"),
    (Code::BusyMachine, "other programs were running"),
];

pub struct Noise<'a> {
    results: &'a Results,
    cause: Option<&'static str>,
}

impl<'a> Noise<'a> {
    pub fn of(results: &'a Results) -> Self {
        let has = |code: Code| {
            results.results.iter().flat_map(|row| &row.warnings).any(|own| own.is(code))
        };
        Self { results, cause: CAUSES.into_iter().find(|own| has(own.0)).map(|own| own.1) }
    }

    /// Whether [`Self::statement`] speaks for this warning.
    pub fn covers(&self, warning: &Warning) -> bool {
        self.is_symptom(warning) || CAUSES.iter().any(|(code, _)| warning.is(*code))
    }

    /// On a quiet machine, times that move or gather at two levels are the code's own doing.
    fn is_symptom(&self, warning: &Warning) -> bool {
        let may_be_own = warning.is(Code::NotSteady) || warning.is(Code::TwoModes);
        warning.is(Code::Noisy) || may_be_own && self.cause.is_some()
    }

    /// What was noisy, what that means for the answer, and what to do.
    pub fn statement(&self) -> Option<String> {
        let mut text = match (self.cause, self.rough_times()) {
            (Some(cause), rough) => {
                let rough = rough.map(|rough| format!(", and {rough}")).unwrap_or_default();
                format!("the machine was noisy, since {cause}. All times may be long{rough}")
            }
            (None, rough) => format!("the run was noisy, so {}", rough?),
        };
        if self.results.comparisons.iter().any(|own| own.interval.is_some()) {
            text += ". The verdicts allow for noise";
        }
        Some(text + ". Quiet the machine, or raise --time")
    }

    fn rough_times(&self) -> Option<String> {
        let timed = || self.results.results.iter().filter(|row| row.time.is_some());
        let is_rough = |row: &&TargetResult| row.warnings.iter().any(|own| self.is_symptom(own));
        let reaches = timed().filter(is_rough).filter_map(|row| reach(row.time.as_ref()?));
        let worst = reaches.reduce(f64::max).map(reach_in_percent);
        let (count, by) = match (timed().filter(is_rough).count(), timed().count()) {
            (0, _) => return None,
            (_, 1) => ("its one time is rough".into(), "by"),
            (1, all) => (format!("1 of {all} times is rough"), "by"),
            (rough, all) => (format!("{rough} of {all} times are rough"), "by up to"),
        };
        Some(count + &worst.map(|worst| format!(", {by} ±{worst}")).unwrap_or_default())
    }
}
