//! Names the best of each device's configurations.

use std::collections::HashMap;

use kernmark_results::judge::{Pairing, compare_rows};
use kernmark_results::{Best, Comparison, TargetResult, Verdict};

use super::Screened;
use crate::plan::CasePlan;

/// Screening cannot tell apart times that are this near.
const CLOSE: f64 = 1.05;

/// `rows` are those that were measured in full, which alone can be the best.
pub fn best(plan: &CasePlan, rows: &[TargetResult], screened: &Screened, margin: f64) -> Vec<Best> {
    let by_id: HashMap<_, _> = rows.iter().map(|row| (&*row.id, row)).collect();
    let best_of = |indices: Vec<usize>| {
        let full_row = |index: &usize| Some((*index, *by_id.get(&*plan.targets[*index].id())?));
        let full = indices.iter().filter_map(full_row).collect();
        Family { indices, full, screened, margin }.best()
    };
    plan.families().filter(|indices| indices.len() > 1).filter_map(best_of).collect()
}

/// The configurations of one device.
struct Family<'a> {
    indices: Vec<usize>,
    /// Those that were measured in full.
    full: Vec<(usize, &'a TargetResult)>,
    screened: &'a Screened,
    margin: f64,
}

impl Family<'_> {
    fn best(&self) -> Option<Best> {
        let (index, fastest) = self.fastest()?;
        let others = self.timed().filter(|(other, _)| *other != index);
        let mut comparisons: Vec<_> =
            others.filter_map(|(_, row)| self.compare(fastest, row)).collect();
        comparisons.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        let ties = comparisons.iter().filter(|comparison| comparison.verdict != Verdict::Slower);

        let mut best = Best::default();
        best.case = fastest.case();
        best.backend.clone_from(&fastest.backend);
        best.device.clone_from(&fastest.device);
        best.id.clone_from(&fastest.id);
        best.ties = ties.map(|comparison| comparison.candidate.clone()).collect();
        best.close = self.close_to(index);
        best.comparisons = comparisons;
        best.configurations = self.indices.len();
        let rows = self.full.iter().map(|(_, row)| *row).chain(self.only_screened());
        best.failed = rows.filter(|row| row.status.is_failure()).count();
        Some(best)
    }

    fn timed(&self) -> impl Iterator<Item = (usize, &TargetResult)> {
        self.full.iter().copied().filter(|(_, row)| row.time.is_some() && !row.may_be_trivial())
    }

    fn only_screened(&self) -> impl Iterator<Item = &TargetResult> {
        let others =
            self.indices.iter().filter(|index| self.full.iter().all(|(full, _)| full != *index));
        others.filter_map(|index| self.screened.rows.get(index))
    }

    /// Rows of different groups have no rounds in common.
    fn compare(&self, baseline: &TargetResult, candidate: &TargetResult) -> Option<Comparison> {
        compare_rows(baseline, candidate, Pairing::Interleaved, self.margin)
            .or_else(|| compare_rows(baseline, candidate, Pairing::Apart, self.margin))
    }

    /// By ratios to the first, which are sharper than times.
    fn fastest(&self) -> Option<(usize, &TargetResult)> {
        let (_, first) = self.timed().next()?;
        let ratios =
            self.timed().filter_map(|timed| Some((self.compare(first, timed.1)?.ratio, timed)));
        ratios.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, timed)| timed)
    }

    /// The ids of those that were left out although screening could not tell them from this one.
    fn close_to(&self, index: usize) -> Vec<String> {
        let Some(rough_ns) = self.screened.rough_ns(index) else { return Vec::new() };
        let is_close = |row: &&TargetResult| {
            row.time.as_ref().is_some_and(|time| time.min_ns <= rough_ns * CLOSE)
        };
        self.only_screened().filter(is_close).map(|row| row.id.clone()).collect()
    }
}
