//! The rough rows of configurations that have been timed briefly.

use std::collections::BTreeMap;

use kernmark_results::TargetResult;

use crate::plan::{CasePlan, GROUP_SIZE};

/// As many as fit in one group with their baseline.
pub const LEADERS: usize = GROUP_SIZE - 1;

#[derive(Default)]
pub struct Screened {
    /// By their targets' indices in the case.
    pub rows: BTreeMap<usize, TargetResult>,
}

impl Screened {
    pub fn rough_ns(&self, index: usize) -> Option<f64> {
        Some(self.rows.get(&index)?.time.as_ref()?.min_ns)
    }

    pub fn fastest(&self, family: &[usize], count: usize) -> Vec<usize> {
        let mut timed: Vec<_> =
            family.iter().filter_map(|index| Some((*index, self.rough_ns(*index)?))).collect();
        timed.sort_by(|a, b| a.1.total_cmp(&b.1));
        timed.into_iter().take(count).map(|(index, _)| index).collect()
    }

    /// The targets that go on to be measured in full: the leaders, and all that were not screened.
    pub fn finalists(&self, plan: &CasePlan) -> Vec<usize> {
        let leaders: Vec<_> =
            plan.families().flat_map(|family| self.fastest(&family, LEADERS)).collect();
        (0..plan.targets.len())
            .filter(|index| !self.rows.contains_key(index) || leaders.contains(index))
            .collect()
    }
}
