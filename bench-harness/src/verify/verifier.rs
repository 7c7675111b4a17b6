//! What the targets of one version of a case are held to.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use kernmark_core::codes::Code;
use kernmark_core::script::CheckSetup;
use kernmark_core::{Buffer, BufferId, Error, Result, Warning};
use kernmark_results::{TargetResult, Verification};
use kernmark_workload::{Case, Disagreement, Policy, Shapes};

use super::inputs::{Inputs, Set};
use super::planted::Planted;
use super::sample::sample;
use super::spreads::Spreads;
use super::trial::Trial;
use super::trivial;
use crate::record::Findings;
use crate::shared::{SharedMemory, Stored};
use crate::targets::Target;
use crate::{Options, buffers};

pub struct Verifier {
    pub(super) case: Arc<Case>,
    pub(super) inputs: Inputs,
    /// Why `[prepare]` has made no inputs, which then fails every target.
    pub(super) unprepared: Option<Error>,
    /// On the declared inputs, one for each [`Set`].
    pub(super) declared: [Trial; 2],
    /// On other weights, and then on inputs outside the declared range.
    pub(super) trials: Vec<Trial>,
    pub(super) planted: Planted,
    /// The outputs whose first answer would pass for the second, so that a stale one cannot show.
    pub(super) unchanging: Vec<BufferId>,
    pub(super) reference: Option<Target>,
    /// What has been measured, by the key of a trial's first answer.
    pub(super) spreads: RefCell<HashMap<u64, Rc<Spreads>>>,
    /// For a graph in a coarse type, how far off each output has been found to get by rounding.
    pub(super) whole_bounds: Rc<RefCell<BTreeMap<BufferId, f64>>>,
    /// For each configuration that is another file, what that file's own targets are held to.
    pub(super) other_files: BTreeMap<usize, Verifier>,
    pub(super) requires_own_kernel: bool,
    /// Whether the run times its targets too.
    pub(super) is_timed: bool,
    /// Under `--against` with no reference, by the id of each target whose answer has changed.
    pub(super) changed_answers: HashMap<String, Warning>,
    /// Warnings that hold for every target of the case.
    pub warnings: Vec<Warning>,
}

impl Verifier {
    /// A verifier that knows the case's `expected` files.
    pub(super) fn new(case: &Arc<Case>, options: &Options, shared: &SharedMemory) -> Result<Self> {
        let runs_own_check = case.policy.own_check.is_some() && !options.no_verify;
        let setup = CheckSetup { runs_own_check, ..CheckSetup::default() };
        let mut verifier = Self {
            case: Arc::clone(case),
            inputs: Inputs::new(case, options.seed, shared)?,
            unprepared: None,
            declared: [Set::First, Set::Second].map(|set| Trial::new(set, setup)),
            trials: Vec::new(),
            planted: Planted::default(),
            unchanging: Vec::new(),
            reference: None,
            spreads: RefCell::default(),
            whole_bounds: Rc::default(),
            other_files: BTreeMap::new(),
            requires_own_kernel: options.require_own_kernel,
            is_timed: !options.verify_only,
            changed_answers: HashMap::new(),
            warnings: case.warnings.clone(),
        };
        for (id, tensor) in case.expected.iter().filter(|_| !options.no_verify) {
            let stored = shared.store((&**tensor).into())?;
            verifier.expect(*id, [stored.clone(), stored], shared)?;
        }
        let are_zeros = case.inputs().all(|(buffer, fill)| fill.is_zero(buffer));
        if case.inputs().count() > 0 && are_zeros && case.preparation.is_none() {
            verifier.warnings.push(zero_inputs());
        }
        if options.values.is_none() && !options.verify_only {
            verifier.warnings.extend(not_probed(case));
        }
        // A tolerance of the user's says how near the other files must be.
        let is_given = verifier.outputs().any(|id| case.rule(id).tolerance.is_given());
        let others = (1..case.configurations.len())
            .filter(|_| case.policy.allows_approximations && !is_given);
        for index in others {
            let own = Self::new(&Arc::new(case.of_configuration(index)), options, shared)?;
            verifier.other_files.insert(index, own);
        }
        Ok(verifier)
    }

