//! What the user's options change in a workload.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kernmark_core::axis::AxisValue;

/// Each field is the `kernmark run` option of its name.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Overrides {
    pub axes: BTreeMap<String, Vec<AxisValue>>,
    pub shapes: BTreeMap<String, Vec<usize>>,
    pub inputs: BTreeMap<String, PathBuf>,
    pub input_sets: Option<PathBuf>,
    pub expected: BTreeMap<String, PathBuf>,
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
    pub candidates: Vec<PathBuf>,
    /// Whether an old version will be read too.
    pub is_against: bool,
}

impl Overrides {
    /// The values that it gives an axis, if any.
    pub(crate) fn axis_values(&self, name: &str) -> Option<Vec<AxisValue>> {
        self.axes.get(name).filter(|values| !values.is_empty()).cloned()
    }
}
