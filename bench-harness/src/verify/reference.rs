//! Gets the right answers, from a process that has run nothing but the reference.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kernmark_core::codes::Code;
use kernmark_core::{Level, Result, Warning, log};
use kernmark_workload::Case;

use super::inputs::Set;
use super::kept::Kept;
use super::other_inputs::Finder;
use super::planted::Planted;
use super::prepared::prepared;
use super::rerun::Rerun;
use super::verifier::zero_inputs;
use super::{Checker, Verifier, recognise};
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
    /// The time of its later iteration.
    usual_ns: u64,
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
    let mut verifier = with_inputs_of(other_version, case, options, host)?;
    verifier.reference = reference.filter(|_| !options.no_verify);
    if verifier.reference.is_none() && case.reference.is_some() && !options.no_verify {
        verifier.warnings.push(no_reference("no device here can run it"));
    }
    let run = answer(host, options, targets, &mut verifier)?;
    if run.as_ref().is_none_or(|run| run.record.failure.is_none()) {
        answer_other_files(host, options, targets, &mut verifier)?;
    }
    let mut steps = case
        .configurations
        .iter()
        .flat_map(|own| &own.bodies)
        .flat_map(|(_, body)| body.steps())
        .flatten();
    if steps.any(|step| step.call.is_some()) && verifier.has_no_effect(&host.shared)? {
        let message = "its call changes no buffer, so the compiler may have removed it; keep its result in an \
                       `out` buffer, as in `*sum = dot(x, y, n)`";
        verifier.warnings.push(Warning::new(Code::NoEffect, message));
    }
    Ok((verifier, run))
}

fn with_inputs_of(
    other: Option<&Verifier>,
    case: &Arc<Case>,
    options: &Options,
    host: &Host,
) -> Result<Verifier> {
    let mut verifier = Verifier::new(case, options, &host.shared)?;
    if let Some(other) = other
        && other.case.described_inputs() == case.described_inputs()
        && other.case.inputs().map(|(own, _)| &own.name).eq(case.inputs().map(|(own, _)| &own.name))
    {
        for set in [Set::First, Set::Second] {
            let drawn = Vec::from_iter(other.inputs.drawn[set as usize].clone());
            verifier.take_drawn(set, &drawn, &host.shared)?;
        }
    }
    for set in [Set::First, Set::Second] {
        match prepared(host, &verifier.inputs, set, &Vec::new()) {
            Ok(made) => verifier.inputs.prepared[set as usize] = made,
            Err(error) => {
                host.check_stop()?;
                verifier.unprepared = Some(error);
                break;
            }
        }
    }
    Ok(verifier)
}

/// A verifier with this target as its reference, on another's inputs. `None` if it fails.
pub(super) fn own_answers(
    host: &Host,
    options: &Options,
    target: &Target,
    other: &Verifier,
) -> Result<Option<Verifier>> {
    let mut verifier = with_inputs_of(Some(other), &target.case, options, host)?;
    verifier.reference = Some(target.clone());
    let mut run = ReferenceRun {
        target: target.clone(),
        record: Record::default(),
        worker: None,
        usual_ns: 0,
    };
    match run.answer_both_sets(host, &mut verifier) {
        Ok(_) => Ok(Some(verifier)),
        Err(failure) => failure.unless_interrupted().map(|_| None),
    }
}

/// Has the reference's engine run each other file that another engine runs too. Where it cannot,
/// that file's targets are only held to the first file.
fn answer_other_files(
    host: &Host,
    options: &Options,
    targets: &[&Target],
    verifier: &mut Verifier,
) -> Result<()> {
    for (index, own) in &mut verifier.other_files {
        let of_file: Vec<_> =
            targets.iter().copied().filter(|target| target.configuration == *index).collect();
        let case = Arc::clone(&own.case);
        own.reference =
            verifier.reference.clone().map(|first| Target { case, configuration: *index, ..first });
        if of_file.len() > 1 {
            answer(host, options, &of_file, own)?;
        }
    }
    Ok(())
}

