//! Whether a small answer follows a planted element as the reference's does.

use kernmark_core::contents::Bounds;
use kernmark_core::{Buffer, Tensor};
use kernmark_workload::OutputRule;

use super::answer::{self, precision_of};
use crate::buffers::{self, Elements};

/// An element must move by so many tolerances to be judged.
const LEAST_MOVE: f64 = 4.0;

/// One output, without the planted element and with it.
pub struct Move<'a> {
    before: Elements<'a>,
    after: Elements<'a>,
}

impl<'a> Move<'a> {
    pub fn new(before: &'a Tensor, after: &'a Tensor) -> Self {
        Self { before: before.into(), after: after.into() }
    }

    fn usual_bounds(&self, rule: &OutputRule) -> Bounds {
        let magnitude = answer::magnitude(self.before).max(answer::magnitude(self.after));
        answer::fixed_bounds(rule, self.after.element, magnitude)
    }

    fn bits(&self) -> impl Iterator<Item = (u64, u64)> {
        self.before.bits().zip(self.after.bits())
    }

    /// The indices of the elements that are ordinary numbers both times, and have surely moved.
    pub fn moved(&self, rule: &OutputRule) -> Vec<usize> {
        let element = self.after.element;
        let usual = self.usual_bounds(rule);
        if !element.is_float() && rule.tolerance.is_given() || rule.tolerance.mismatch.is_some() {
            return Vec::new();
        }
        let wide = Bounds { rtol: LEAST_MOVE * usual.rtol, atol: LEAST_MOVE * usual.atol, ..usual };
        let is_ordinary = |bits| bits != usual.poison && element.decode(bits).is_finite();
        let has_moved = |(before, after)| {
            is_ordinary(before)
                && is_ordinary(after)
                && !buffers::is_within(element, before, after, wide)
        };
        self.bits()
            .enumerate()
            .filter(|(_, pair)| has_moved(*pair))
            .map(|(index, _)| index)
            .collect()
    }

    /// Where a target's answer does not follow this one, the reference's.
    pub fn missed_by(&self, target: &Move<'_>, rule: &OutputRule) -> Option<Miss> {
        let element = self.after.element;
        let rule = &OutputRule {
            precision: Some(precision_of(rule, target.after.element)),
            ..rule.clone()
        };
        let usual = self.usual_bounds(rule);
        let right: Vec<_> = self.bits().collect();
        // A target's type may be narrower than the reference's.
        let alike = |bits| match target.after.element {
            own if own == element => bits,
            own => element.encode(own.decode(bits)),
        };
        let own: Vec<_> =
            target.bits().map(|(before, after)| (alike(before), alike(after))).collect();
        let mut missed = None;
        let (mut agreed_before, mut moved_at_all) = (true, false);
        let moved = self.moved(rule);
        for &index in &moved {
            let (before, after) = right[index];
            let (own_before, own_after) = *own.get(index)?;
            let distance = (element.decode(after) - element.decode(before)).abs();
            let halfway = Bounds { rtol: 0.0, atol: distance / 2.0, ..usual };
            if !buffers::is_within(element, own_after, after, halfway) {
                missed.get_or_insert((index, own_after, after));
            }
            agreed_before &= buffers::is_within(element, own_before, before, usual);
            moved_at_all |= !buffers::is_within(element, own_after, own_before, halfway);
        }
        // One that broke a tie in the bulk another way may rightly go on to differ.
        if !agreed_before && moved_at_all {
            return None;
        }
        // The planted element may itself have made a tie, among indices that are otherwise right.
        let is_partly_right =
            |index: &usize| moved.iter().any(|other| own[*index].1 == right[*other].1);
        let is_a_new_tie =
            !element.is_float() && moved_at_all && moved.iter().take(64).any(is_partly_right);
        let may_be_a_tie = !agreed_before || is_a_new_tie;
        missed.map(|(index, got, want)| Miss { index, got, want, may_be_a_tie })
    }
}

/// An element of an output that did not follow the reference's.
pub struct Miss {
    pub index: usize,
    got: u64,
    want: u64,
    /// Whether the planted element may only have displaced the reference's choice among equals.
    pub may_be_a_tie: bool,
}

impl Miss {
    pub fn describe(&self, output: &Buffer) -> String {
        let elements = Elements { element: output.element, shape: &output.shape, bytes: &[] };
        format!(
            "{}{} is {}, expected {}; check that it reads all of its input in every call",
            output.name,
            elements.subscript(self.index),
            elements.show(self.got),
            elements.show(self.want)
        )
    }
}
