//! Whether a target's outputs are right.

mod nearness;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

use kernmark_core::{BufferId, ElementType, Role, Tensor, Warning};

use crate::inputs::{Check, Fill, poison};
use crate::worker::Inspection;
use crate::workload::{Case, is_output};
use crate::{Accuracy, Verification};
use nearness::Nearness;
use values::{Expected, magnitude};
pub use values::{Tolerance, changed_input, describe_overrun};

/// What the verifier must know of a target.
#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    pub is_reference: bool,
    /// The coarsest types that it and its reference compute in, where those are known to be coarse.
    pub precisions: [Option<ElementType>; 3],
}

/// Judges the targets of one case.
pub struct Verifier {
    case: Arc<Case>,
    /// By buffer, for each check.
    expected: BTreeMap<BufferId, [Expected; 2]>,
    /// Doubts that hold for every target of the case.
    pub warnings: Vec<Warning>,
}

impl Verifier {
    /// A verifier that knows the case's `expected` files.
    pub fn new(case: Arc<Case>) -> Self {
        let mut verifier =
            Self { expected: Default::default(), warnings: case.warnings.clone(), case };
        let files = verifier.case.expected.clone();
        verifier.expect(files.into_iter().map(|(id, values)| (id, [Arc::clone(&values), values])));
        let case = &verifier.case;
        if case.inputs().count() > 0 && case.inputs().all(|(buffer, fill)| fill.is_zero(buffer)) {
            let message =
                "every input is zero, on which hardware and kernels are faster; use random ones";
            verifier.warnings.push(Warning::new("zero-inputs", message));
        }
        verifier
    }

    /// Adds what is expected, before and after timing, of the outputs that have nothing yet.
    pub fn expect(&mut self, outputs: impl IntoIterator<Item = (BufferId, [Arc<Tensor>; 2])>) {
        for (id, answers) in outputs {
            self.expected.entry(id).or_insert_with(|| {
                // From both answers, since a lone sum may come out near zero by chance.
                let magnitude = magnitude(&answers[0]).max(magnitude(&answers[1]));
                let mut tolerance = self.case.tolerance;
                // Rounding adds up through a model's many layers.
                if self.case.is_model() && answers[0].element() == ElementType::F32 {
                    tolerance.rtol.get_or_insert(1e-3);
                }
                let both = answers.map(|values| Expected::new(values, tolerance, magnitude));
                self.warnings.extend(both[0].weakness(&self.case.buffers[id].name));
                both
            });
        }
    }

    /// A warning if an old version of the case gives another answer to the same inputs. Each
    /// version is held to its own reference, so nothing else would show it.
    pub fn disagreement(&self, old: &Self) -> Option<Warning> {
        let differs = |(id, [new, _]): (&BufferId, &[Expected; 2])| {
            let buffer = &self.case.buffers[*id];
            let twin = old
                .case
                .buffers
                .iter()
                .position(|b| (&b.name, b.element) == (&buffer.name, buffer.element))?;
            old.expected.get(&twin)?[0].mismatch(buffer, &new.values, Check::Before)
        };
        let same_inputs = self.case.described_inputs() == old.case.described_inputs();
        let difference = self.expected.iter().filter(|_| same_inputs).find_map(differs)?;
        let message = format!(
            "the reference's answer has changed, so check that both versions do the same work: {difference}"
        );
        Some(Warning::new("different-answer", message))
    }

    /// The outputs that nothing is expected of.
    pub fn unchecked(&self) -> impl Iterator<Item = &str> {
        let outputs = self.case.buffers.iter().enumerate().filter(|(_, buffer)| is_output(buffer));
        outputs.filter(|(id, _)| !self.expected.contains_key(id)).map(|(_, buffer)| &*buffer.name)
    }

    /// What a target that passed every check can claim.
    pub fn verification(&self, is_reference: bool) -> Verification {
        if is_reference && self.case.expected.is_empty() {
            Verification::Reference
        } else if self.expected.is_empty() {
            Verification::Unverified
        } else {
            Verification::Passed
        }
    }

    /// How near the first check's outputs are to what is expected, where something is.
    pub fn accuracy(&self, seen: &Inspection, is_reference: bool) -> Option<Accuracy> {
        let near = |(id, got): &(BufferId, Tensor)| {
            let want = &self
                .expected
                .get(id)
                .filter(|_| self.verification(is_reference) == Verification::Passed)?[0]
                .values;
            (got.bits().len() == want.bits().len()).then(|| Nearness::of(got, want))
        };
        nearness::accuracy(&seen.outputs.iter().filter_map(near).collect::<Vec<_>>())
    }