fn answer<'a>(
    host: &'a Host,
    options: &Options,
    targets: &[&Target],
    verifier: &mut Verifier,
) -> Result<Option<ReferenceRun<'a>>> {
    let has_others = targets.iter().any(|target| !verifier.is_reference(target));
    let is_needed = has_others || !verifier.case.policy.loads_slowly;
    let Some(target) = verifier.reference.clone().filter(|_| is_needed) else { return Ok(None) };

    let kept =
        verifier.case.policy.has_fixed_answers.then(|| Kept::of(&target, options.seed)).flatten();
    if let Some(kept) = &kept
        && kept.recall(verifier, &host.shared)?
    {
        log!(&*host.logger, Level::Info, "the right answers are those of an earlier run");
        return Ok(None);
    }

    let begun = Instant::now();
    let mut run = ReferenceRun { target, record: Record::default(), worker: None, usual_ns: 0 };
    match run.answer_both_sets(host, verifier) {
        Ok(worker) => {
            if let Some(kept) = &kept {
                keep_if_slow(host, kept, verifier, begun.elapsed());
            }
            run.worker = if has_others {
                run.answer_other_inputs(host, verifier, worker)?
            } else {
                Some(worker)
            };
        }
        Err(failure) => {
            run.record.failure = Some(failure.unless_interrupted()?);
            verifier.warnings.push(no_reference("it failed"));
            // It may have been the user's own check that failed on it.
            verifier.declared.iter_mut().for_each(|trial| trial.setup.runs_own_check = false);
        }
    }
    if let Some(worker) = run.worker.take_if(|worker| worker.is_slow_to_start()) {
        worker.keep(run.target.key());
    }
    run.worker.take_if(|_| !run.target.can_share_a_worker(host));
    Ok(Some(run))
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
                true => first.clone(),
                false => checker.answers(&mut worker, Set::Second, &mut self.record)?,
            };
        self.usual_ns = second.run_ns;
        for ((id, first), (_, second)) in first.kept.into_iter().zip(second.kept) {
            verifier.expect(id, [first, second], &host.shared)?;
        }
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
            verifier.take_drawn(set, &drawn, &host.shared)?;
        }
        let [first, second] = &verifier.inputs.drawn;
        let (mut same, mut arrays, mut zero_arrays) = (Vec::new(), 0, 0);
        for (id, stored) in first {
            let own = host.shared.map(stored)?;
            let bytes = own.elements().bytes;
            let other = second.get(id).map(|other| host.shared.map(other)).transpose()?;
            same.extend(other.is_none_or(|other| other.elements().bytes == bytes).then_some(*id));
            arrays += usize::from(!stored.shape.is_empty());
            zero_arrays +=
                usize::from(!stored.shape.is_empty() && bytes.iter().all(|byte| *byte == 0));
        }
        verifier.inputs.same_in_both = same;
        let are_all_drawn = first.len() == verifier.case.inputs().count();
        verifier
            .warnings
            .extend((are_all_drawn && arrays > 0 && zero_arrays == arrays).then(zero_inputs));
        Ok(())
    }

    /// Gets the answers for planted elements and for the trials. Inputs that are too much for the
    /// reference are no failure of its own: they are only not used. Returns its worker, if that lives.
    fn answer_other_inputs(
        &mut self,
        host: &'a Host,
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

        let mut rerun = Rerun::new(host, &self.target).usually_taking(self.usual_ns);
        match outcome {
            Ok(()) => rerun.go_on_with(worker),
            Err(failure) => drop((failure.unless_interrupted()?, worker)),
        }
        let mut finder =
            Finder { host, verifier, rerun: &mut rerun, trials: Vec::new(), warning: None };
        finder.find(self.usual_ns)?;
        let Finder { trials, warning, .. } = finder;
        verifier.trials = trials;
        self.record.findings.warnings.extend(warning);
        Ok(rerun.take_worker())
    }
}
