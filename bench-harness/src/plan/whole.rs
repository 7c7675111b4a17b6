//! The plan of a whole run.

use std::collections::HashMap;
use std::path::Path;

use kernmark_core::Result;
use kernmark_workload::{OldVersion, Workload};

use super::{CasePlan, Planner, Target, preflight};
use crate::Options;
use crate::scripts::outline;
use crate::worker::Host;

#[derive(Default)]
pub struct Plan {
    /// Those that have a target, each with its index among all. That is the same on every machine.
    pub cases: Vec<(usize, CasePlan)>,
    /// The workloads of `--against`.
    pub old_versions: Vec<Workload>,
    pub against_commit: Option<String>,
    /// Whether the whole run has more than one case, or is split into shards.
    pub is_sweep: bool,
}

impl Plan {
    /// An old version from git is written out in the run's folder.
    pub fn new(
        workloads: &[Workload],
        options: &Options,
        planner: &mut Planner<'_>,
    ) -> Result<Self> {
        for backend in &options.backends {
            planner.devices(backend)?;
        }
        let mut plan = Self::default();
        for (workload, name) in workloads.iter().zip(preflight::distinct_names(workloads)?) {
            match options.against.as_deref().zip(workload.path.as_deref()) {
                Some((against, path)) => {
                    let old = plan.read_old_version(against, path, options, planner.host)?;
                    plan.add_against(&name, workload, (&old, against), planner)?;
                    plan.old_versions.push(old);
                }
                None => {
                    for case in &workload.cases {
                        plan.add(CasePlan::with_baseline(
                            planner.targets(&name, case, None)?,
                            options,
                        ));
                    }
                }
            }
        }
        preflight::check_targets(&plan.targets().collect::<Vec<_>>(), options)?;
        plan.cases.retain(|(_, case)| !case.targets.is_empty());
        Ok(plan)
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.cases.iter().flat_map(|(_, case)| &case.targets)
    }

    fn add(&mut self, case: CasePlan) {
        self.cases.push((self.cases.len(), case));
    }

    fn read_old_version(
        &mut self,
        against: &str,
        path: &Path,
        options: &Options,
        host: &Host,
    ) -> Result<Workload> {
        let version = OldVersion::find(against, path, host.scratch.path())?;
        let read = version.read(&options.overrides()).and_then(|old| outline(host, &old, options));
        let checked = read.and_then(|old| preflight::check_cases(&old, options).map(|()| old));
        self.against_commit = self.against_commit.take().or(version.commit);
        checked.map_err(|error| error.at(format!("--against {against}")))
    }

    fn add_against(
        &mut self,
        name: &str,
        new: &Workload,
        (old, against): (&Workload, &str),
        planner: &mut Planner<'_>,
    ) -> Result<()> {
        let old_cases: HashMap<_, _> = old.cases.iter().map(|case| (&case.axes, case)).collect();
        for case in &new.cases {
            let new_targets = planner.targets(name, case, None)?;
            let old_targets = match old_cases.get(&case.axes) {
                Some(old_case) => planner.targets(name, old_case, Some(against))?,
                None => Vec::new(),
            };
            self.add(CasePlan::against(new_targets, &old_targets));
        }
        Ok(())
    }
}
