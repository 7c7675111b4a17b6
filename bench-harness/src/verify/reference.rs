//! Gets the right answers, from a process that has run nothing but the reference.

use kernmark_core::codes::Code;
use kernmark_core::{Result, Warning};

use super::inputs::Set;
use super::planted::Planted;
use super::verifier::zero_inputs;
use super::{Checker, Verifier, recognise, trials};
use crate::Options;
use crate::plan::Target;
use crate::record::{Record, Step};
use crate::worker::{Host, Worker};

/// The process that gave the right answers.
pub struct ReferenceRun<'a> {
    pub target: Target,
    pub record: Record,
    /// Kept only where starting another would be dear.
    pub worker: Option<Worker<'a>>,
}

/// The verifier for `targets`, which are of one case and not none. What goes wrong with the
/// reference is in its record. Python's inputs are those of the other version, where they fit.
pub fn right_answers<'a>(
    host: &'a Host,
    options: &Options,
    targets: &[&Target],
    reference: Option<Target>,
    other_version: Option<&Verifier>,
) -> Result<(Verifier, Option<ReferenceRun<'a>>)> {
    let case = &targets[0].case;
    host.progress.begin_phase("getting the right answers");
    let mut verifier = Verifier::new(case, options, &host.shared)?;
    verifier.reference = reference.as_ref().map(Target::id);
    if let Some(other) = other_version
        && other.case.described_inputs() == case.described_inputs()
        && other.case.inputs().map(|(own, _)| &own.name).eq(case.inputs().map(|(own, _)| &own.name))
    {
        verifier.inputs.drawn.clone_from(&other.inputs.drawn);
    }
    let has_others = targets.iter().any(|target| !verifier.is_reference(target));
    // Loading a model is dear, and there is no other target to hold to its answers.
    if case.is_model() && !has_others {
        return Ok((verifier, None));
    }
    let Some(target) = reference else {
        if case.reference.is_some() {
            verifier.warnings.push(no_reference("no device here can run it"));
        }
        return Ok((verifier, None));
    };

    let mut run = ReferenceRun { target, record: Record::default(), worker: None };
    match run.answer_both_sets(host, &mut verifier) {
        Ok(worker) if has_others => run.worker = run.answer_planted(host, &mut verifier, worker)?,
        Ok(worker) => run.worker = Some(worker),
        Err(failure) => {
            run.record.failure = Some(failure.unless_interrupted()?);
            verifier.warnings.push(no_reference("it failed"));
        }
    }
    if let Some(worker) = run.worker.take_if(|worker| worker.is_dear()) {
        worker.keep(run.target.key());
    }
    run.worker.take_if(|_| !run.target.can_share_a_worker(host));
    Ok((verifier, Some(run)))
}

fn no_reference(why: &str) -> Warning {
    Warning::new(
        Code::NoReference,
        format!("there is no reference to verify it against, since {why}"),
    )
}

impl<'a> ReferenceRun<'a> {
    fn answer_both_sets(&mut self, host: &'a Host, verifier: &mut Verifier) -> Step<Worker<'a>> {
        let mut worker = Worker::kept_or_fresh(host, &self.target.key())?;
        let prepared = Checker::new(host, verifier, &self.target).prepare(&mut worker, None)?;
        self.draw_both_sets(host, verifier, &mut worker)?;
        let checker = Checker::new(host, verifier, &self.target).of(&prepared);
        let first = checker.answers(&mut worker, Set::First, &mut self.record)?;
        first.note_first_run(prepared, &mut self.record);
        let second = checker.answers(&mut worker, Set::Second, &mut self.record)?;
        for ((id, first), (_, second)) in first.kept.into_iter().zip(second.kept) {
            verifier.expect(id, [first, second], &host.shared)?;
        }
        verifier.trials = trials::find(verifier, &mut worker, &host.shared)?;
        Ok(worker)
    }

    fn draw_both_sets(
        &self,
        host: &Host,
        verifier: &mut Verifier,
        worker: &mut Worker<'_>,
    ) -> Step {
        for set in [Set::First, Set::Second] {
            let drawn = Checker::new(host, verifier, &self.target).draw(worker, set)?;
            verifier.inputs.drawn[set as usize].extend(drawn);
        }
        let arrays = verifier.inputs.drawn[0].values().filter(|stored| !stored.shape.is_empty());
        let mapped = arrays.map(|stored| host.shared.map(stored)).collect::<Result<Vec<_>>>()?;
        if !mapped.is_empty()
            && mapped.iter().all(|own| own.elements().bytes.iter().all(|byte| *byte == 0))
        {
            verifier.warnings.push(zero_inputs());
        }
        Ok(())
    }

    /// The reference's worker, unless planted inputs were too much for it. That is no failure of
    /// its own: they are only not used.
    fn answer_planted(
        &self,
        host: &Host,
        verifier: &mut Verifier,
        mut worker: Worker<'a>,
    ) -> Result<Option<Worker<'a>>> {
        let (buffers, fills) =
            (&verifier.shaped(&self.target), recognise::fills(verifier, &host.shared)?);
        let mut planted = Planted::default();
        let outcome = planted.find(
            (&verifier.case, &fills),
            buffers,
            &verifier.inputs,
            &mut worker,
            &*host.timer,
        );
        verifier.planted = planted;
        match outcome {
            Ok(()) => Ok(Some(worker)),
            Err(failure) => failure.unless_interrupted().map(|_| None),
        }
    }
}
