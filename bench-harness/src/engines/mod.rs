//! One model on several engines: how near their answers are, and their layers side by side.

mod align;

use serde::{Deserialize, Serialize};

pub(crate) use align::{align, trace_layers};

/// How near a target's outputs are to those that it was checked against.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Accuracy {
    /// The largest absolute difference of any element.
    pub max_error: f64,
    /// The least cosine similarity of any output; absent where one is all zeros.
    pub cosine: Option<f64>,
}

/// The layers of one case on several targets.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
#[cfg_attr(test, derive(schemars::JsonSchema))]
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

impl AlignedRow {
    /// The longest of its times less the shortest. A target with no layer here takes none.
    pub fn difference_ns(&self) -> f64 {
        let times = self.mean_ns.iter().map(|ns| ns.unwrap_or(0.0));
        times.clone().fold(0.0, f64::max) - times.reduce(f64::min).unwrap_or(0.0)
    }
}
