//! Runs of many cases: tuning, shards, and going on after a crash.

use serde::{Deserialize, Serialize};

/// What tuning found, and how a run was split and joined.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sweep {}
