//! One set of inputs, with its right answers.

use std::collections::BTreeMap;

use kernmark_core::script::{CheckSetup, Weights};
use kernmark_core::{Buffer, BufferId, Result, Role};
use kernmark_workload::Case;

use super::answer::Answer;
use super::inputs::{Inputs, Set};
use crate::shared::{SharedMemory, Stored};
use crate::worker::{Changes, Writes, changed, replaced};

pub struct Trial {
    /// What sets it apart, for a reason. It is empty for the declared inputs.
    pub when: String,
    /// Whether its inputs lie outside the range that the user declared.
    pub is_outside_range: bool,
    /// The set that its inputs start from.
    pub set: Set,
    pub changes: Changes,
    /// In place of some of those inputs, changes and all.
    pub replaced: Writes,
    pub setup: CheckSetup,
    pub answers: BTreeMap<BufferId, Answer>,
}

impl Trial {
    /// With no answers yet.
    pub fn new(set: Set, setup: CheckSetup) -> Self {
        let (when, replaced, changes, answers) = Default::default();
        Self { when, is_outside_range: false, set, replaced, changes, setup, answers }
    }

    pub fn has_other_weights(&self) -> bool {
        self.setup.weights != Weights::Usual
    }

    /// Every buffer as it starts, with outputs poisoned.
    pub fn writes(&self, inputs: &Inputs, buffers: &[Buffer]) -> Writes {
        replaced(changed(inputs.all(buffers, self.set), &self.changes), &self.replaced)
    }

    /// Takes an output's right answer.
    pub fn expect(
        &mut self,
        id: BufferId,
        stored: Stored,
        case: &Case,
        writes: &Writes,
        shared: &SharedMemory,
    ) -> Result<()> {
        let mut answer = Answer::new(stored, shared)?;
        if case.buffers[id].role == Role::InOut
            && let Some((_, before)) = writes.iter().find(|(own, _)| *own == id)
        {
            answer.note_state(before, &case.buffers[id], shared)?;
        }
        self.answers.insert(id, answer);
        Ok(())
    }
}
