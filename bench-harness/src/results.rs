//! What a run found, as plain values. Their JSON form is the result file.

use std::collections::BTreeMap;
use std::fmt;

use kernmark_core::{Cache, Span, Warning};
use serde::{Deserialize, Serialize};

use crate::{Accuracy, Alignment, Ceiling, Environment, Generation, Sweep};

/// The version of the JSON documents that this release writes.
pub const SCHEMA: u32 = 1;

/// All that a run found.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Results {
    /// The version of the format.
    pub schema: u32,
    /// What is needed to repeat the run.
    pub environment: Environment,
    /// A row for each target.
    pub results: Vec<TargetResult>,
    /// Each timed target against its baseline.
    pub comparisons: Vec<Comparison>,
    /// For each case of a model that several targets profiled, their layers side by side.
    pub aligned: Vec<Alignment>,
    /// What tuning found, and how the run was split and joined.
    pub sweep: Sweep,
    /// The gate's finding, where one was asked for.
    pub gate: Option<Gate>,
    /// Whether the run was stopped early, so that some targets have no row.
    pub interrupted: bool,
}

/// What became of one target.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TargetResult {
    /// Unique within a run, and the same from run to run.
    pub id: String,
    /// The workload's name.
    pub workload: String,
    /// The point of the case's axes and of the variant's own.
    pub axes: BTreeMap<String, i64>,
    /// Those of `axes` that are the variant's own.
    pub variant_axes: Vec<String>,
    /// Those of `axes` that kernmark chose because nobody set them.
    pub pinned: Vec<String>,
    /// The variant's name.
    pub variant: String,
    /// The file of the model, if it is one.
    pub model: Option<String>,
    /// The backend's name; empty where no backend runs the variant's languages.
    pub backend: String,
    /// The device's name; empty where there was none.
    pub device: String,
    /// The path or revision that this target came from, if it is the old side of `--against`.
    pub against: Option<String>,
    /// Whether it ran and was right.
    pub status: Status,
    /// Why not.
    pub reason: Option<String>,
    /// What its outputs were checked against.
    pub verification: Verification,
    /// The time of one iteration, by the device's clock where it has a sound one.
    pub time: Option<Time>,
    /// The host's view, where `time` is the device's.
    pub host_time: Option<Time>,
    /// The manifest's `[work]` over the median of `time`.
    pub throughput: Option<Throughput>,
    /// That throughput against the device's peaks, where they have been measured.
    pub ceiling: Option<Ceiling>,
    /// How its iterations were launched, in words, such as `cold, single` or `warm, graph replay of 64`.
    pub mode: Option<String>,
    /// The batches that were timed while the device held its clock down.
    pub throttled: u64,
    /// The parts of one iteration, where the engine tells them apart.
    pub phases: Vec<Phase>,
    /// The device's readings while it was timed, each named with its unit.
    pub telemetry: BTreeMap<String, f64>,
    /// The largest resident size of its processes.
    pub peak_memory_bytes: Option<u64>,
    /// The most memory that it held on a device that has its own.
    pub device_memory_bytes: Option<u64>,
    /// How near its outputs were to those that they were checked against.
    pub accuracy: Option<Accuracy>,
    /// Whether tuning only screened it, so that its time is rough and it has no verdict.
    pub screened: bool,
    /// The shard that measured it, from 1, where the run was split.
    pub shard: Option<usize>,
    /// The warm-up of one process, on average.
    pub warmup: WarmupResult,
    /// Compiling or loading, and allocating, in its first process.
    pub compile_ns: Option<f64>,
    /// The first iteration of its first process, by the host's clock.
    pub first_run_ns: Option<f64>,
    /// The host threads that it used, where that is known.
    pub threads: Option<usize>,
    /// The state of the caches before each iteration.
    pub cache: Cache,
    /// Each input's type, shape and contents, in words.
    pub inputs: BTreeMap<String, String>,
    /// How it was built, such as `compiler` and `flags`.
    pub build: BTreeMap<String, String>,
    /// Its layers or kernels in the order that they ran, where it was profiled.
    pub layers: Vec<Layer>,
    /// The layers' sum beside the plain time.
    pub profile: Option<ProfileTotals>,
    /// Reasons to doubt it.
    pub warnings: Vec<Warning>,
    /// Every reading of every process.
    pub samples: Vec<Generation>,
    /// The spans of one typical profiled iteration.
    #[serde(serialize_with = "known_parts")]
    pub timeline: Vec<Span>,
    /// The profile's spans after warm-up. Result files do not hold them.
    #[serde(skip)]
    pub spans: Vec<Span>,
}

