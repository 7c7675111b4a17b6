//! Axes, and the points of their combinations.

use indexmap::IndexSet;
use kernmark_core::axis::{AxisValue, Point};
use kernmark_core::{Error, Result};

/// The most targets in one run.
pub const MAX_TARGETS: usize = 100_000;

/// One axis, or several that move together.
#[derive(Clone, Debug)]
pub struct Axis {
    pub names: Vec<String>,
    /// Each has a value for each name.
    pub rows: Vec<Vec<AxisValue>>,
}

impl Axis {
    /// It leaves out repeats, which would give two targets one id.
    pub fn new(names: Vec<String>, rows: impl IntoIterator<Item = Vec<AxisValue>>) -> Self {
        Self { names, rows: rows.into_iter().collect::<IndexSet<_>>().into_iter().collect() }
    }

    pub fn of_integers(name: &str, values: &[i64]) -> Self {
        Self::new(vec![name.into()], values.iter().map(|value| vec![AxisValue::Integer(*value)]))
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }
}

pub fn names(axes: &[Axis]) -> impl Iterator<Item = &str> {
    axes.iter().flat_map(|axis| &axis.names).map(|name| &**name)
}

/// The number of combinations, which is counted before any is made.
pub fn count(axes: &[Axis]) -> f64 {
    axes.iter().map(|axis| axis.rows.len() as f64).product()
}

/// Refuses a run with too many targets.
pub fn check_size(targets: f64) -> Result<()> {
    if targets <= MAX_TARGETS as f64 {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the sweep has at least {targets:.0} targets, past the limit of {MAX_TARGETS}; shorten an axis, or \
         narrow it with --axis"
    )))
}

/// Every combination, with the last axis changing fastest. There may be millions, so they are made
/// one at a time.
pub fn points(axes: &[Axis]) -> impl Iterator<Item = Point> {
    (0..count(axes) as usize).map(move |mut number| {
        let mut point = Point::new();
        for axis in axes.iter().rev() {
            let row = &axis.rows[number % axis.rows.len()];
            point.extend(axis.names.iter().cloned().zip(row.iter().cloned()));
            number /= axis.rows.len();
        }
        point
    })
}

/// As [`points`], unless they are too many for a run.
pub fn all_points(axes: &[Axis]) -> Result<Vec<Point>> {
    check_size(count(axes)).map(|()| points(axes).collect())
}