    pub(super) fn first(&self) -> &Trial {
        &self.declared[Set::First as usize]
    }

    /// Takes inputs that the reference has drawn, for the targets of every file.
    pub(super) fn take_drawn(
        &mut self,
        set: Set,
        drawn: &[(BufferId, Stored)],
        shared: &SharedMemory,
    ) -> Result<()> {
        self.inputs.take_drawn(&self.case, set, drawn, shared)?;
        self.other_files.values_mut().try_for_each(|own| own.take_drawn(set, drawn, shared))
    }

    /// Sets an output's right answers, for the first set of inputs and the second.
    pub(super) fn expect(
        &mut self,
        id: BufferId,
        stored: [Stored; 2],
        shared: &SharedMemory,
    ) -> Result<()> {
        let (rule, name) = (self.case.rule(id), &self.case.buffers[id].name);
        let is_given = self.case.expected.iter().any(|(own, _)| *own == id);
        if rule.is_random && !is_given || rule.has_own_check {
            return Ok(());
        }
        for (trial, stored) in self.declared.iter_mut().zip(stored.clone()) {
            let is_state = self.case.buffers[id].is_input() && !is_given;
            let writes =
                if is_state { trial.writes(&self.inputs, &self.case.buffers) } else { Vec::new() };
            trial.expect(id, stored, &self.case, &writes, shared)?;
        }
        // From both answers, since a lone sum may come out near zero by chance.
        let magnitude =
            self.declared.iter().map(|trial| trial.answers[&id].magnitude).fold(0.0, f64::max);
        for answer in self.declared.iter_mut().filter_map(|trial| trial.answers.get_mut(&id)) {
            (answer.magnitude, answer.is_given) = (magnitude, is_given);
        }

        let (first, second) = (shared.map(&stored[0])?, shared.map(&stored[1])?);
        let (first, second) = (first.elements(), second.elements());
        let bounds = self.first().answers[&id].fixed_bounds(&rule, first.element, Set::First);
        if first
            .bits()
            .zip(second.bits())
            .all(|(old, new)| buffers::is_within(first.element, old, new, bounds))
        {
            self.unchanging.push(id);
        }
        let void =
            if first.element.is_float() { buffers::count_void(first, bounds.poison) } else { 0 };
        if void > 0 {
            let message = format!(
                "{void} of {} expected elements of `{name}` are NaN or were never written, and prove \
                 little; check the reference and its inputs",
                first.count()
            );
            self.warnings.push(Warning::new(Code::VoidOutput, message));
        }
        if first.count() == 0 {
            self.warnings.push(empty_output(name));
        }
        Ok(())
    }

