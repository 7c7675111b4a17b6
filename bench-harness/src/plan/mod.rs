//! Puts each case's variants on devices, and decides what is compared with what.

mod planner;
mod target;

use crate::Options;
pub use planner::{Planner, is_meant};
pub use target::{Target, bracketed};

/// The most targets that are alive and timed together.
pub const GROUP_SIZE: usize = 8;

/// The targets of one case, with those of its old version.
#[derive(Clone, Default)]
pub struct Contest {
    pub targets: Vec<Target>,
    /// A baseline and a candidate, by their places in `targets`.
    pub pairs: Vec<(usize, usize)>,
}

impl Contest {
    /// Every target that can run against one baseline.
    pub fn with_baseline(targets: Vec<Target>, options: &Options) -> Self {
        let runnable: Vec<_> =
            (0..targets.len()).filter(|&place| targets[place].can_run()).collect();
        let first = |wanted: &dyn Fn(&Target) -> bool| {
            runnable.iter().copied().find(|&p| wanted(&targets[p]))
        };
        // Of several workloads, only some may have the variant.
        let is_here = |baseline: &&str| targets.iter().any(|target| is_named(baseline, target));
        let baseline = match options.baseline.as_deref().filter(is_here) {
            Some(baseline) => first(&|target| is_named(baseline, target)),
            None => {
                first(&|target| target.case.reference == Some(target.form)).or(first(&|_| true))
            }
        };
        Self::around(targets, baseline)
    }

    /// Every target that can run against the one at this place.
    pub fn around(targets: Vec<Target>, baseline: Option<usize>) -> Self {
        let runnable = (0..targets.len()).filter(|&place| targets[place].can_run());
        let pair = |candidate| Some((baseline.filter(|b| *b != candidate)?, candidate));
        Self { pairs: runnable.filter_map(pair).collect(), targets }
    }

    /// Each new target against its old twin. An old one with no twin has nothing to tell.
    pub fn against(new: Vec<Target>, old: &[Target]) -> Self {
        let mut contest = Self::default();
        for target in new {
            let twin =
                old.iter().find(|old| old.is_twin_of(&target) && old.can_run() && target.can_run());
            if let Some(twin) = twin {
                contest.pairs.push((contest.targets.len(), contest.targets.len() + 1));
                contest.targets.push(twin.clone());
            }
            contest.targets.push(target);
        }
        contest
    }

    /// Such as `matmul[n=512]`.
    pub fn case(&self) -> String {
        self.targets
            .first()
            .map(|any| format!("{}{}", any.workload, bracketed(&any.case.axes)))
            .unwrap_or_default()
    }

    /// The targets that are timed together. A baseline is in every group that has a candidate of it.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let mut alone: Vec<_> = self.targets.iter().map(Target::can_run).collect();
        for &(baseline, candidate) in &self.pairs {
            (alone[baseline], alone[candidate]) = (false, false);
        }
        let singles = (0..alone.len()).filter(|&place| alone[place]).map(|place| vec![place]);
        let mut groups: Vec<Vec<usize>> = Vec::new();
        // A device's configurations stay together, so that they can be compared with each other.
        let mut units: indexmap::IndexMap<_, Vec<usize>> = Default::default();
        for &(baseline, candidate) in &self.pairs {
            units
                .entry((baseline, self.targets[candidate].family().ok_or(candidate)))
                .or_default()
                .push(candidate);
        }
        let units = units.iter().flat_map(|((baseline, _), all)| {
            all.chunks(GROUP_SIZE - 1).map(|some| [&[*baseline], some].concat())
        });
        for members in units.chain(singles) {
            let joined = |group: &Vec<usize>| {
                let added = members.iter().filter(|member| !group.contains(member));
                group.iter().chain(added).copied().collect::<Vec<_>>()
            };
            match groups.last_mut() {
                Some(last) if joined(last).len() <= GROUP_SIZE => *last = joined(last),
                _ => groups.push(members),
            }
        }
        groups
    }
}

/// The variant and the backend of `VARIANT[@BACKEND]`.
pub fn split_baseline(baseline: &str) -> (&str, Option<&str>) {
    baseline
        .rsplit_once('@')
        .map_or((baseline, None), |(variant, backend)| (variant, Some(backend)))
}

pub fn is_named(baseline: &str, target: &Target) -> bool {
    let (variant, backend) = split_baseline(baseline);
    target.form().variant == variant && backend.is_none_or(|backend| target.backend == backend)
}
