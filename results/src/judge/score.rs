//! The score of a run of problems.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use kernmark_core::codes::Code;

use crate::{Comparison, Overall, Results, Score, Status, TargetResult, Verdict, Verification};

/// The speed-ups that `fast_p` is given for.
const SPEED_UPS: [f64; 3] = [1.0, 1.5, 2.0];

/// What became of one problem.
pub struct Problem<'a> {
    /// The reference's row, and then the candidates'.
    pub rows: &'a [TargetResult],
    /// The right candidate whose speed-up is surest.
    pub best: Option<(&'a TargetResult, Option<&'a Comparison>)>,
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

/// `None` for a run with no problem. A workload is one problem, however many cases it has.
pub fn score(results: &Results) -> Option<Score> {
    let mut problems: IndexMap<&str, IndexMap<&str, Vec<&TargetResult>>> = IndexMap::new();
    for row in results.results.iter().filter(|row| row.problem) {
        let candidates = problems.entry(&row.workload).or_default();
        if row.is_candidate() {
            candidates.entry(&row.variant).or_default().push(row);
        }
    }
    let references =
        results.results.iter().filter(|row| row.verification == Verification::Reference);
    let references: HashSet<_> = references.map(|row| &row.id).collect();
    let against_one = results.comparisons.iter().filter(|own| references.contains(&own.baseline));
    let comparisons: HashMap<_, _> = against_one.map(|own| (&own.candidate, own)).collect();
    let best_of = |candidates: &IndexMap<&str, Vec<&TargetResult>>| {
        let right = candidates.values().filter(|rows| is_right(rows));
        right.map(|rows| sure_speed_up(rows, &comparisons, &results.overall)).reduce(f64::max)
    };
    let speed_ups: Vec<_> = problems.values().filter_map(best_of).collect();
    let share = |least: &f64| {
        let faster = speed_ups.iter().filter(|own| *own > least).count();
        (least.to_string(), faster as f64 / problems.len() as f64)
    };
    (!problems.is_empty()).then(|| Score {
        problems: problems.len(),
        correct: speed_ups.len(),
        fast_p: SPEED_UPS.iter().map(share).collect(),
    })
}

/// Of one candidate's rows. A case that is only a test may have an answer that proves nothing.
fn is_right(rows: &[&TargetResult]) -> bool {
    let has_passed = |row: &&TargetResult| row.verification == Verification::Passed;
    rows.iter().any(has_passed)
        && rows
            .iter()
            .all(|row| row.status == Status::Ok && (has_passed(row) || row.time.is_none()))
}

/// The least speed-up within a candidate's interval. It is 0 unless that is called faster, on a machine
/// that no other program held.
fn sure_speed_up(
    rows: &[&TargetResult],
    comparisons: &HashMap<&String, &Comparison>,
    overall: &[Overall],
) -> f64 {
    let timed = || rows.iter().filter(|row| row.time.is_some());
    let is_sound = |row: &&TargetResult| {
        comparisons.contains_key(&row.id)
            && !row.warnings.iter().any(|own| own.is(Code::BusyMachine))
    };
    if !timed().all(is_sound) {
        return 0.0;
    }
    let is_its = |own: &&Overall| rows.iter().any(|row| row.id == own.worst);
    let mut verdicts: Vec<_> =
        overall.iter().filter(is_its).map(|own| (own.verdict, own.interval)).collect();
    if verdicts.is_empty() {
        verdicts.extend(
            timed().map(|row| (comparisons[&row.id].verdict, comparisons[&row.id].interval)),
        );
    }
    let least = |own: (Verdict, Option<[f64; 2]>)| match own {
        (Verdict::Faster, Some([_, high])) => 1.0 / high,
        _ => 0.0,
    };
    verdicts.into_iter().map(least).reduce(f64::min).unwrap_or(0.0)
}
