//! One model on several engines: how near their answers are, and their layers side by side.

use serde::{Deserialize, Serialize};

use crate::TargetResult;
use crate::plan::Target;

/// How near a target's outputs are to those that it was checked against.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// The largest absolute difference of any element.
    pub max_error: f64,
    /// The least cosine similarity of any output; absent where one is all zeros.
    pub cosine: Option<f64>,
}

/// The layers of one case on several targets.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alignment {
    /// The ids of the targets, one for each column.
    pub targets: Vec<String>,
    /// The groups of source nodes, with the largest difference first.
    pub rows: Vec<AlignedRow>,
    /// The same times, summed by operation.
    pub operations: Vec<AlignedRow>,
}

/// The time that each target spends on one group of source nodes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AlignedRow {
    /// Its heaviest node, or the engine's name for what matches no node.
    pub name: String,
    /// What that node does.
    pub operation: Option<String>,
    /// Its source nodes.
    pub nodes: Vec<String>,
    /// For each target, the mean time of its layers here; null where it has none.
    pub mean_ns: Vec<Option<f64>>,
}

/// Gives each layer of a profiled model its source nodes and its work.
pub(crate) fn trace_layers(_row: &mut TargetResult, _target: &Target) {}

/// An alignment for each case that has profiles of several targets.
pub(crate) fn align(_rows: &[TargetResult]) -> Vec<Alignment> {
    Vec::new()
}