/// Whether a target ran and was right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It was timed, and no check failed.
    Ok,
    /// A check failed, so it has no time.
    Wrong,
    /// No device here can run it.
    #[default]
    Skipped,
    /// It did not compile, load or launch.
    Failed,
    /// One compile, load or batch passed the limit.
    Timeout,
    /// Its process ended unasked.
    Crashed,
}

impl Status {
    /// Whether the target was tried and did not get a time.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Ok | Self::Skipped)
    }
}

/// What a target's outputs were checked against.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verification {
    /// They match the reference's or the expected files.
    Passed,
    /// They do not, or it wrote where it must not.
    Failed,
    /// There was nothing to check them against.
    #[default]
    Unverified,
    /// It is the reference.
    Reference,
}

/// Whose clock a time is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Clock {
    /// The host's, around a whole batch.
    Host,
    /// The device's own.
    Device,
}

/// The time of one iteration.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Time {
    /// Whose clock it is from.
    pub clock: Clock,
    /// The geometric mean of each process's median.
    pub median_ns: f64,
    /// The total time over the iterations.
    pub mean_ns: f64,
    /// The 95% interval of `median_ns`, which takes more than one process.
    pub interval_ns: Option<[f64; 2]>,
    /// The iterations that were timed.
    pub iterations: u64,
    /// The iterations in each timed batch.
    pub batch: u64,
    /// The best batch, per iteration.
    pub min_ns: f64,
    /// The worst batch, per iteration.
    pub max_ns: f64,
    /// Of single iterations, so absent where `batch` is more than 1.
    pub percentiles: Option<Percentiles>,
}

/// Percentiles of single iterations.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Percentiles {
    pub p5_ns: f64,
    pub p25_ns: f64,
    pub p50_ns: f64,
    pub p75_ns: f64,
    pub p95_ns: f64,
    pub p99_ns: f64,
}

/// Work over time.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Throughput {
    /// Bytes moved, where the manifest gives them.
    pub bytes_per_second: Option<f64>,
    /// Floating-point operations, where the manifest gives them.
    pub flops_per_second: Option<f64>,
    /// The items of a model's batch.
    pub samples_per_second: Option<f64>,
}

/// The warm-up of one process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct WarmupResult {
    /// The iterations that it ran.
    pub iterations: u64,
    /// How long they took.
    pub time_ns: f64,
    /// Whether the times had settled, and stayed so while they were taken.
    pub steady: bool,
}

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
#[derive(Clone, Debug, Serialize, Deserialize)]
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

/// One target against another.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Comparison {
    /// The baseline's id.
    pub baseline: String,
    /// The candidate's id.
    pub candidate: String,
    /// The clock that both sides have.
    pub clock: Clock,
    /// Candidate time over baseline time, from each slice's best batch.
    pub ratio: f64,
    /// Its 95% interval, which takes more than one process.
    pub interval: Option<[f64; 2]>,
    /// What the interval says, given the margin.
    pub verdict: Verdict,
    /// The same ratio from all batches, which sees a change in the tail.
    pub mean_ratio: f64,
    /// The standard error of the ratio's logarithm.
    pub standard_error: Option<f64>,
    /// The degrees of freedom of Student's t for that error.
    pub degrees_of_freedom: Option<f64>,
    /// The `--time` that should settle an inconclusive verdict, if one under an hour would.
    pub settle_ns: Option<f64>,
    /// Reasons to doubt it.
    pub warnings: Vec<Warning>,
}

/// What a comparison shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// The whole interval is below the margin.
    Faster,
    /// The whole interval is above the margin.
    Slower,
    /// The whole interval is within the margin.
    Equivalent,
    /// Anything else.
    Inconclusive,
}

/// What `--fail-on-regression` found.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Gate {
    /// Whether the command fails.
    pub tripped: bool,
    /// The comparisons that had an interval. With none, the gate trips: it could never fail.
    pub judged: usize,
    /// The candidates that are slower even after correcting for that number, or do not work.
    pub regressions: Vec<String>,
}

/// Spans without the many attributes that each lacks.
fn known_parts<S: serde::Serializer>(spans: &[Span], serializer: S) -> Result<S::Ok, S::Error> {
    let mut all = serde_json::to_value(spans).map_err(serde::ser::Error::custom)?;
    let attributes = all.as_array_mut().into_iter().flatten().map(|span| &mut span["attributes"]);
    for known in attributes.filter_map(serde_json::Value::as_object_mut) {
        known.retain(|_, value| !value.is_null());
    }
    all.serialize(serializer)
}

macro_rules! display_as_in_json {
    ($($name:ty),+) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )+};
}

display_as_in_json!(Status, Verification, Clock, Verdict, crate::Bound);
