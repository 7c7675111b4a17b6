//! Holds the timed calls that were kept of a candidate to the reference's answers on the same inputs.

use kernmark_core::Warning;
use kernmark_core::codes::Code;
use kernmark_core::script::CheckSetup;
use xxhash_rust::xxh3::Xxh3;

use super::{Checker, Outputs};
use crate::record::{Attempt, Failure, Record};
use crate::targets::Target;
use crate::verify::inputs::Set;
use crate::verify::judge::Judge;
use crate::verify::rerun::Rerun;
use crate::verify::trial::Trial;
use crate::worker::{Contents, Stage, TimedCall, Worker};

impl Checker<'_> {
    /// Compares the timed calls that the worker has kept of a candidate with the reference's.
    pub fn timed_calls(&self, worker: &mut Worker<'_>, record: &mut Record) -> Attempt {
        let Some(reference) = self.verifier.reference.as_ref().filter(|_| self.is_candidate())
        else {
            return Ok(());
        };
        let _scope = self.host.shared.scope()?;
        for call in worker.timed_calls()? {
            let _scope = self.host.shared.scope()?;
            let like = call.trial.and_then(|index| self.verifier.timed_trials().nth(index));
            let kind = if self.verifier.is_timed { "timed" } else { "repeated" };
            let when = format!("in a {kind} call {}", like.map_or("", |trial| &trial.when));
            let in_it = |failure: Failure| failure.when(when.trim_end());
            if self.has_a_rule_of_its_own() {
                // That has judged the call already.
                call.outputs.map_err(|why| in_it(Failure::Wrong(why)))?;
                continue;
            }
            self.timed_call(reference, call, like, record).map_err(in_it)?;
        }
        Ok(())
    }

    fn timed_call(
        &self,
        reference: &Target,
        call: TimedCall,
        like: Option<&Trial>,
        record: &mut Record,
    ) -> Attempt {
        let (case, shared) = (&self.verifier.case, &self.host.shared);
        let outputs = call.outputs.map_err(Failure::Wrong)?;
        let like = like.unwrap_or(self.verifier.first());
        let mut trial = Trial {
            when: "in a timed call".into(),
            is_outside_range: like.is_outside_range,
            ..Trial::new(Set::First, CheckSetup { seed: Some(call.seed), ..like.setup })
        };
        let not_judged = |failure: Failure| match failure.unless_interrupted() {
            Ok(own) => Failure::Skipped(format!(
                "it was not judged, since the reference failed: {}",
                own.into_reason()
            )),
            Err(interruption) => interruption.into(),
        };

        let mut rerun = Rerun::new(self.host, reference);
        let ids: Vec<_> = call.inputs.iter().map(|(id, _)| *id).collect();
        let inputs = rerun
            .run(Stage::AsTimed, call.inputs, trial.setup, ids.into_iter())
            .map_err(not_judged)?;
        let mut digest = Xxh3::new();
        for stored in inputs.values() {
            digest.update(shared.map(stored)?.elements().bytes);
        }
        if digest.digest() != call.digest {
            let message = "its inputs do not follow the seed, so no timed call can be compared; draw them from the \
                           global generator of torch, NumPy or random";
            record.findings.warn_once(Warning::new(Code::NotVerifiable, message));
            return Ok(());
        }
        trial.replaced =
            inputs.into_iter().map(|(id, stored)| (id, Contents::Stored(stored))).collect();
        let writes = trial.writes(&self.verifier.inputs, reference.buffers());
        let answers = match rerun.run(
            Stage::Later,
            writes.clone(),
            trial.setup,
            like.answers.keys().copied(),
        ) {
            Err(failure) if like.is_outside_range => {
                return failure.unless_interrupted().map(drop).map_err(Failure::from);
            }
            answers => answers.map_err(not_judged)?,
        };
        drop(rerun);
        for (id, stored) in answers {
            trial.expect(id, stored, case, &writes, shared)?;
            if let Some(answer) = trial.answers.get_mut(&id) {
                answer.magnitude = answer.magnitude.max(like.answers[&id].magnitude);
                answer.least_atol = like.answers[&id].least_atol;
            }
        }
        let outputs: Vec<_> = outputs.into_iter().map(|(id, stored)| (id, Some(stored))).collect();
        let judge =
            Judge { tests_the_check: false, ..self.judge(&trial, Outputs::Poisoned, record) };
        judge.outputs(&outputs, &mut record.findings)
    }
}
