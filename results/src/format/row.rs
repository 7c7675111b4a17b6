//! The row of one target.

use std::collections::BTreeMap;

use kernmark_core::axis::{self, Point};
use kernmark_core::codes::Code;
use kernmark_core::script::{COMPILED, REFERENCE};
use kernmark_core::text::bracketed;
use kernmark_core::{Cache, Span, Values, Warning};
use serde::{Deserialize, Serialize};

use super::{
    Accuracy, Ceiling, Divergence, Explanation, Generation, Layer, Phase, ProfileTotals, StopRule,
    Time, TokenTimes, WarmupResult,
};

/// What became of one target.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TargetResult {
    /// Unique within a run, and the same from run to run.
    pub id: String,
    /// The workload's name.
    pub workload: String,
    /// The point of the case's axes and of the variant's own, where their values are integers.
    pub axes: BTreeMap<String, i64>,
    /// The same for axes of words.
    #[serde(default)]
    pub text_axes: BTreeMap<String, String>,
    /// Those of `axes` and `text_axes` that are the variant's own.
    pub variant_axes: Vec<String>,
    /// Those of `axes` that kernmark chose because nobody set them.
    pub pinned: Vec<String>,
    /// The values that kernmark chose for the inputs that are a model's settings.
    #[serde(default)]
    pub chosen: BTreeMap<String, Vec<f64>>,
    /// The variant's name.
    pub variant: String,
    /// The file of the model, if it is one.
    pub model: Option<String>,
    /// Whether it is a problem's reference, or a candidate for one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub problem: bool,
    /// For a candidate, whether the system held it to its own files and processes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confined: Option<bool>,
    /// For a candidate, the share of its time in kernels of its own, by what ran.
    #[serde(default)]
    pub own_kernel_share: Option<f64>,
    /// For a problem's rows, the most that code could hide of one call's time. It is not in `time`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hand_over_ns: Option<f64>,
    /// There, how long its process usually runs between two timed calls. What a candidate takes beyond its
    /// baseline may be work that it does early.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub between_calls_ns: Option<f64>,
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
    /// For a candidate, text for whoever must mend or improve it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feedback: Option<String>,
    /// The signal that ended its process, if it crashed so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
    /// What its outputs were checked against.
    pub verification: Verification,
    /// The time of one iteration, by the device's clock where it has a sound one.
    pub time: Option<Time>,
    /// Why it was timed no further.
    #[serde(default)]
    pub stopped_by: Option<StopRule>,
    /// The host's view, where `time` is the device's.
    pub host_time: Option<Time>,
    /// On a card, the host's time to queue one iteration. Where it is longer than `time`, a loop
    /// runs at the host's rate.
    #[serde(default)]
    pub launch_ns: Option<f64>,
    /// The manifest's `[work]` over the median of `time`.
    pub throughput: Option<Throughput>,
    /// Under `--generate`, the parts of `time`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<TokenTimes>,
    /// Its throughput against the device's peaks, where they have been measured.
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
    /// For a Python function, the most that one call allocates beyond its inputs, on its device.
    #[serde(default)]
    pub call_memory_bytes: Option<u64>,
    /// The most memory that it held on a device that has its own.
    pub device_memory_bytes: Option<u64>,
    /// How near its outputs were to those that they were checked against.
    pub accuracy: Option<Accuracy>,
    /// Where it parts from the reference, under `--diverge`.
    #[serde(default)]
    pub divergence: Option<Divergence>,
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
    /// The first run of its steps' `pack` in a process, by the host's clock. It is not in `time`.
    #[serde(default)]
    pub pack_ns: Option<f64>,
    /// The host threads that it used, where that is known.
    pub threads: Option<usize>,
    /// The state of the caches before each iteration.
    pub cache: Cache,
    /// What its timed iterations ran on.
    #[serde(default)]
    pub values: Values,
    /// Whether its `inout` buffers were restored before each iteration, where there are no new values.
    #[serde(default)]
    pub restored: bool,
    /// Each input's type, shape and contents, in words.
    pub inputs: BTreeMap<String, String>,
    /// How it was built, such as `compiler` and `flags`.
    pub build: BTreeMap<String, String>,
    /// Its layers or kernels in the order that they ran, where it was profiled.
    pub layers: Vec<Layer>,
    /// The layers' sum beside the plain time.
    pub profile: Option<ProfileTotals>,
    /// What `--explain` found inside it.
    #[serde(default)]
    pub explanation: Option<Explanation>,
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

impl TargetResult {
    /// The name of its case, such as `matmul[n=512]`.
    pub fn case(&self) -> String {
        let mut axes = self.point();
        axes.retain(|name, _| !self.variant_axes.contains(name));
        format!("{}{}", self.workload, bracketed(&axes))
    }

    /// Whether it is a candidate for a problem, and not the reference or torch.compile's version of that.
    pub fn is_candidate(&self) -> bool {
        self.problem && ![REFERENCE, COMPILED].contains(&&*self.variant)
    }

    /// Whether an answer that takes no work would have passed in its place, so that its time is no gain.
    pub fn may_be_trivial(&self) -> bool {
        self.problem && self.verification == Verification::Unverified
            || self.verification != Verification::Reference
                && self.warnings.iter().any(|warning| warning.is(Code::TrivialAnswer))
    }

    /// `axes` and `text_axes` as one.
    #[doc(hidden)]
    pub fn point(&self) -> Point {
        axis::join(&self.axes, &self.text_axes)
    }
}

/// Whether a target ran and was right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// No check failed. It was timed, unless the run only verified.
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
    /// There was nothing to check them against, or the check proves nothing.
    #[default]
    Unverified,
    /// It is the reference.
    Reference,
    /// A model that is run rightly, and differs from the first by its `accuracy.relative_error`.
    Approximate,
}

/// Work over time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Throughput {
    /// Bytes moved, where the manifest gives them.
    pub bytes_per_second: Option<f64>,
    /// Floating-point operations, where the manifest gives them.
    pub flops_per_second: Option<f64>,
    /// The items of a model's batch.
    pub samples_per_second: Option<f64>,
    /// A model's runs. Under `--concurrency` these and its samples are counts over wall time.
    #[serde(default)]
    pub inferences_per_second: Option<f64>,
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
