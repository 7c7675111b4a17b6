//! What was counted of one kernel.

use std::collections::BTreeMap;

use serde::Serialize;

/// How the names begin of kernmark's gate and checks, and of the kernels with which ROCm copies and fills.
const NOT_THE_USERS: [&str; 2] = ["kernmark_", "__amd_rocclr_"];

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
    /// Whether it is neither kernmark's kernel nor the runtime's.
    #[doc(hidden)]
    pub fn is_the_users(&self) -> bool {
        !NOT_THE_USERS.iter().any(|start| self.name.starts_with(start))
    }

    /// Whether every counter is zero, which no kernel that ran can give.
    #[doc(hidden)]
    pub fn is_suspect(&self) -> bool {
        self.counters.values().all(|value| *value == 0.0)
    }
}
