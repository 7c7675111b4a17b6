//! What the user's options change in a workload.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// Each field is the `kernmark run` option of its name.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Overrides {
    pub axes: BTreeMap<String, Vec<i64>>,
    pub shapes: BTreeMap<String, Vec<usize>>,
    pub inputs: BTreeMap<String, PathBuf>,
    pub expected: BTreeMap<String, PathBuf>,
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
    /// Whether an old version will be read too.
    pub is_against: bool,
}
