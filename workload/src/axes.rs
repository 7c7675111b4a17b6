//! Axes, and the points of their combinations.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use kernmark_core::{Error, Result};

/// The most targets in one run.
const MAX_TARGETS: usize = 100_000;

/// Each axis's values, in the order of the file.
pub type Axes = IndexMap<String, Vec<i64>>;

/// A value for each of some axes.
pub type Point = BTreeMap<String, i64>;

/// The number of combinations, which is counted before any is made.
pub fn count(axes: &Axes) -> f64 {
    axes.values().map(|values| values.len() as f64).product()
}

/// Refuses a run with too many targets.
pub fn check_size(targets: f64) -> Result<()> {
    if targets <= MAX_TARGETS as f64 {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the sweep has {targets:.0} targets, past the limit of {MAX_TARGETS}; shorten an axis, or \
         narrow it with --axis"
    )))
}

/// An axis's values without repeats, which would give two targets one id.
pub fn distinct(values: &[i64]) -> Vec<i64> {
    values.iter().copied().collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

/// Every combination, with the last axis changing fastest.
pub fn points(axes: &Axes) -> Vec<Point> {
    let mut points = vec![Point::new()];
    for (name, values) in axes {
        let with = |point: &Point, value: i64| {
            point.clone().into_iter().chain([(name.clone(), value)]).collect()
        };
        points =
            points.iter().flat_map(|p| values.iter().map(move |value| with(p, *value))).collect();
    }
    points
}
