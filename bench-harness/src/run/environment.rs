//! Notes what is needed to repeat a run and to judge it again.

use std::path::Path;
use std::time::SystemTime;

use kernmark_host::cores;
use kernmark_results::{Environment, Isolation};
use kernmark_workload::git;
use sysinfo::System;

use crate::{Options, machine};

/// All that is known before the run.
pub fn capture(first_file: Option<&Path>, options: &Options, isolation: Isolation) -> Environment {
    let mut found = Environment::default();
    found.kernmark = env!("CARGO_PKG_VERSION").into();
    found.started = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    found.command = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect();
    found.folder = std::env::current_dir().unwrap_or_default().display().to_string();

    let folder = first_file.map_or(".".into(), |path| path.with_file_name("."));
    found.commit = git(&folder, &["rev-parse", "--verify", "HEAD"], None).ok();
    if found.commit.is_some() {
        let changes = git(&folder, &["status", "--porcelain", "--untracked-files=no"], None);
        found.dirty = changes.ok().map(|changes| !changes.is_empty());
    }

    let os = System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.into());
    found.os =
        format!("{os}, {}, {}", System::kernel_version().unwrap_or_default(), System::cpu_arch());
    found.host = System::host_name().ok();
    found.cpu = machine::processor();
    found.cores = cores();
    found.governor = machine::governor();

    found.isolation = isolation;
    found.seed = options.seed;
    found.cache = options.cache;
    found.margin = options.margin;
    found.accepts_new_answers = options.accept_new_answers;
    found.count = options.count;
    found.p99_under_ns = options.p99_under_ns();
    found
}
