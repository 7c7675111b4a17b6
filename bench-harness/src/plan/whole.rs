//! The plan of a whole run.

use kernmark_core::Result;

use super::CasePlan;
use crate::Options;
use crate::resolve::{Versions, preflight};
use crate::targets::{Placer, Target};

pub struct Plan {
    /// Those that have a target.
    pub cases: Vec<PlannedCase>,
    /// Whether the whole run has more than one case, or is split into shards.
    pub is_sweep: bool,
    /// Those of the whole run.
    pub comparisons: usize,
}

/// A case that awaits its turn.
pub struct PlannedCase {
    /// Among all cases. It is the same on every machine.
    pub index: usize,
    /// Such as `matmul[n=512]`.
    pub name: String,
    pub versions: Versions,
    /// For counting and for compiling ahead. A survey may yet move them to another device.
    pub targets: Vec<Target>,
}

impl Plan {
    pub fn new(all: Vec<Versions>, options: &Options, placer: &mut Placer<'_>) -> Result<Self> {
        for backend in &options.backends {
            placer.devices(backend)?;
        }
        let (mut cases, mut comparisons) = (Vec::new(), 0);
        for (index, versions) in all.into_iter().enumerate() {
            let plan = CasePlan::new(&versions, options, placer)?;
            comparisons += plan.pairs.len();
            if !plan.targets.is_empty() {
                cases.push(PlannedCase {
                    index,
                    name: plan.name(),
                    versions,
                    targets: plan.targets,
                });
            }
        }
        let plan = Self { is_sweep: cases.len() > 1, cases, comparisons };
        preflight::check_targets(&plan.targets().collect::<Vec<_>>(), options)?;
        Ok(plan)
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.cases.iter().flat_map(|case| &case.targets)
    }
}
