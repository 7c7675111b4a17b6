//! The plan of one case.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use kernmark_core::Result;
use kernmark_core::text::bracketed;

use super::unmeasured::mark_unmeasured;
use crate::Options;
use crate::resolve::Versions;
use crate::targets::{Placer, Target};

/// The most targets that are alive and timed together.
pub const GROUP_SIZE: usize = 8;

/// The targets of one case, with those of its old version.
#[derive(Clone, Default)]
pub struct CasePlan {
    pub targets: Vec<Target>,
    /// A baseline and a candidate, by their indices in `targets`.
    pub pairs: Vec<(usize, usize)>,
}

impl CasePlan {
    pub fn new(versions: &Versions, options: &Options, placer: &mut Placer<'_>) -> Result<Self> {
        let mut new = placer.targets(&versions.workload, &versions.new, None)?;
        let against = options.against.as_deref();
        if against.is_some() && !new.iter().all(Target::can_run) {
            mark_unmeasured(&mut new, versions.old.as_deref(), placer);
        }
        Ok(match &versions.old {
            Some(old) => Self::against(new, &placer.targets(&versions.workload, old, against)?),
            None if against.is_some() => Self::against(new, &[]),
            None => Self::with_baseline(new, options),
        })
    }

    /// Every target that can run against one baseline.
    pub fn with_baseline(targets: Vec<Target>, options: &Options) -> Self {
        let runnable: Vec<_> =
            (0..targets.len()).filter(|&index| targets[index].can_run()).collect();
        let first = |wanted: &dyn Fn(&Target) -> bool| {
            runnable.iter().copied().find(|&p| wanted(&targets[p]))
        };
        // Of several workloads, only some may have the variant.
        let is_here = |baseline: &&str| targets.iter().any(|target| target.is_named(baseline));
        let baseline = match options.baseline.as_deref().filter(is_here) {
            Some(baseline) => first(&|target| target.is_named(baseline)),
            None => first(&|target| target.case.reference == Some(target.configuration))
                .or(first(&|_| true)),
        };
        Self::around(targets, baseline)
    }

    /// Every target that can run against the one at this index.
    pub fn around(targets: Vec<Target>, baseline: Option<usize>) -> Self {
        let runnable = (0..targets.len()).filter(|&index| targets[index].can_run());
        let pair = |candidate| Some((baseline.filter(|b| *b != candidate)?, candidate));
        Self { pairs: runnable.filter_map(pair).collect(), targets }
    }

    /// Each new target against its old twin. An old one with no twin has nothing to tell.
    fn against(new: Vec<Target>, old: &[Target]) -> Self {
        let mut plan = Self::default();
        for target in new {
            let twin =
                old.iter().find(|old| old.is_twin_of(&target) && old.can_run() && target.can_run());
            if let Some(twin) = twin {
                plan.pairs.push((plan.targets.len(), plan.targets.len() + 1));
                plan.targets.push(twin.clone());
            }
            plan.targets.push(target);
        }
        plan
    }

    /// Takes skipped targets out of the pairs. The first other stands in for a baseline that nobody chose.
    pub fn leave_out(&mut self, is_skipped: impl Fn(usize) -> bool, options: &Options) {
        let is_left = |index: &usize| self.targets[*index].can_run() && !is_skipped(*index);
        let stand_in = (0..self.targets.len()).find(is_left);
        let stand_in = stand_in.filter(|_| options.baseline.is_none() && options.against.is_none());
        for (baseline, _) in self.pairs.iter_mut().filter(|(baseline, _)| is_skipped(*baseline)) {
            *baseline = stand_in.unwrap_or(*baseline);
        }
        self.pairs.retain(|(baseline, candidate)| baseline != candidate && !is_skipped(*candidate));
    }

    /// Such as `matmul[n=512]`.
    pub fn name(&self) -> String {
        self.targets
            .first()
            .map(|any| format!("{}{}", any.workload, bracketed(&any.case.axes)))
            .unwrap_or_default()
    }

    /// The indices of each device's configurations.
    pub fn families(&self) -> impl Iterator<Item = Vec<usize>> {
        let mut all: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, target) in self.targets.iter().enumerate() {
            if let Some(family) = target.family()
                && target.can_run()
            {
                all.entry(family).or_default().push(index);
            }
        }
        all.into_values()
    }

    /// The targets that are timed together. A baseline is in every group that has a candidate of it.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for members in self.inseparable() {
            if let Some(last) = groups.last_mut() {
                let added: Vec<_> =
                    members.iter().filter(|member| !last.contains(member)).copied().collect();
                if last.len() + added.len() <= GROUP_SIZE {
                    last.extend(added);
                    continue;
                }
            }
            groups.push(members);
        }
        groups
    }

    /// The sets of targets that must be in one group: a candidate with its baseline, and a device's
    /// configurations with each other, so that they can be compared.
    fn inseparable(&self) -> Vec<Vec<usize>> {
        let mut is_alone: Vec<_> = self.targets.iter().map(Target::can_run).collect();
        let mut candidates: IndexMap<_, Vec<usize>> = IndexMap::new();
        for &(baseline, candidate) in &self.pairs {
            is_alone[baseline] = false;
            is_alone[candidate] = false;
            let family_or_own = self.targets[candidate].family().ok_or(candidate);
            candidates.entry((baseline, family_or_own)).or_default().push(candidate);
        }
        let mut sets = Vec::new();
        for ((baseline, _), all) in &candidates {
            sets.extend(all.chunks(GROUP_SIZE - 1).map(|some| [&[*baseline], some].concat()));
        }
        sets.extend((0..is_alone.len()).filter(|index| is_alone[*index]).map(|index| vec![index]));
        sets
    }
}
