//! What is needed to repeat a run and to judge it again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use kernmark_core::{Cache, Device, Error, Result};
use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::{Isolation, Options, machine};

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
    /// The fixed count of iterations, from `--count` or `COUNT`.
    pub count: Option<u64>,
}

/// A backend's devices, or why it has none.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

impl Environment {
    /// All that is known before the run.
    pub(crate) fn capture(
        workload: Option<&Path>,
        options: &Options,
        isolation: Isolation,
    ) -> Self {
        let folder = workload.map_or(".".into(), |path| path.with_file_name("."));
        let commit = git(&folder, &["rev-parse", "--verify", "HEAD"], None).ok();
        let changes =
            || git(&folder, &["status", "--porcelain", "--untracked-files=no"], None).ok();
        let os = System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.into());
        Self {
            kernmark: env!("CARGO_PKG_VERSION").into(),
            started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            command: std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect(),
            folder: std::env::current_dir().unwrap_or_default().display().to_string(),
            dirty: commit.as_ref().and_then(|_| Some(!changes()?.is_empty())),
            commit,
            host: System::host_name().ok(),
            os: format!(
                "{os}, {}, {}",
                System::kernel_version().unwrap_or_default(),
                System::cpu_arch()
            ),
            cpu: processor(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            governor: machine::governor(),
            isolation,
            seed: options.seed,
            cache: options.cache,
            margin: options.margin,
            count: options.count,
            ..Self::default()
        }
    }
}

/// The processor's name.
pub(crate) fn processor() -> String {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    system
        .ok()
        .and_then(|system| Some(system.cpus().first()?.brand().trim().to_owned()))
        .unwrap_or_default()
}

/// What a git command prints, without its last line break. It takes no lock in the repository.
pub(crate) fn git(folder: &Path, args: &[&str], index: Option<&Path>) -> Result<String> {
    let mut command = Command::new("git");
    command.arg("--no-optional-locks").args(args).current_dir(folder).stdin(Stdio::null());
    command.envs(index.map(|index| ("GIT_INDEX_FILE", index)));
    let done =
        command.output().map_err(|error| Error::invalid(format!("cannot start git: {error}")))?;
    if !done.status.success() {
        let said = String::from_utf8_lossy(&done.stderr);
        return Err(Error::invalid(format!("git {} says: {}", args[0], said.trim())));
    }
    Ok(String::from_utf8_lossy(&done.stdout).trim_end_matches('\n').into())
}
