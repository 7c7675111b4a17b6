//! Whether a target's outputs are right.

use std::collections::BTreeMap;
use std::sync::Arc;

use kernmark_core::{Buffer, BufferId, ElementType, Overrun, Role, Tensor, Warning};

use crate::Verification;
use crate::inputs::{Check, Fill, poison};
use crate::worker::Inspection;
use crate::workload::{Case, is_output};

/// A float is right within `atol + rtol * |expected|`. What is not set follows the element type
/// and the expected values.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

/// What one output must hold.
struct Expected {
    values: Arc<Tensor>,
    rtol: f64,
    atol: f64,
}

impl Expected {
    fn new(values: Arc<Tensor>, tolerance: Tolerance, magnitude: f64) -> Self {
        // Room for the rounding of a long sum in another order, and the type's least step.
        let (rtol, least) = match values.element() {
            ElementType::F16 => (1e-2, 6e-8),
            ElementType::Bf16 => (3e-2, 1e-38),
            ElementType::F32 => (1e-4, 1e-38),
            _ => (1e-10, 0.0),
        };
        let rtol = tolerance.rtol.unwrap_or(rtol);
        let atol = tolerance.atol.unwrap_or_else(|| (rtol * magnitude).max(least));
        Self { values, rtol, atol }
    }

    /// How many tolerances lie between a value and the expected one. At most 1 is right.
    fn error(&self, got: u64, want: u64) -> f64 {
        let element = self.values.element();
        let (got, want, is_float) = (element.decode(got), element.decode(want), element.is_float());
        match got - want {
            // Their bits differ, even where they round to one f64.
            off if !is_float => 2.0 + off.abs(),
            _ if got == want || got.is_nan() && want.is_nan() => 0.0,
            off if off.is_finite() => off.abs() / (self.atol + self.rtol * want.abs()),
            _ => f64::INFINITY,
        }
    }

    fn mismatch(&self, buffer: &Buffer, got: &Tensor, check: Check) -> Option<String> {
        let (name, want) = (&buffer.name, &*self.values);
        // A file may be flat where its buffer is not. Only a model's outputs have no shape set.
        let reshaped = buffer.shape.is_empty() && got.bytes().len() > got.element().size();
        if got.bytes().len() != want.bytes().len() || reshaped && got.shape() != want.shape() {
            return Some(format!(
                "`{name}` has the shape {:?}, expected {:?}",
                got.shape(),
                want.shape()
            ));
        }
        let (element, poison) = (got.element(), poison(buffer, check));
        // The poison is a NaN, but not the one that the reference worked out.
        let error = |got, want| {
            if got == poison && element.is_float() { f64::INFINITY } else { self.error(got, want) }
        };
        let difference = Difference::between(got, want, error)?;
        let show = |bits| if bits == poison { "unwritten".into() } else { show(element, bits) };
        let (count, all, index) =
            (difference.count, got.bits().len(), place(got.shape(), difference.index));
        let mut message = format!(
            "{count} of {all} elements of `{name}` are wrong; the worst, {name}{index}, is {}, expected {}",
            show(difference.got),
            show(difference.want)
        );
        if element.is_float() && difference.error.is_finite() {
            message += &format!(
                " (rtol {:.1e}, atol {:.1e}; [verify] can set them)",
                self.rtol, self.atol
            );
        } else if element.decode(difference.got).is_nan() && difference.got != poison {
            message += " (outputs, scratch buffers and what lies around a buffer start as NaN)";
        }
        Some(message)
    }

    /// Why passing this check shows little.
    fn weakness(&self, name: &str) -> Option<Warning> {
        let (mut bits, element) = (self.values.bits(), self.values.element());
        let void = self.values.values().filter(|value| value.is_nan()).count();
        if void > 0 {
            let message = format!(
                "{void} of {} expected elements of `{name}` are NaN or were never written, and prove \
                 little; check the reference and its inputs",
                bits.len()
            );
            return Some(Warning::new("void-output", message));
        }
        let (several, first) = (bits.len() > 1, bits.next()?);
        if several && bits.all(|other| other == first) {
            let message = format!(
                "every expected element of `{name}` is {}, which proves little; vary the inputs",
                show(element, first)
            );
            return Some(Warning::new("constant-reference", message));
        }
        let accepts_zeros =
            element.is_float() && self.values.bits().all(|want| self.error(0, want) <= 1.0);
        let message =
            format!("all zeros would pass for `{name}`; lower the tolerance or change the inputs");
        accepts_zeros.then(|| Warning::new("loose-tolerance", message))
    }
}

