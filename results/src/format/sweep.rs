//! Runs of many cases: what tuning found, and how they were split.

use std::collections::BTreeMap;

use kernmark_core::Warning;
use serde::{Deserialize, Serialize};

use super::{Comparison, Environment};

/// The most shards of one plan.
pub const MOST_SHARDS: usize = 100_000;

/// What tuning found, and how a run was split and joined.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Sweep {
    /// For each case and device that has several configurations, the best of them.
    pub best: Vec<Best>,
    /// Under `--p99-under`, the id of the target with the most samples a second within that limit.
    pub under_limit: Option<String>,
    /// Where none is within it, the id of the nearest.
    pub nearest_to_limit: Option<String>,
    /// The options, and a digest of each source. Runs that agree in all of them have one plan.
    /// Empty unless the run is a shard or was written to a file.
    pub plan: BTreeMap<String, String>,
    /// The digest of each file that its compilers read, but for the system's, as `PATH: NAME` that of
    /// a compiler on `PATH`, and as `$NAME` the variables that steer them.
    /// `--resume` and `merge` refuse if one has changed. Empty where `plan` is.
    pub built_with: BTreeMap<String, String>,
    /// The number of shards that the plan was split into.
    pub shards: Option<usize>,
    /// Where each case was measured. Empty unless the run was split, stopped or resumed.
    pub parts: Vec<Part>,
    /// The shards that a merge was not given.
    pub missing: Vec<usize>,
    /// The shards that were stopped before their last case.
    pub unfinished: Vec<usize>,
    /// Whether rows keep only some of their samples, as in a large plan. Figures are from all.
    pub thinned: bool,
    /// Warnings about the whole, such as shards from unlike machines.
    pub warnings: Vec<Warning>,
}

/// The fastest configuration of one case on one device. A configuration is a target whose variant
/// has axes of its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Best {
    /// The case, as [`TargetResult::case`](crate::TargetResult::case) names it.
    pub case: String,
    /// The backend's name.
    pub backend: String,
    /// The device's name.
    pub device: String,
    /// The id of the fastest configuration.
    pub id: String,
    /// Those that were measured in full and are not surely slower, the fastest first.
    pub ties: Vec<String>,
    /// Those that screening could not tell from it, but that the full comparison had no room for.
    pub close: Vec<String>,
    /// Each other configuration that was measured in full, against the fastest.
    pub comparisons: Vec<Comparison>,
    /// The configurations that were tried.
    pub configurations: usize,
    /// Those of them that were wrong, failed, crashed or timed out.
    pub failed: usize,
}

/// The cases that one start of kernmark measured, on one machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Part {
    /// Its shard, from 1, where the run was split.
    pub shard: Option<usize>,
    /// Where and how it ran.
    pub environment: Environment,
    /// Its cases, as [`TargetResult::case`](crate::TargetResult::case) names them, each with its index in the whole plan.
    pub cases: BTreeMap<String, usize>,
}
