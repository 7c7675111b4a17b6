//! The checks that one process of a target is enough for: planted elements, the trials, and a profile.

use kernmark_core::Warning;
use kernmark_core::codes::Code;

use super::{Checker, INPUTS_ONLY, Outputs, SCRAMBLED};
use crate::record::{Attempt, Failure, Record};
use crate::verify::Verifier;
use crate::verify::answer::Answer;
use crate::verify::inputs::Set;
use crate::verify::planted::{Doubt, Effort};
use crate::verify::trial::Trial;
use crate::worker::{Check, Readback, Stage, Worker};

/// How often a target with no reference must show the same fault, since its answer may be random.
const CONFIRMATIONS: usize = 6;

impl Checker<'_> {
    /// These follow [`Self::after_timing`], and may be the end of its process.
    pub fn once(&self, worker: &mut Worker<'_>, effort: Effort, record: &mut Record) -> Attempt {
        self.against_itself(worker)?;
        if self.is_candidate() || effort == Effort::Full && self.verifier.is_timed {
            self.examine(worker, record)?;
        }
        if self.verifier.is_reference(self.target) {
            return Ok(());
        }
        if self.is_an_export() {
            return self.export_on_trials(worker, record);
        }
        let Verifier { planted, inputs, trials, .. } = self.verifier;
        let outcome = planted.check(
            &self.verifier.shaped(self.target),
            inputs,
            worker,
            effort,
            &*self.host.timer,
            |doubt| self.is_rounding(doubt),
        );
        self.unless_it_may_differ(outcome, record)?;
        for trial in trials {
            // In screening, a trial that could only warn is left to the full measurement.
            let could_mend = record.findings.trivial.values().any(|guesses| !guesses.is_empty());
            let could_fail = !trial.is_outside_range || self.is_candidate();
            if (effort == Effort::Full || could_fail || could_mend)
                && !self.passes(worker, trial, record)?
            {
                break;
            }
        }
        Ok(())
    }

    /// Whether a float output is within the tolerance that is measured on the planted input.
    fn is_rounding(&self, Doubt { input, output, got, want }: Doubt<'_>) -> Attempt<bool> {
        let (Verifier { case, inputs, .. }, shared) = (self.verifier, &self.host.shared);
        if !want.element().is_float() {
            return Ok(false);
        }
        let _scope = shared.scope()?;
        let mut trial =
            Trial { replaced: vec![input], ..Trial::new(Set::First, Default::default()) };
        let writes = trial.writes(inputs, &case.buffers);
        trial.expect(output, shared.store(want.into())?, case, &writes, shared)?;
        let mut record = Record::default();
        let judge = self.judge(&trial, Outputs::AsLeft, &record);
        match judge.outputs(&[(output, Some(shared.store(got.into())?))], &mut record.findings) {
            Err(Failure::Wrong(_)) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// Other inputs show a branch that was fixed by tracing. An export's weights cannot be moved, and a
    /// coarse one is made for the declared range alone.
    fn export_on_trials(&self, worker: &mut Worker<'_>, record: &mut Record) -> Attempt {
        let is_coarse = self.precision.is_some();
        for trial in
            self.verifier.trials.iter().filter(|own| !own.has_other_weights() && !is_coarse)
        {
            if !self.passes(worker, trial, record)? {
                break;
            }
        }
        Ok(())
    }

    fn examine(&self, worker: &mut Worker<'_>, record: &mut Record) -> Attempt {
        record.findings.examined = worker.examine()?;
        let why = "it ran no kernel of its own, and only torch's operators";
        match record.findings.examined.own_kernel_share {
            Some(0.0) if self.verifier.requires_own_kernel => {
                return Err(Failure::Wrong(why.into()));
            }
            Some(0.0) => record.findings.warn_once(Warning::new(Code::NoOwnKernel, why)),
            _ => {}
        }
        Ok(())
    }

    /// Holds the target to one trial. Where it differs and is not wrong for that, it gets a warning.
    fn passes(&self, worker: &mut Worker<'_>, trial: &Trial, record: &mut Record) -> Attempt<bool> {
        let usual_ns = record.first.as_ref().map_or(u64::MAX, |first| first.run_ns);
        let mut check = |worker: &mut Worker<'_>| {
            self.check(worker, trial, Stage::Later, self.poisoned(trial), Outputs::Poisoned, record)
        };
        let Err(failure) = worker.briefly(usual_ns, &mut check) else { return Ok(true) };
        let failure = failure.unless_interrupted()?;
        let may_differ = trial.is_outside_range || trial.has_other_weights() && self.lacks_weights;
        if self.has_a_rule_of_its_own() {
            // Its suite has no such inputs. Only a failure that was no wrong answer has ended its process.
            let is_alive = matches!(failure, Failure::Wrong(_));
            let wrong =
                Failure::Wrong(failure.into_reason().lines().next().unwrap_or_default().into());
            return self
                .unless_it_may_differ(Err(wrong.when(&trial.when)), record)
                .map(|()| is_alive);
        }
        if self.is_candidate() || !may_differ {
            return Err(failure.at(&trial.when));
        }
        let is_sound =
            matches!(failure, Failure::Wrong(_)) && self.target.capabilities.has_own_process;
        if !is_sound {
            worker.spoil();
        }
        let why = failure.into_reason();
        let why = why.lines().next().unwrap_or_default();
        record.findings.differs_outside_range |= trial.is_outside_range;
        record.findings.warn_once(match trial.is_outside_range {
            true => Warning::new(Code::DiffersOutsideRange, format!("it is right on the declared inputs, but not {}: {why}", trial.when)),
            false => Warning::new(
                Code::NotVerifiable,
                "the reference's weights are all ones or zeros and it holds none of them, so it may be leaving them \
                 out; give the reference random weights",
            ),
        });
        Ok(!trial.is_outside_range)
    }

    /// Where nothing is expected of an output, a call without help must still give what the
    /// target's own poisoned call has just given.
    fn against_itself(&self, worker: &mut Worker<'_>) -> Attempt {
        let (verifier, shared) = (self.verifier, &self.host.shared);
        let mut own = Trial::new(Set::Second, Default::default());
        let inputs_only = verifier.inputs.inputs_only(self.target.buffers(), Set::Second);
        if verifier.unchecked().next().is_none() || inputs_only.len() == self.poisoned(&own).len() {
            return Ok(());
        }
        let _scope = shared.scope()?;
        let record = &mut Record { is_examined: true, ..Record::default() };
        let keep = verifier.unchecked().map(|id| (id, Readback::Keep)).collect();
        for (id, stored) in
            self.run(worker, Check::new(Stage::AsTimed, Vec::new(), keep), record)?.kept
        {
            own.answers.insert(id, Answer { is_given: true, ..Answer::new(stored, shared)? });
        }
        let mut fault = None;
        for _ in 0..CONFIRMATIONS {
            let (mut writes, mut when) = (inputs_only.clone(), INPUTS_ONLY);
            if verifier.case.has_random_input() {
                self.run(
                    worker,
                    Check::new(Stage::Later, self.first_writes(), Vec::new()),
                    record,
                )?;
            } else {
                writes.extend(self.scrambled(verifier.unchecked()));
                when = SCRAMBLED;
            }
            match self.check(worker, &own, Stage::Later, writes, Outputs::AsLeft, record) {
                Err(wrong @ Failure::Wrong(_)) => fault = Some(wrong.when(when)),
                outcome => return outcome.map(drop),
            }
            match self.check(
                worker,
                &own,
                Stage::Later,
                self.poisoned(&own),
                Outputs::AsLeft,
                record,
            ) {
                Ok(_) => {}
                // It differs from itself even with help.
                Err(Failure::Wrong(_)) => return Ok(()),
                Err(error) => return Err(error),
            }
        }
        fault.map_or(Ok(()), Err)
    }
}