    /// Whether the reference leaves every buffer as it was, or there is none to change.
    pub(super) fn has_no_effect(&self, shared: &SharedMemory) -> Result<bool> {
        let writes = self.first().writes(&self.inputs, &self.case.buffers);
        for id in self.outputs() {
            let before =
                writes.iter().find(|(own, _)| *own == id && self.case.buffers[id].is_input());
            let Some(((_, before), answer)) = before.zip(self.first().answers.get(&id)) else {
                return Ok(false);
            };
            let (buffer, after) = (&self.case.buffers[id], shared.map(&answer.stored)?);
            let is_same =
                |(index, value): &(usize, f64)| after.elements().value_at(*index) == *value;
            if !sample(before, buffer, shared)?.iter().all(is_same)
                || before.to_bytes(buffer, shared)? != after.elements().bytes
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A target's buffers, with what a function returns in the shape of its right answer.
    pub(super) fn shaped(&self, target: &Target) -> Vec<Buffer> {
        let mut buffers = target.buffers().to_vec();
        for (id, answer) in
            self.first().answers.iter().filter(|_| self.case.policy.shapes == Shapes::Returned)
        {
            buffers[*id].shape.clone_from(&answer.stored.shape);
        }
        buffers
    }

    pub(super) fn outputs(&self) -> impl Iterator<Item = BufferId> {
        (0..self.case.buffers.len()).filter(|id| self.case.buffers[*id].is_output())
    }

    /// The outputs that nothing is expected of.
    pub(super) fn unchecked(&self) -> impl Iterator<Item = BufferId> {
        let has_own_check =
            |id: &BufferId| self.first().setup.runs_own_check && self.case.rule(*id).has_own_check;
        self.outputs()
            .filter(move |id| !self.first().answers.contains_key(id) && !has_own_check(id))
    }

    pub fn is_reference(&self, target: &Target) -> bool {
        self.reference.as_ref().is_some_and(|reference| reference.id() == target.id())
    }

    /// What a target that passed every check can claim, short of what those checks found.
    pub fn verification(&self, target: &Target) -> Verification {
        if self.is_reference(target) && self.case.expected.is_empty() {
            Verification::Reference
        } else if self.first().answers.is_empty() && !self.first().setup.runs_own_check {
            Verification::Unverified
        } else {
            Verification::Passed
        }
    }

    /// The trials that code is timed on too, where it is not trusted.
    pub fn timed_trials(&self) -> impl Iterator<Item = &Trial> {
        let Policy { is_trusted, disagreement, .. } = self.case.policy;
        self.trials.iter().filter(move |_| !is_trusted && disagreement == Disagreement::Wrong)
    }

    /// Says what the checks that a row passed have shown.
    pub fn conclude(&self, row: &mut TargetResult, target: &Target, mut findings: Findings) {
        row.verification = self.verification(target);
        row.own_kernel_share = findings.examined.own_kernel_share;
        row.call_memory_bytes = findings.examined.call_memory_bytes;
        row.warnings.retain(|own| self.warnings.iter().all(|warning| warning.code != own.code));
        row.warnings.extend(self.warnings.iter().cloned());
        row.warnings.extend(self.changed_answers.get(&row.id).cloned());
        row.warnings.append(&mut findings.warnings);
        if row.verification != Verification::Passed {
            return;
        }

        let is_empty =
            |id| self.first().answers.get(&id).is_some_and(|answer| answer.stored.byte_len() == 0);
        findings
            .trivial
            .iter_mut()
            .filter(|(id, _)| self.planted.moves(**id))
            .for_each(|(_, own)| own.clear());
        row.warnings.extend(trivial::conclude(&self.case, &findings, is_empty));
        row.warnings.extend(
            self.case.policy.unverifiable.iter().map(|why| Warning::new(Code::NotVerifiable, why)),
        );
        let doubts = [Code::TrivialAnswer, Code::NotVerifiable, Code::ShapeByData];
        if row.warnings.iter().any(|warning| doubts.iter().any(|code| warning.is(*code))) {
            row.verification = Verification::Unverified;
        } else if findings.is_approximate {
            row.verification = Verification::Approximate;
        }

        let unchecked = self.unchecked().filter(|id| !self.case.rule(*id).is_random);
        let names: Vec<_> = unchecked.map(|id| &*self.case.buffers[id].name).collect();
        if !names.is_empty() {
            let message = format!(
                "nothing checks `{}`; give it `expected`, or name a reference",
                names.join("`, `")
            );
            row.warnings.push(Warning::new(Code::PartlyVerified, message));
        }
    }
}

pub(super) fn zero_inputs() -> Warning {
    let message = "every input is zero, on which hardware and kernels are faster; use random ones";
    Warning::new(Code::ZeroInputs, message)
}

pub(super) fn empty_output(name: &str) -> Warning {
    let message = format!(
        "`{name}` has no elements, so the time may leave out most of the work; give inputs in which there is something to find"
    );
    Warning::new(Code::EmptyOutput, message)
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