/// The usual size of the values: the median of the distinct ones that are not zero. Neither a few
/// huge ones raise it, nor a mask's one huge value in most places.
fn magnitude(tensor: &Tensor) -> f64 {
    let sizes = tensor.values().map(f64::abs).filter(|size| size.is_finite() && *size > 0.0);
    // An odd step, so that the sample does not fall on one column.
    let sample: Vec<_> = sizes.clone().step_by((sizes.count() / 20_000) | 1).collect();
    let mut distinct = crate::stats::sorted(sample);
    distinct.dedup();
    distinct.get(distinct.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

/// The elements that differ by more than is allowed, and the worst of them.
struct Difference {
    count: usize,
    index: usize,
    error: f64,
    got: u64,
    want: u64,
}

impl Difference {
    fn between(got: &Tensor, want: &Tensor, error: impl Fn(u64, u64) -> f64) -> Option<Self> {
        if got.bytes() == want.bytes() {
            return None;
        }
        let mut worst = Self { count: 0, index: 0, error: 1.0, got: 0, want: 0 };
        for (index, (got, want)) in got.bits().zip(want.bits()).enumerate() {
            let error = if got == want { 0.0 } else { error(got, want) };
            worst.count += usize::from(error > 1.0);
            if error > worst.error {
                worst = Self { index, error, got, want, ..worst };
            }
        }
        (worst.count > 0).then_some(worst)
    }
}

fn show(element: ElementType, bits: u64) -> String {
    match element {
        ElementType::U64 => bits.to_string(),
        ElementType::I64 => (bits as i64).to_string(),
        ElementType::F64 => format!("{:?}", element.decode(bits)),
        _ if element.is_float() => format!("{:?}", element.decode(bits) as f32),
        _ => element.decode(bits).to_string(),
    }
}

/// A flat index along each axis, such as `[2, 5]`.
fn place(shape: &[usize], mut index: usize) -> String {
    let mut along = vec![0; shape.len()];
    for (slot, extent) in along.iter_mut().zip(shape).rev() {
        (*slot, index) = (index % extent, index / extent);
    }
    format!("{along:?}")
}

pub fn changed_input(buffer: &Buffer, before: &Tensor, after: &Tensor) -> Option<String> {
    let change = Difference::between(after, before, |_, _| 2.0)?;
    let (name, element) = (&buffer.name, buffer.element);
    Some(format!(
        "it changed the input `{name}`, in {} of its elements; {name}{} is {} and was {}; if that is meant, \
         make its role `inout`",
        change.count,
        place(&buffer.shape, change.index),
        show(element, change.got),
        show(element, change.want)
    ))
}

pub fn describe_overrun(buffers: &[Buffer], overrun: Overrun) -> String {
    let Some(buffer) = buffers.get(overrun.buffer) else {
        return "it wrote outside a buffer".into();
    };
    let side = if overrun.index < 0 { "before the start" } else { "past the end" };
    let (name, index, length) =
        (&buffer.name, overrun.index, buffer.shape.iter().product::<usize>());
    format!("it wrote {side} of `{name}`, at index {index} of {length} elements; check its bounds")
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
                let both =
                    answers.map(|values| Expected::new(values, self.case.tolerance, magnitude));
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

    /// The doubts that a check leaves, or why the target is wrong.
    pub fn judge(
        &self,
        check: Check,
        seen: &Inspection,
        is_reference: bool,
    ) -> Result<Vec<Warning>, String> {
        seen.fault.clone().map_or(Ok(()), Err)?;
        let mut warnings = Vec::new();
        for (id, got) in &seen.outputs {
            let buffer = &self.case.buffers[*id];
            if let Some(expected) = self.expected.get(id).map(|both| &both[check as usize]) {
                expected.mismatch(buffer, got, check).map_or(Ok(()), Err)?;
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
            if is_reference && void == all && !self.case.is_model() {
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
    pub fn judge_timed(&self, seen: &Inspection) -> Result<Vec<Warning>, String> {
        let mut buffers = self.case.buffers.iter().zip(&self.case.fills);
        if !buffers.any(|(buffer, fill)| {
            buffer.role != Role::In && !matches!(fill, Fill::Poison | Fill::Nothing)
        }) {
            // With no state between iterations, the last must give what the first did.
            return self.judge(Check::Before, seen, false).map(|_| Vec::new());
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
