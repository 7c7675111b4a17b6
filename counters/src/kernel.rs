//! What was counted of one kernel.

use std::collections::BTreeMap;

use serde::Serialize;

/// The counters of one kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct KernelCounters {
    /// Its name, as the profiler gives it.
    pub name: String,
    /// The launches that were counted.
    pub launches: u64,
    /// The mean of each counter over them. A name ends with its unit in brackets, where the file has one.
    pub counters: BTreeMap<String, f64>,
    /// What they show, in sentences.
    pub findings: Vec<String>,
}

impl KernelCounters {
    /// Whether every counter is zero, which no kernel that ran can give.
    #[doc(hidden)]
    pub fn is_suspect(&self) -> bool {
        self.counters.values().all(|value| *value == 0.0)
    }
}
