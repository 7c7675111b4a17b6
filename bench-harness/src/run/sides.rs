//! Gets the right answers for a case, and for its old version under `--against`.

use kernmark_core::{Level, Result, log};

use crate::Options;
use crate::plan::CasePlan;
use crate::targets::{Placer, Target};
use crate::verify::{ReferenceRun, Verifier, compare_with_old, right_answers};
use crate::worker::Host;

/// A verifier for each version that has a target that can run.
pub struct Sides {
    pub new: Option<Verifier>,
    pub old: Option<Verifier>,
}

impl Sides {
    /// With each process of a reference that was tried.
    pub fn find<'a>(
        host: &'a Host,
        options: &Options,
        plan: &CasePlan,
        placer: &mut Placer<'_>,
    ) -> Result<(Self, Vec<ReferenceRun<'a>>)> {
        let runnable = plan.targets.iter().filter(|target| target.can_run());
        let (old, new): (Vec<_>, Vec<_>) = runnable.partition(|target| target.against.is_some());
        let mut runs = Vec::new();
        let new = verifier_for(host, options, &new, None, placer, &mut runs)?;
        let old = verifier_for(host, options, &old, new.as_ref(), placer, &mut runs)?;
        let mut sides = Self { new, old };
        if let (Some(new), Some(old)) = (&mut sides.new, &mut sides.old) {
            let pair = |&(old, new): &(usize, usize)| [&plan.targets[old], &plan.targets[new]];
            let pairs: Vec<_> = plan.pairs.iter().map(pair).collect();
            compare_with_old(host, options, [new, old], &pairs)?;
        }
        Ok((sides, runs))
    }

    pub fn of(&self, target: &Target) -> Option<&Verifier> {
        if target.against.is_some() { self.old.as_ref() } else { self.new.as_ref() }
    }
}

fn verifier_for<'a>(
    host: &'a Host,
    options: &Options,
    targets: &[&Target],
    other_version: Option<&Verifier>,
    placer: &mut Placer<'_>,
    runs: &mut Vec<ReferenceRun<'a>>,
) -> Result<Option<Verifier>> {
    let Some(any) = targets.first() else { return Ok(None) };
    let (mut verifier, mut run) =
        right_answers(host, options, targets, placer.reference(any)?, other_version)?;
    let has_failed = |run: &ReferenceRun<'_>| run.record.failure.is_some();

    // Where one engine refuses a model, another may still give its right answers.
    if let Some(refusing) =
        run.as_ref().filter(|run| has_failed(run) && any.case.policy.has_fixed_answers)
        && let Some(second) = placer.reference_but(any, &refusing.target.backend)?
        && second.device().is_some_and(|device| device.reference)
    {
        let notice =
            format!("{} failed, so {} is the reference", refusing.target.id(), second.id());
        let (second_verifier, second_run) =
            right_answers(host, options, targets, Some(second), None)?;
        if !second_run.as_ref().is_some_and(has_failed) {
            log!(&*host.logger, Level::Warning, "{notice}");
            let is_selected = |run: &ReferenceRun<'_>| {
                targets.iter().any(|target| target.id() == run.target.id())
            };
            runs.extend(run.filter(is_selected));
            verifier = second_verifier;
            run = second_run;
        }
    }
    runs.extend(run);
    Ok(Some(verifier))
}
