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
    /// The standard deviation of that time between iterations, where there were several.
    #[serde(default)]
    pub spread_ns: Option<f64>,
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
    /// The length of the difference over that of the right answer, in the worst output. For
    /// integers it is the share of the elements that differ.
    #[serde(default)]
    pub relative_error: Option<f64>,
    /// The worst element's error in spreads, where those were measured.
    #[serde(default)]
    pub spreads: Option<f64>,
    /// Each output's own figures, over all sets of inputs and without padded positions.
    #[serde(default)]
    pub outputs: Vec<OutputAccuracy>,
}

/// How near one output is to the one that it was checked against.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct OutputAccuracy {
    /// Its name in the reference.
    pub name: String,
    /// The largest absolute difference of any element.
    pub max_error: f64,
    /// The cosine similarity; absent where one side is all zeros.
    pub cosine: Option<f64>,
    /// As [`Accuracy::relative_error`].
    #[serde(default)]
    pub relative_error: Option<f64>,
    /// The share of its rows whose largest element agrees; absent where it has no rows of floats.
    pub top1: Option<f64>,
}

/// Where a model's target parts from the reference.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Divergence {
    /// The reference's id.
    pub reference: String,
    /// The first node whose output differs by more than rounding explains.
    pub first: Option<String>,
    /// How that output differs.
    pub cause: Option<String>,
    /// Each tensor that both have, in the order of the graph.
    pub tensors: Vec<TensorAccuracy>,
}

/// How near an inner tensor is to the reference's. Its errors are absent where the two differ in shape,
/// or in which elements are finite.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TensorAccuracy {
    /// Its name.
    pub name: String,
    /// The node that makes it.
    pub node: String,
    /// The largest absolute difference of any element.
    pub max_error: Option<f64>,
    /// The cosine similarity.
    pub cosine: Option<f64>,
    /// The length of the difference over that of the reference's tensor.
    pub relative_error: Option<f64>,
    /// The elements that are NaN or infinite, here and in the reference.
    pub non_finite: [u64; 2],
}

/// The layers of one case on several targets.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Alignment {
    /// The ids of the targets, one for each column.
    pub targets: Vec<String>,
    /// The groups of source nodes, with the largest difference first, but after all others those
    /// whose difference is within their spread.
    pub rows: Vec<AlignedRow>,
    /// The same times, summed by the operation of each group's heaviest node.
    pub operations: Vec<AlignedRow>,
    /// What those sums are made of, the longest first. Each `name` is the engines' own for a kind of
    /// layer, and its `operation` the one that those layers are charged to.
    #[serde(default)]
    pub charged: Vec<AlignedRow>,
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
    /// For each target, the sum of those layers' spreads.
    #[serde(default)]
    pub spread_ns: Vec<Option<f64>>,
}

impl AlignedRow {
    /// Whether the difference is no more than the spreads of its longest and its shortest time.
    #[doc(hidden)]
    pub fn is_within_spread(&self) -> bool {
        let times = self.mean_ns.iter().map(|ns| ns.unwrap_or(0.0)).zip(&self.spread_ns);
        let by_time = |a: &(f64, _), b: &(f64, _)| a.0.total_cmp(&b.0);
        let ends = times.clone().min_by(by_time).into_iter().chain(times.max_by(by_time));
        let spread_ns: f64 = ends.filter_map(|(_, spread_ns)| *spread_ns).sum();
        spread_ns > 0.0 && self.difference_ns() <= spread_ns
    }

    /// The longest of its times less the shortest. A target with no layer here takes none.
    pub fn difference_ns(&self) -> f64 {
        let times = self.mean_ns.iter().map(|ns| ns.unwrap_or(0.0));
        times.clone().fold(0.0, f64::max) - times.reduce(f64::min).unwrap_or(0.0)
    }
}
