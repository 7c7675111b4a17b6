//! What one output must hold on one set of inputs.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use kernmark_core::contents::Bounds;
use kernmark_core::{Buffer, ElementType, Result};
use kernmark_results::stats;
use kernmark_workload::{OutputRule, usual_rtol};

use super::inputs::Set;
use super::sample::sample;
use crate::buffers::{Elements, unit};
use crate::shared::{SharedMemory, Stored};
use crate::worker::Contents;

/// The elements from which the usual size is taken.
const SAMPLE: usize = 20_000;

/// A state that changes by less than this share of its size is judged by its change.
const SMALL_CHANGE: f64 = 0.25;

pub struct Answer {
    pub stored: Stored,
    /// The usual size of its elements.
    pub magnitude: f64,
    /// An error that is always allowed, unless the user has set `atol`.
    pub least_atol: f64,
    /// Whether it is no reference's, but a file's. What rounding explains cannot be measured then.
    pub is_given: bool,
    /// Where it is a state that changes only a little.
    pub state: Option<State>,
    /// The digests of the outputs that have passed for it.
    pub accepted: RefCell<HashSet<u128>>,
    /// How far larger or further nudges have moved single elements, by their indices.
    pub unstable: RefCell<HashMap<usize, f64>>,
}

pub struct State {
    pub before: Contents,
    /// The usual size of an element's change.
    pub change: f64,
}

impl Answer {
    pub fn new(stored: Stored, shared: &SharedMemory) -> Result<Self> {
        let magnitude = magnitude(shared.map(&stored)?.elements());
        let (accepted, unstable) = Default::default();
        Ok(Self {
            stored,
            magnitude,
            least_atol: 0.0,
            is_given: false,
            state: None,
            accepted,
            unstable,
        })
    }

    /// Takes what the buffer held before the call.
    pub fn note_state(
        &mut self,
        before: &Contents,
        buffer: &Buffer,
        shared: &SharedMemory,
    ) -> Result<()> {
        if !buffer.element.is_float()
            || before.drawn_seed().is_some()
            || self.stored.byte_len() != buffer.byte_len()
        {
            return Ok(());
        }
        let after = shared.map(&self.stored)?;
        let change_of = |(index, old): (usize, f64)| (after.elements().value_at(index) - old).abs();
        let changes = sample(before, buffer, shared)?.into_iter().map(change_of);
        let changes: Vec<_> =
            changes.filter(|change| change.is_finite() && *change > 0.0).collect();
        let change = (!changes.is_empty()).then(|| stats::median(&changes));
        let small = change.filter(|change| *change < SMALL_CHANGE * self.magnitude);
        self.state = small.map(|change| State { before: before.clone(), change });
        Ok(())
    }

    /// The user's bounds, or else fixed ones that follow the type of the output.
    pub fn fixed_bounds(&self, rule: &OutputRule, element: ElementType, set: Set) -> Bounds {
        let rule = OutputRule { least_atol: rule.least_atol.max(self.least_atol), ..rule.clone() };
        Bounds {
            poison: set.poison(self.stored.element),
            ..fixed_bounds(&rule, element, self.magnitude)
        }
    }

    /// Within these an output is plainly right, so that nothing needs to be measured.
    pub fn plain_bounds(&self, rule: &OutputRule, element: ElementType, set: Set) -> Bounds {
        let fixed = self.fixed_bounds(rule, element, set);
        let precision = precision_of(rule, element);
        if self.is_given || rule.tolerance.is_given() || !element.is_float() {
            return fixed;
        }
        let (rtol, least) = (unit(precision, 1.0), unit(precision, 0.0).max(self.least_atol));
        match &self.state {
            _ if element.size() == 1 => Bounds { rtol: 0.0, atol: 0.0, ..fixed },
            _ if precision.size() <= 2 => Bounds { rtol, atol: least, ..fixed },
            Some(state) => {
                Bounds { rtol: 2.0 * rtol, atol: least.max(fixed.rtol * state.change), ..fixed }
            }
            None => fixed,
        }
    }
}

/// The type that an output of this type was worked out in.
pub fn precision_of(rule: &OutputRule, element: ElementType) -> ElementType {
    let coarser = |own: &ElementType| own.fraction_bits() < element.fraction_bits();
    rule.precision.filter(coarser).unwrap_or(element)
}

/// For an answer whose elements are of about this size.
pub fn fixed_bounds(rule: &OutputRule, element: ElementType, magnitude: f64) -> Bounds {
    let (given, poison) = (rule.tolerance, Set::First.poison(element));
    if !element.is_float() {
        let (rtol, atol) = (given.rtol.unwrap_or(0.0), given.atol.unwrap_or(0.0));
        return Bounds { rtol, atol, poison, skips_unwritten: false };
    }
    let usual = usual_rtol(precision_of(rule, element)).max(rule.usual_rtol.unwrap_or(0.0));
    let rtol = given.rtol.unwrap_or(usual);
    let atol =
        given.atol.unwrap_or((rtol * magnitude).max(unit(element, 0.0)).max(rule.least_atol));
    Bounds { rtol, atol, poison, skips_unwritten: false }
}

/// The usual size of the values: the median of the distinct ones that are not zero. Neither a few
/// huge ones raise it, nor a mask's one huge value in most places.
pub fn magnitude(elements: Elements<'_>) -> f64 {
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
