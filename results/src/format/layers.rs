//! The parts of an iteration, and how near the answers of engines are.

use serde::{Deserialize, Serialize};

use super::Ceiling;

/// One layer of a model or kernel of a pipeline.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Layer {
    /// Its name in the engine or the source.
    pub name: String,
    /// What it does.
    pub operation: Option<String>,
    /// The model's nodes that it came from, as far as the engine tells.
    pub nodes: Vec<String>,
    /// Its mean time in one iteration.
    pub mean_ns: f64,
    /// Its arithmetic operations in one iteration, where its shapes tell.
    pub flops: Option<f64>,
    /// The bytes that it must read and write in one iteration, where its shapes tell.
    pub bytes: Option<f64>,
    /// Its throughput against the device's peaks.
    pub ceiling: Option<Ceiling>,
}

/// One part of an iteration.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Phase {
    /// Such as `enqueue`, `copy in`, `compute` or `copy out`.
    pub name: String,
    /// Its mean time.
    pub mean_ns: f64,
}

/// A profile's own check: instruments cost time and stop overlap.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ProfileTotals {
    /// The sum of the layers' means.
    pub layers_ns: f64,
    /// The mean of the plain iterations that alternated with the profiled ones.
    pub plain_ns: f64,
    /// The profiled iterations that the means are over.
    pub iterations: u64,
}

/// How near a target's outputs are to those that it was checked against.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Accuracy {
    /// The largest absolute difference of any element.
    pub max_error: f64,
    /// The least cosine similarity of any output; absent where one is all zeros.
    pub cosine: Option<f64>,
}

/// The layers of one case on several targets.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
