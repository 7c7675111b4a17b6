//! What one output must hold, and how much passing that proves.

use kernmark_core::codes::Code;
use kernmark_core::contents::Bounds;
use kernmark_core::{ElementType, Result, Warning};
use kernmark_results::stats;
use kernmark_workload::{OutputRule, usual_rtol};

use super::inputs::Set;
use crate::buffers::{self, Elements};
use crate::shared::{SharedMemory, Stored};

/// The elements from which the usual size is taken.
const SAMPLE: usize = 20_000;

/// The right contents of one output, for each set of inputs.
pub struct Answer {
    stored: [Stored; 2],
    bounds: Bounds,
    /// Whether the first set's answer would pass for the second's, so that a stale one cannot show.
    pub is_unchanging: bool,
}

impl Answer {
    /// With the reason that passing it shows little, if there is one.
    pub fn new(
        name: &str,
        stored: [Stored; 2],
        rule: &OutputRule,
        shared: &SharedMemory,
    ) -> Result<(Self, Option<Warning>)> {
        let (first, second) = (shared.map(&stored[0])?, shared.map(&stored[1])?);
        let (first_elements, second_elements) = (first.elements(), second.elements());
        // From both answers, since a lone sum may come out near zero by chance.
        let bounds = bounds(rule, [first_elements, second_elements]);
        let mut pairs = first_elements.bits().zip(second_elements.bits());
        let is_unchanging =
            pairs.all(|(old, new)| buffers::is_within(first_elements.element, old, new, bounds));
        let weakness = weakness(name, first_elements, bounds);
        drop(pairs);
        drop((first, second));
        Ok((Self { stored, bounds, is_unchanging }, weakness))
    }

    pub fn stored(&self, set: Set) -> &Stored {
        &self.stored[set as usize]
    }

    pub fn bounds(&self, set: Set) -> Bounds {
        Bounds { poison: set.poison(self.stored(set).element), ..self.bounds }
    }
}

/// The bounds for answers like these, in a check on the first set.
pub fn bounds(rule: &OutputRule, answers: [Elements<'_>; 2]) -> Bounds {
    let element = answers[0].element;
    // The type's least step.
    let least_atol = match element {
        ElementType::F8e4m3 => 2e-3,
        ElementType::F8e5m2 => 1.6e-5,
        ElementType::F16 => 6e-8,
        ElementType::Bf16 | ElementType::F32 => 1e-38,
        _ => 0.0,
    };
    let rtol = rule.tolerance.rtol.or(rule.usual_rtol).unwrap_or(usual_rtol(element));
    let atol = rule.tolerance.atol.unwrap_or_else(|| {
        let magnitude = magnitude(answers[0]).max(magnitude(answers[1]));
        (rtol * magnitude).max(least_atol).max(rule.least_atol)
    });
    Bounds { rtol, atol, poison: Set::First.poison(element), skips_unwritten: false }
}

/// The usual size of the values: the median of the distinct ones that are not zero. Neither a few
/// huge ones raise it, nor a mask's one huge value in most places.
fn magnitude(elements: Elements<'_>) -> f64 {
    let is_telling = |size: &f64| size.is_finite() && *size > 0.0;
    let size_of = |bytes| Elements { bytes, ..elements }.values().map(f64::abs);
    // An odd step, so that the sample does not fall on one column.
    let step = (elements.count() / SAMPLE) | 1;
    let spread = elements.bytes.chunks_exact(elements.element.size()).step_by(step);
    let mut sample: Vec<_> = spread.flat_map(size_of).filter(is_telling).collect();
    if sample.len() < SAMPLE / 20 && step > 1 {
        // Most are zero, so only a look at all finds enough.
        let sizes = size_of(elements.bytes).filter(is_telling);
        sample = sizes.clone().step_by((sizes.count() / SAMPLE) | 1).collect();
    }
    let mut distinct = stats::sorted(sample);
    distinct.dedup();
    distinct.get(distinct.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

fn weakness(name: &str, answer: Elements<'_>, bounds: Bounds) -> Option<Warning> {
    let (element, count) = (answer.element, answer.count());
    let void = if element.is_float() { buffers::count_void(answer, bounds.poison) } else { 0 };
    if void > 0 {
        let message = format!(
            "{void} of {count} expected elements of `{name}` are NaN or were never written, and prove \
             little; check the reference and its inputs"
        );
        return Some(Warning::new(Code::VoidOutput, message));
    }
    let first = answer.bits().next()?;
    if count > 1 && answer.bits().all(|other| other == first) {
        let message = format!(
            "every expected element of `{name}` is {}, which proves little; vary the inputs",
            answer.show(first)
        );
        return Some(Warning::new(Code::ConstantReference, message));
    }
    let accepts_zeros = element.is_float()
        && answer.bits().all(|want| buffers::is_within(element, 0, want, bounds));
    let message =
        format!("all zeros would pass for `{name}`; lower the tolerance or change the inputs");
    accepts_zeros.then(|| Warning::new(Code::LooseTolerance, message))
}
