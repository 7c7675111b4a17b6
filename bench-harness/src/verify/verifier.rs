//! What the targets of one version of a case are held to.

use std::collections::BTreeMap;
use std::sync::Arc;

use kernmark_core::codes::Code;
use kernmark_core::contents::Bounds;
use kernmark_core::{Buffer, BufferId, Result, Warning};
use kernmark_results::{Status, TargetResult, Verification};
use kernmark_workload::{Case, Shapes};

use super::answer::Answer;
use super::inputs::{Inputs, Set};
use super::planted::Planted;
use crate::shared::{SharedMemory, Stored};
use crate::targets::Target;
use crate::worker::{Expectation, Readback, Writes};
use crate::{Options, buffers};

/// A check with inputs of its own.
pub struct Trial {
    /// What sets it apart, for the reason.
    pub when: String,
    pub writes: Writes,
    pub readbacks: Vec<(BufferId, Readback)>,
}

pub struct Verifier {
    pub(super) case: Arc<Case>,
    pub(super) inputs: Inputs,
    pub(super) answers: BTreeMap<BufferId, Answer>,
    pub(super) planted: Planted,
    pub(super) trials: Vec<Trial>,
    /// The id of the reference's target.
    pub(super) reference: Option<String>,
    /// The reference's target.
    pub(super) reference_target: Option<Target>,
    /// Warnings that hold for every target of the case.
    pub warnings: Vec<Warning>,
}

impl Verifier {
    /// A verifier that knows the case's `expected` files.
    pub(super) fn new(case: &Arc<Case>, options: &Options, shared: &SharedMemory) -> Result<Self> {
        let mut verifier = Self {
            case: Arc::clone(case),
            inputs: Inputs::new(case, options.seed, shared)?,
            answers: BTreeMap::new(),
            planted: Planted::default(),
            trials: Vec::new(),
            reference: None,
            reference_target: None,
            warnings: case.warnings.clone(),
        };
        for (id, tensor) in case.expected.iter().filter(|_| !options.no_verify) {
            let stored = shared.store((&**tensor).into())?;
            verifier.expect(*id, [stored.clone(), stored], shared)?;
        }
        if case.inputs().count() > 0 && case.inputs().all(|(buffer, fill)| fill.is_zero(buffer)) {
            verifier.warnings.push(zero_inputs());
        }
        if options.values.is_none() {
            verifier.warnings.extend(not_probed(case));
        }
        Ok(verifier)
    }

    /// Sets an output's right answers, for the first set of inputs and the second.
    pub(super) fn expect(
        &mut self,
        id: BufferId,
        stored: [Stored; 2],
        shared: &SharedMemory,
    ) -> Result<()> {
        let rule = self.case.rule(id);
        if rule.is_random && self.case.expected.iter().all(|(own, _)| *own != id) {
            return Ok(());
        }
        let (answer, weakness) = Answer::new(&self.case.buffers[id].name, stored, &rule, shared)?;
        self.answers.insert(id, answer);
        self.warnings.extend(weakness);
        Ok(())
    }

    pub(super) fn expectation(&self, answer: Stored, bounds: Bounds) -> Expectation {
        let (shapes, remedy) =
            (self.case.policy.shapes, self.case.policy.remedies.tolerance.into());
        Expectation {
            answer,
            bounds,
            shapes,
            remedy,
            allowance: None,
            wants_nearness: false,
            mask: None,
        }
    }

