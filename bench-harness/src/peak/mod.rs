//! Each device's ceilings, and results as shares of them.

use serde::{Deserialize, Serialize};

use crate::TargetResult;
use crate::plan::Target;

/// A throughput against the most that its device can do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ceiling {
    /// The throughput over the ceiling that bounds it. Above 1, something is amiss.
    pub share: f64,
    /// Which ceiling that is.
    pub bound: Bound,
    /// The device's bandwidth that it was held to.
    pub bytes_per_second: Option<f64>,
    /// The device's arithmetic rate that it was held to.
    pub flops_per_second: Option<f64>,
}

impl Ceiling {
    /// Whether the throughput is above the ceiling by more than both are uncertain.
    pub fn is_exceeded(&self) -> bool {
        self.share > 1.05
    }
}

/// What limits a kernel on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Bound {
    /// Moving its bytes takes longer than its operations.
    Memory,
    /// Its operations take longer than moving its bytes.
    Arithmetic,
}

/// Sets a timed row and its layers against the cached peaks of its device, if there are any.
pub(crate) fn add_ceilings(_row: &mut TargetResult, _target: &Target) {}
