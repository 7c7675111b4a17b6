//! Each device's ceilings, and results as shares of them.

use kernmark_core::Warning;
use serde::{Deserialize, Serialize};

/// What `kernmark peak` found.
#[derive(Clone, Debug, Serialize)]
pub struct Peaks {
    /// The version of the format.
    pub schema: u32,
    /// An entry for each device and count of threads.
    pub peaks: Vec<Peak>,
    /// Why a device that was asked for has none.
    pub failures: Vec<String>,
}

/// The most that a device can do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Peak {
    pub backend: String,
    pub device: String,
    pub driver: Option<String>,
    /// The host's threads, for a processor.
    pub threads: Option<usize>,
    /// Of its memory, counting reads and writes.
    pub bytes_per_second: f64,
    pub flops_per_second: Rates,
    /// From the nearest.
    pub caches: Vec<CacheLevel>,
    pub warnings: Vec<Warning>,
}

/// Arithmetic rates, counting a multiply-add as two. A type that the device lacks has none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Rates {
    pub f32: Option<f64>,
    pub f64: Option<f64>,
}

/// One level of a processor's caches.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct CacheLevel {
    pub name: String,
    /// What it holds, for all the threads together.
    pub bytes: u64,
    pub bytes_per_second: f64,
}

/// A throughput against the most that its device can do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Ceiling {
    /// The throughput over the ceiling that bounds it. Above 1, something is amiss.
    pub share: f64,
    /// Which ceiling that is.
    pub bound: Bound,
    /// The cache that its data fits in, whose bandwidth then stands for the memory's.
    pub cache: Option<String>,
    /// The device's bandwidth that it was held to.
    pub bytes_per_second: Option<f64>,
    /// The device's arithmetic rate that it was held to.
    pub flops_per_second: Option<f64>,
}

impl Ceiling {
    #[doc(hidden)]
    pub fn new(share: f64, bound: Bound) -> Self {
        Self { share, bound, cache: None, bytes_per_second: None, flops_per_second: None }
    }

    /// Whether the throughput is above the ceiling by more than both are uncertain.
    pub fn is_exceeded(&self) -> bool {
        self.share > 1.05
    }
}

/// What limits a kernel on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Bound {
    /// Moving its bytes takes longer than its operations.
    Memory,
    /// Its operations take longer than moving its bytes.
    Arithmetic,
}
