//! The rough rows of configurations that have been timed briefly.

use std::collections::BTreeMap;

use kernmark_results::{TargetResult, Time};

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

    /// The next leaders of a family in which a finalist pays a recurring cost, if they were quicker when
    /// screened than any finalist is in full. `times` are the finalists'.
    pub fn kept_out(
        &self,
        plan: &CasePlan,
        finalists: &[usize],
        times: &[(usize, Time)],
    ) -> Option<Vec<usize>> {
        let next_leaders = |mut family: Vec<usize>| {
            let own =
                times.iter().filter(|(index, _)| family.contains(index)).map(|(_, time)| time);
            let best_ns = own.clone().map(|time| time.median_ns).reduce(f64::min)?;
            own.clone().find(|time| time.is_mean && time.min_ns < best_ns)?;
            let is_quicker = |index: &usize| self.rough_ns(*index).is_some_and(|ns| ns < best_ns);
            family.retain(|index| !finalists.contains(index) && is_quicker(index));
            Some(self.fastest(&family, LEADERS)).filter(|leaders| !leaders.is_empty())
        };
        plan.families().find_map(next_leaders)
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
