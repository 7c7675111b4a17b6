//! Judges an output that is not plainly right. Only then is the reference asked what rounding explains.

mod output;

use std::rc::Rc;

use kernmark_core::codes::Code;
use kernmark_core::{BufferId, ElementType, Result, Warning};
use kernmark_workload::Shapes;

use super::Verifier;
use super::spreads::{Nudger, Spreads};
use super::trial::Trial;
use crate::buffers::{self, Elements, Nearness};
use crate::record::{Attempt, Failure, Findings};
use crate::shared::Stored;
use crate::targets::Target;
use crate::worker::Host;

/// Spreads of more elements than this are measured again, so that they take no memory meanwhile.
const MOST_KEPT_SPREADS: usize = 1 << 26;

/// A graph in a coarse type may be off, as a whole, by so many times what nudges move it.
const WHOLE_SPREADS: f64 = 8.0;

/// No model that is further off is the same model.
pub const MOST_OFF: f64 = 0.5;

/// One target's outputs on one trial.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub host: &'a Host,
    pub verifier: &'a Verifier,
    pub target: &'a Target,
    /// The coarsest type that its engine says it computes in.
    pub precision: Option<ElementType>,
    pub trial: &'a Trial,
    /// Whether what the reference leaves unwritten may hold an earlier call's values.
    pub skips_unwritten: bool,
    /// Whether the trivial answers are tried too.
    pub tests_the_check: bool,
}

impl<'a> Judge<'a> {
    fn nudger(&self, reference: &'a Target) -> Result<Nudger<'_>> {
        Nudger::new(self.host, reference, self.trial, &self.verifier.inputs)
    }

    /// They are measured once for a trial. `None` where there is no reference to ask.
    fn spreads(&self) -> Result<Option<Rc<Spreads>>> {
        let (Some(reference), Some(first)) =
            (&self.verifier.reference, self.trial.answers.values().next())
        else {
            return Ok(None);
        };
        if let Some(known) = self.verifier.spreads.borrow().get(&first.stored.key) {
            return Ok(Some(Rc::clone(known)));
        }
        self.host.progress.begin_phase("measuring what rounding explains");
        let measured = self.trial.answers.iter().filter(|(_, answer)| !answer.is_given);
        let ids: Vec<_> = measured.map(|(id, _)| *id).collect();
        let spreads = Rc::new(self.nudger(reference)?.measure(&ids)?);
        let mut kept = self.verifier.spreads.borrow_mut();
        let elements =
            |own: &Rc<Spreads>| own.outputs.values().map(|moves| moves.own.len()).sum::<usize>();
        if kept.values().map(elements).sum::<usize>() > MOST_KEPT_SPREADS {
            kept.clear();
        }
        kept.insert(first.stored.key, Rc::clone(&spreads));
        Ok(Some(spreads))
    }

    /// Whether the reference gives the same answer again.
    pub fn is_repeatable(&self) -> Result<bool> {
        Ok(self.spreads()?.is_none_or(|own| own.is_repeatable))
    }

    /// An output as a reference of 16 bits gives it when it computes in f32, if it can. The caller frees that.
    fn widened(&self, id: BufferId) -> Result<Option<Stored>> {
        let Some(reference) = &self.verifier.reference else { return Ok(None) };
        let widened = self.nudger(reference)?.widened(id)?;
        Ok(widened.filter(|own| own.shape == self.trial.answers[&id].stored.shape))
    }

    /// Says of each element of an output whether it is looked at, and is no padding.
    pub fn real_positions(
        &self,
        id: BufferId,
        want: Elements<'_>,
    ) -> Result<impl Fn(usize) -> bool + Sync + use<>> {
        let Verifier { case, inputs, .. } = self.verifier;
        let mask = inputs.mask_for(case, &case.buffers[id].name, want.shape);
        let mapped = mask.as_ref().map(|own| self.host.shared.map(own)).transpose()?;
        let is_real: Vec<_> = mapped
            .iter()
            .flat_map(|own| own.elements().values())
            .map(|value| value != 0.0)
            .collect();
        let of_a_position = (want.count() / is_real.len().max(1)).max(1);
        Ok(move |index: usize| {
            is_real.is_empty() || is_real.get(index / of_a_position) != Some(&false)
        })
    }

    /// Why an output cannot be compared element by element, if it cannot. A file may be flat where its
    /// buffer is not, and engines differ in the shape of a lone number.
    pub fn other_shape(
        &self,
        id: BufferId,
        got: Elements<'_>,
        want: Elements<'_>,
    ) -> Option<String> {
        let (case, name) = (&self.verifier.case, &self.target.buffers()[id].name);
        let must_match = match case.policy.shapes {
            Shapes::Declared => false,
            Shapes::Inferred => got.count() > 1,
            Shapes::Returned => true,
        };
        (got.count() != want.count() || must_match && got.shape != want.shape)
            .then(|| format!("`{name}` has the shape {:?}, expected {:?}", got.shape, want.shape))
    }

    /// A score that lies on a threshold may be selected by one engine and not by another.
    pub fn allow_other_shape(&self, id: BufferId, why: String, findings: &mut Findings) -> Attempt {
        let Some(operator) = self.verifier.case.rule(id).shaped_by else {
            return Err(Failure::Wrong(why));
        };
        let message = format!(
            "{why}, and is not verified, since {operator} makes its shape depend on the data; real inputs may agree"
        );
        findings.warn_once(Warning::new(Code::ShapeByData, message));
        Ok(())
    }

    /// The type of the reference's graph, where that is so coarse that one rounding spreads through it.
    pub fn coarse_graph(&self) -> Option<ElementType> {
        self.verifier.case.configurations[self.verifier.case.reference.unwrap_or(0)]
            .graph
            .as_ref()?
            .precision
    }

    /// How far off an output of such a graph gets by rounding, as a share of its length. `near` is an
    /// output that is to be held to it: the reference is asked only if that is further off than is known to be right.
    pub fn whole_bound(&self, id: BufferId, want: Elements<'_>, near: &Nearness) -> Result<f64> {
        let precision =
            self.coarse_graph().filter(|own| own.is_float()).unwrap_or(ElementType::F16);
        let least = WHOLE_SPREADS * buffers::unit(precision, 1.0);
        let known = self.verifier.whole_bounds.borrow().get(&id).copied().unwrap_or(least);
        if near.relative_error() <= known {
            return Ok(known);
        }
        let spreads = self.spreads()?;
        let Some(moves) = spreads.as_ref().and_then(|own| own.outputs.get(&id)) else {
            return Ok(known);
        };
        let counts = self.real_positions(id, want)?;
        let length = |sizes: &mut dyn Iterator<Item = f64>| {
            let real = sizes.enumerate().filter(|(index, size)| counts(*index) && size.is_finite());
            real.map(|(_, size)| size * size).sum::<f64>().sqrt()
        };
        let moved =
            length(&mut moves.own.iter().copied().map(f64::from)) / length(&mut want.values());
        let bound = known.max(WHOLE_SPREADS * moved).min(MOST_OFF);
        self.verifier.whole_bounds.borrow_mut().insert(id, bound);
        Ok(bound)
    }
}