    /// Why an output is not the expected one. A model in a coarse precision is judged as a whole,
    /// unless the user has set a tolerance.
    fn mismatch(
        &self,
        id: BufferId,
        got: &Tensor,
        expected: &Expected,
        check: Check,
        standing: Standing,
    ) -> Option<String> {
        let (buffer, want, Tolerance { rtol, atol }) =
            (&self.case.buffers[id], &*expected.values, self.case.tolerance);
        let allowed = standing
            .precisions
            .into_iter()
            .flatten()
            .filter_map(nearness::allowance)
            .reduce(f64::max);
        match allowed.filter(|_| rtol.or(atol).is_none() && got.shape() == want.shape()) {
            Some(allowed) => {
                Nearness::of(got, want).excess(&buffer.name, want.element().is_float(), allowed)
            }
            None if got.element() == want.element() => expected.mismatch(buffer, got, check),
            None => {
                let mut bits = got.values().map(|value| want.element().encode(value));
                let converted = Tensor::from_bits(want.element(), got.shape().into(), || {
                    bits.next().unwrap_or(0)
                });
                expected.mismatch(buffer, &converted, check)
            }
        }
    }

    /// The doubts that a check leaves, or why the target is wrong.
    pub fn judge(
        &self,
        check: Check,
        seen: &Inspection,
        standing: Standing,
    ) -> Result<Vec<Warning>, String> {
        seen.fault.clone().map_or(Ok(()), Err)?;
        let mut warnings = Vec::new();
        for (id, got) in &seen.outputs {
            let buffer = &self.case.buffers[*id];
            if let Some(expected) = self.expected.get(id).map(|both| &both[check as usize]) {
                self.mismatch(*id, got, expected, check, standing).map_or(Ok(()), Err)?;
                continue;
            }
            // An integer of a few bits may rightly equal the poison, and -inf is a common mask.
            let (element, poison, all) = (got.element(), poison(buffer, check), got.bits().len());
            let is_void = |bits: &u64| *bits == poison || element.decode(*bits).is_nan();
            let void = got.bits().filter(is_void).count();
            if void == 0 || !element.is_float() && element.size() < 4 && void < all.max(8) {
                continue;
            }
            let message = format!(
                "{void} of {all} elements of `{}` are NaN or were never written",
                buffer.name
            );
            if standing.is_reference && void == all && !self.case.is_model() {
                return Err(format!(
                    "{message}; a buffer that it reads must have the role `in` or `inout`"
                ));
            }
            warnings.push(Warning::new(
                "void-output",
                format!("{message}; check the code and its inputs"),
            ));
        }
        Ok(warnings)
    }

    /// As [`Verifier::judge`], for the buffers as the timed iterations left them.
    pub fn judge_timed(
        &self,
        seen: &Inspection,
        standing: Standing,
    ) -> Result<Vec<Warning>, String> {
        let mut buffers = self.case.buffers.iter().zip(&self.case.fills);
        if !buffers.any(|(buffer, fill)| {
            buffer.role != Role::In && !matches!(fill, Fill::Poison | Fill::Nothing)
        }) {
            // With no state between iterations, the last must give what the first did.
            return self
                .judge(Check::Before, seen, Standing { is_reference: false, ..standing })
                .map(|_| Vec::new());
        }
        seen.fault.clone().map_or(Ok(()), Err)?;
        let drift = |(id, got): &(BufferId, Tensor)| {
            let least_normal = match got.element() {
                ElementType::F16 => 6.1e-5,
                ElementType::F64 => f64::MIN_POSITIVE,
                element if element.is_float() => f32::MIN_POSITIVE.into(),
                _ => return None,
            };
            let buffer =
                Some(&self.case.buffers[*id]).filter(|buffer| buffer.role == Role::InOut)?;
            let (mut odd, mut zeros, all) = (0, 0, got.bits().len());
            for size in got.values().map(f64::abs) {
                zeros += usize::from(size == 0.0);
                odd += usize::from(size != 0.0 && !(least_normal..f64::INFINITY).contains(&size));
            }
            // A few such values come by chance, and cost too little to show.
            let drifted =
                odd * 100 > all || zeros * 10 > all * 9 && !self.case.fills[*id].is_zero(buffer);
            let message = format!(
                "`{}` drifted to zero, denormal, infinite or NaN values while it was timed, which can change \
                 the speed; choose inputs that keep it in range, or write to an `out` buffer",
                buffer.name
            );
            drifted.then(|| Warning::new("drift", message))
        };
        Ok(seen.outputs.iter().filter_map(drift).collect())
    }
}