    /// Warns if an old version of the case gives another answer to the same inputs. Each version is
    /// held to its own reference, so nothing else would show it.
    pub fn compare_with_old(&mut self, old: &Self, shared: &SharedMemory) -> Result<()> {
        if self.case.described_inputs() != old.case.described_inputs() {
            return Ok(());
        }
        for (id, new_answer) in &self.answers {
            let Buffer { name, element, .. } = &self.case.buffers[*id];
            let twin = old
                .case
                .buffers
                .iter()
                .position(|old| old.name == *name && old.element == *element);
            let Some(old_answer) = twin.and_then(|twin| old.answers.get(&twin)) else { continue };
            let (got, want) = (
                shared.map(new_answer.stored(Set::First))?,
                shared.map(old_answer.stored(Set::First))?,
            );
            let (got, want) = (got.elements(), want.elements());
            let difference = match got.count() == want.count() {
                true => buffers::mismatch(
                    name,
                    got,
                    want,
                    old_answer.bounds(Set::First),
                    self.case.policy.remedies.tolerance,
                ),
                false => Some(format!(
                    "`{name}` has the shape {:?}, expected {:?}",
                    got.shape, want.shape
                )),
            };
            if let Some(difference) = difference {
                let message = format!(
                    "the reference's answer has changed, so check that both versions do the same work: {difference}"
                );
                self.warnings.push(Warning::new(Code::DifferentAnswer, message));
                break;
            }
        }
        Ok(())
    }

    /// A target's buffers, with what a function returns in the shape of its right answer.
    pub(super) fn shaped(&self, target: &Target) -> Vec<Buffer> {
        let mut buffers = target.buffers().to_vec();
        for (id, answer) in
            self.answers.iter().filter(|_| self.case.policy.shapes == Shapes::Returned)
        {
            buffers[*id].shape.clone_from(&answer.stored(Set::First).shape);
        }
        buffers
    }

    pub(super) fn outputs(&self) -> impl Iterator<Item = BufferId> {
        (0..self.case.buffers.len()).filter(|id| self.case.buffers[*id].is_output())
    }

    /// The outputs that nothing is expected of.
    pub(super) fn unchecked(&self) -> impl Iterator<Item = BufferId> {
        self.outputs().filter(|id| !self.answers.contains_key(id))
    }

    pub fn is_reference(&self, target: &Target) -> bool {
        self.reference == Some(target.id())
    }

    /// What a target that passed every check can claim.
    pub fn verification(&self, target: &Target) -> Verification {
        if self.is_reference(target) && self.case.expected.is_empty() {
            Verification::Reference
        } else if self.answers.is_empty() {
            Verification::Unverified
        } else {
            Verification::Passed
        }
    }

    /// Adds the warnings about the checks that a row passed.
    pub fn add_warnings(&self, row: &mut TargetResult) {
        if row.status != Status::Ok {
            return;
        }
        row.warnings.retain(|own| self.warnings.iter().all(|warning| warning.code != own.code));
        row.warnings.extend(self.warnings.iter().cloned());
        let unchecked: Vec<_> = self
            .unchecked()
            .filter(|id| !self.case.rule(*id).is_random)
            .map(|id| &*self.case.buffers[id].name)
            .collect();
        if row.warnings.iter().any(|warning| warning.is(Code::ShapeByData)) {
            row.verification = Verification::Unverified;
        }
        if row.verification == Verification::Passed && !unchecked.is_empty() {
            let names = unchecked.join("`, `");
            let message =
                format!("nothing checks `{names}`; give it `expected`, or name a reference");
            row.warnings.push(Warning::new(Code::PartlyVerified, message));
        }
    }
}

pub(super) fn zero_inputs() -> Warning {
    let message = "every input is zero, on which hardware and kernels are faster; use random ones";
    Warning::new(Code::ZeroInputs, message)
}

/// Says which inputs have no new values, so that the probe cannot see a gain from repeating them.
fn not_probed(case: &Case) -> Option<Warning> {
    let from_files = case.file_inputs();
    let cause = if !from_files.is_empty() {
        format!("the values of `{}` come from a file", from_files.join("`, `"))
    } else if case.inputs().count() > 0 && !case.has_random_input() {
        case.policy.remedies.same_inputs.into()
    } else {
        return None;
    };
    let message = format!(
        "{cause}, so code that gains from seeing them again would go unnoticed; random inputs would show it"
    );
    Some(Warning::new(Code::NotProbed, message))
}
