//! The score of a run of problems.

use std::collections::HashMap;

use kernmark_core::codes::Code;

use crate::{Comparison, Results, Score, Status, TargetResult, Verdict, Verification};

/// The speed-ups that `fast_p` is given for.
const SPEED_UPS: [f64; 3] = [1.0, 1.5, 2.0];

/// What became of one problem.
pub struct Problem<'a> {
    /// The reference's row, and then the candidates'.
    pub rows: &'a [TargetResult],
    /// The right candidate whose speed-up is surest.
    pub best: Option<(&'a TargetResult, Option<&'a Comparison>)>,
}

impl Problem<'_> {
    /// Whether the best candidate is called faster, with its whole interval over a speed-up, on a
    /// machine that no other program held.
    fn is_faster_than(&self, speed_up: f64) -> bool {
        let was_disturbed =
            |row: &TargetResult| row.warnings.iter().any(|own| own.is(Code::BusyMachine));
        let comparison = self.best.filter(|(row, _)| !was_disturbed(row)).and_then(|(_, own)| own);
        comparison
            .is_some_and(|own| own.verdict == Verdict::Faster && 1.0 / at_worst(own) > speed_up)
    }
}

fn at_worst(comparison: &Comparison) -> f64 {
    comparison.interval.map_or(f64::MAX, |[_, high]| high)
}

/// Each problem of a run, with or without a candidate.
pub fn problems(results: &Results) -> Vec<Problem<'_>> {
    let references: Vec<_> =
        results.results.iter().filter(|row| row.verification == Verification::Reference).collect();
    let is_against_one = |own: &&Comparison| references.iter().any(|row| row.id == own.baseline);
    let comparisons: HashMap<_, _> = results
        .comparisons
        .iter()
        .filter(is_against_one)
        .map(|own| (&own.candidate, own))
        .collect();
    let cases = results.results.chunk_by(|a, b| a.case() == b.case());
    let problem = |rows| {
        let is_right = |row: &&TargetResult| {
            row.status == Status::Ok
                && row.verification == Verification::Passed
                && row.is_candidate()
        };
        let right = <[_]>::iter(rows).filter(is_right);
        let worst = |own: Option<&Comparison>| own.map_or(f64::INFINITY, at_worst);
        let best = right
            .map(|row| (row, comparisons.get(&row.id).copied()))
            .min_by(|a, b| worst(a.1).total_cmp(&worst(b.1)));
        Problem { rows, best }
    };
    cases.filter(|rows| rows[0].problem).map(problem).collect()
}

/// `None` for a run with no problem.
pub fn score(results: &Results) -> Option<Score> {
    if !results.results.iter().any(|row| row.problem) {
        return None;
    }
    let all = problems(results);
    let share = |speed_up: &f64| {
        let faster = all.iter().filter(|problem| problem.is_faster_than(*speed_up)).count();
        (speed_up.to_string(), faster as f64 / all.len() as f64)
    };
    Some(Score {
        problems: all.len(),
        correct: all.iter().filter(|problem| problem.best.is_some()).count(),
        fast_p: SPEED_UPS.iter().map(share).collect(),
    })
}
