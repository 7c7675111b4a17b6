//! Gets the right answers, from a process that has run nothing but the reference.

use std::time::{Duration, Instant};

use kernmark_core::codes::Code;
use kernmark_core::{Level, Result, Warning, log};

use super::inputs::Set;
use super::kept::Kept;
use super::planted::Planted;
use super::verifier::zero_inputs;
use super::{Checker, Verifier, recognise, trials};
use crate::Options;
use crate::record::{Attempt, Record};
use crate::targets::Target;
use crate::worker::{Host, Worker};

/// A model's answers that took longer are kept between runs, and the user hears of those that took far longer.
const WORTH_KEEPING: Duration = Duration::from_millis(300);
const WORTH_TELLING: Duration = Duration::from_secs(10);

/// The process that gave the right answers.
pub struct ReferenceRun<'a> {
    pub target: Target,
    pub record: Record,
    /// Kept only where starting another would be slow.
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
    host.progress.begin_phase(match case.policy.loads_slowly {
        true => "getting the right answers, which --no-verify does without",
        false => "getting the right answers",
    });
    let mut verifier = Verifier::new(case, options, &host.shared)?;
    let reference = reference.filter(|_| !options.no_verify);
    verifier.reference = reference.as_ref().map(Target::id);
    verifier.reference_target.clone_from(&reference);
    if let Some(other) = other_version
        && other.case.described_inputs() == case.described_inputs()
        && other.case.inputs().map(|(own, _)| &own.name).eq(case.inputs().map(|(own, _)| &own.name))
    {
        verifier.inputs.drawn.clone_from(&other.inputs.drawn);
    }
    let has_others = targets.iter().any(|target| !verifier.is_reference(target));
    // Loading a model is slow, and there is no other target to hold to its answers.
    if case.policy.loads_slowly && !has_others {
        return Ok((verifier, None));
    }
    let Some(target) = reference else {
        if case.reference.is_some() && !options.no_verify {
            verifier.warnings.push(no_reference("no device here can run it"));
        }
        return Ok((verifier, None));
    };

    let kept = case.policy.has_fixed_answers.then(|| Kept::of(&target, options.seed)).flatten();
    if let Some(kept) = &kept
        && kept.recall(&mut verifier, &host.shared)?
    {
        log!(&*host.logger, Level::Info, "the right answers are those of an earlier run");
        return Ok((verifier, None));
    }

    let begun = Instant::now();
    let mut run = ReferenceRun { target, record: Record::default(), worker: None };
    let answered = run.answer_both_sets(host, &mut verifier);
    if let Some(kept) = kept.filter(|_| answered.is_ok()) {
        keep_if_slow(host, &kept, &verifier, begun.elapsed());
    }
    match answered {
        Ok(worker) if has_others => run.worker = run.answer_planted(host, &mut verifier, worker)?,
        Ok(worker) => run.worker = Some(worker),
        Err(failure) => {
            run.record.failure = Some(failure.unless_interrupted()?);
            verifier.warnings.push(no_reference("it failed"));
        }
    }
    if let Some(worker) = run.worker.take_if(|worker| worker.is_slow_to_start()) {
        worker.keep(run.target.key());
    }
    run.worker.take_if(|_| !run.target.can_share_a_worker(host));
    Ok((verifier, Some(run)))
}

fn keep_if_slow(host: &Host, kept: &Kept, verifier: &Verifier, took: Duration) {
    let is_kept = took > WORTH_KEEPING && kept.keep(verifier, &host.shared).is_some();
    if took > WORTH_TELLING {
        let later = if is_kept { ", which later runs are spared" } else { "" };
        log!(
            &*host.logger,
            Level::Warning,
            "the right answers took {} s{later}; --no-verify does without them",
            took.as_secs()
        );
    }
}

fn no_reference(why: &str) -> Warning {
    Warning::new(
        Code::NoReference,
        format!("there is no reference to verify it against, since {why}"),
    )
}

impl<'a> ReferenceRun<'a> {
    fn answer_both_sets(&mut self, host: &'a Host, verifier: &mut Verifier) -> Attempt<Worker<'a>> {
        let mut worker = Worker::kept_or_fresh(host, &self.target.key())?;
        let prepared = Checker::new(host, verifier, &self.target).prepare(&mut worker, None)?;
        self.draw_both_sets(host, verifier, &mut worker)?;
        let checker = Checker::new(host, verifier, &self.target).of(&prepared);
        let first = checker.answers(&mut worker, Set::First, &mut self.record)?;
        first.note_first_run(prepared, &mut self.record);
        let second =
            match verifier.case.policy.has_fixed_answers && !verifier.case.has_random_input() {
                true => first.kept.clone(),
                false => checker.answers(&mut worker, Set::Second, &mut self.record)?.kept,
            };
        for ((id, first), (_, second)) in first.kept.into_iter().zip(second) {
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
    ) -> Attempt {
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
