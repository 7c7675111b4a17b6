//! Gives the dimensions that nobody set the values that the graph requires.

use kernmark_core::axis::AxisValue;
use kernmark_model::{Relation, Rule, Size};

use super::dimensions::Extent;
use crate::Point;

/// No dimension is made longer.
const MOST: i64 = 1 << 24;

/// One rule's change may break another's, as a shorter sequence does the length of a mask.
const PASSES: usize = 6;

/// What a dimension grows to where it is too short for the model's windows: a second of speech.
const LONG_ENOUGH: i64 = 16_000;

/// The inputs' shapes at a point.
pub type Shapes<'a> = &'a dyn Fn(&Point) -> Option<Vec<Vec<usize>>>;

/// Changes only the `free` axes, and only where a rule is broken.
pub fn fit(point: &mut Point, free: &[String], rules: &[Rule], shapes: Shapes<'_>) {
    for _ in 0..PASSES {
        let before = point.clone();
        let Some(mut now) = shapes(point) else { return };
        for rule in rules {
            if rule.is_broken(&now) {
                Trial { rule, shapes }.mend(point, free);
                now = shapes(point).unwrap_or_default();
            }
        }
        if *point == before {
            return;
        }
    }
}

/// The graph's rules come before a dimension's name. Exporters call a decoder's mask
/// `past_sequence_length + 1`, which holds only for one new token.
pub fn correct_derived(shapes: &mut [Vec<usize>], extents: &[Vec<Extent>], rules: &[Rule]) {
    for rule in rules.iter().filter(|rule| rule.relation != Relation::AtMost) {
        let [first, second] = &rule.sides;
        for (own, other) in [(first, second), (second, first)] {
            if let Size::Input(input, dimension) = *own
                && matches!(extents[input].get(dimension), Some(Extent::Derived(_)))
                && rule.is_broken(shapes)
                && let Some(extent) = other.at(shapes).and_then(|own| usize::try_from(own).ok())
            {
                shapes[input][dimension] = extent;
            }
        }
    }
}

struct Trial<'a> {
    rule: &'a Rule,
    shapes: Shapes<'a>,
}

fn with(point: &Point, axis: &str, value: i64) -> Point {
    let mut point = point.clone();
    point.insert(axis.into(), AxisValue::Integer(value));
    point
}

impl Trial<'_> {
    fn excess(&self, point: &Point) -> Option<i64> {
        self.rule.excess(&(self.shapes)(point)?)
    }

    fn holds(&self, point: &Point) -> bool {
        (self.shapes)(point).is_some_and(|shapes| !self.rule.is_broken(&shapes))
    }

    fn mend(&self, point: &mut Point, free: &[String]) {
        let matters = |axis: &&String| {
            self.excess(&with(point, axis, 1)) != self.excess(&with(point, axis, MOST))
        };
        // The later input gives way, as a mask does to its tokens, and a sum to its parts.
        let mut axes: Vec<_> = free.iter().rev().filter(matters).collect();
        axes.sort_by_key(|axis| !self.is_a_side(point, axis));
        if let Some(mended) = axes.iter().find_map(|axis| self.solve(point, axis)) {
            *point = mended;
        } else if self.rule.relation == Relation::AtMost {
            // Each is too long even beside the least of another.
            let halved =
                |value| axes.iter().fold(point.clone(), |all, axis| with(&all, axis, value));
            if let Some(shorter) =
                [64, 32, 16, 8, 4, 2, 1].map(halved).into_iter().find(|own| self.holds(own))
            {
                *point = shorter;
            }
        }
    }

    /// Whether one side is this axis and nothing else.
    fn is_a_side(&self, point: &Point, axis: &str) -> bool {
        let shapes = (self.shapes)(&with(point, axis, MOST)).unwrap_or_default();
        self.rule.sides.iter().any(|side| side.at(&shapes) == Some(MOST))
    }

    /// The point with this axis at the largest value that mends the rule, by bisection.
    fn solve(&self, point: &Point, axis: &str) -> Option<Point> {
        let excess = |value| self.excess(&with(point, axis, value));
        let grows = excess(MOST)? > excess(1)?;
        if self.rule.relation == Relation::AtMost && !grows {
            return Some(with(point, axis, LONG_ENOUGH)).filter(|own| self.holds(own));
        }
        let (mut low, mut high) = (1, MOST);
        while low < high {
            let middle = (low + high + 1) / 2;
            let is_past = if grows { excess(middle)? > 0 } else { excess(middle)? < 0 };
            if is_past { high = middle - 1 } else { low = middle }
        }
        let is_met = self.rule.relation == Relation::AtMost || excess(low) == Some(0);
        Some(with(point, axis, low)).filter(|own| is_met && self.holds(own))
    }
}
