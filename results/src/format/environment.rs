//! What is needed to repeat a run and to judge it again.

use std::collections::{BTreeMap, BTreeSet};

use kernmark_core::{Cache, Device};
use serde::{Deserialize, Serialize};

/// Where and how a run was made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Environment {
    /// kernmark's version.
    pub kernmark: String,
    /// When the run began, in RFC 3339.
    pub started: String,
    /// The command line.
    pub command: Vec<String>,
    /// The folder that it was given in.
    pub folder: String,
    /// The commit of the first workload's repository.
    pub commit: Option<String>,
    /// Whether tracked files there differed from that commit.
    pub dirty: Option<bool>,
    /// The commit that `--against` named.
    pub against_commit: Option<String>,
    /// The workloads that are new, renamed or removed since that version.
    pub changed_workloads: Vec<ChangedWorkload>,
    /// The machine's name.
    pub host: Option<String>,
    /// The operating system, its kernel and the architecture.
    pub os: String,
    /// The processor's name.
    pub cpu: String,
    /// The cores that the run could use.
    pub cores: usize,
    /// The policy for the processor's frequency.
    pub governor: Option<String>,
    /// The backends that were asked for their devices.
    pub backends: Vec<BackendDevices>,
    /// Every compiler, set of flags and engine in the results' `build`.
    pub build: BTreeMap<String, BTreeSet<String>>,
    /// Whether targets had processes of their own.
    pub isolation: Isolation,
    /// The seed of the inputs and of the order of slices.
    pub seed: u64,
    /// The state of the caches before each iteration.
    pub cache: Cache,
    /// The change that the verdicts count as none.
    pub margin: f64,
    /// Whether the gate lets an answer change.
    #[serde(default)]
    pub accepts_new_answers: bool,
    /// The fixed count of iterations, from `--count` or `COUNT`.
    pub count: Option<u64>,
    /// The limit of `--p99-under`.
    pub p99_under_ns: Option<f64>,
}

/// A workload's file that one side of `--against` lacks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "change", rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum ChangedWorkload {
    /// It is verified and timed, and compared with nothing.
    New { workload: String, path: String },
    /// It is compared with the file that it was.
    Renamed { workload: String, path: String, old_path: String },
    /// It is not run.
    Removed { old_path: String },
}

impl Environment {
    /// Whether the old side of `--against` lacks the workload of this name.
    pub fn is_new(&self, name: &str) -> bool {
        let is_it = |own: &ChangedWorkload| matches!(own, ChangedWorkload::New { workload, .. } if workload == name);
        self.changed_workloads.iter().any(is_it)
    }
}

/// A backend's devices, or why it has none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct BackendDevices {
    /// The backend's name.
    pub name: String,
    /// Why it has no device, and what to install.
    pub reason: Option<String>,
    /// Its devices.
    pub devices: Vec<Device>,
}

/// Where targets run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Isolation {
    /// In the calling process, where a crash or a hang is the caller's.
    #[default]
    InProcess,
    /// Each in a new start of this executable, whose `main` must serve as a worker.
    Workers,
}
