//! The time of a target.

use serde::{Deserialize, Serialize};

/// The chance that an interval misses.
pub const RISK: f64 = 0.05;

/// Why a target was timed no further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StopRule {
    /// Each of its comparisons had a verdict.
    Decided,
    /// One had none, and could hardly have got one before the cap.
    Futile,
    /// It had as many generations as a run gets by default.
    Cap,
    /// It is compared with nothing, and had the usual number of generations.
    Planned,
    /// It had used up `--time`.
    Time,
    /// It had run `--count` iterations.
    Count,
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
    /// The geometric mean of each process's median, or of its mean where `is_mean` says so.
    pub median_ns: f64,
    /// Whether the code pays a cost now and then, which a median would leave out.
    #[serde(default)]
    pub is_mean: bool,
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
