//! The state of this machine, as far as it bears on a measurement.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use kernmark_core::Warning;
use kernmark_core::codes::Code;
use kernmark_host::entries;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

/// The share of all cores that other programs may take before the machine counts as busy.
const BUSY_SHARE: f64 = 0.2;

/// Linux's counts of processor time, in ticks.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    all: f64,
    idle: f64,
    /// That of the run's processes, and of their children that have ended.
    own: f64,
}

impl Load {
    /// `own` are processes that work for the run, as all their descendants do.
    pub fn now(mut own: Vec<u32>) -> Option<Self> {
        let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
        let system = read(Path::new("/proc/stat"));
        let (mut seen, mut loads) = (HashSet::new(), Vec::new());
        while let Some(pid) = own.pop() {
            if seen.insert(pid) {
                let process = Path::new("/proc").join(pid.to_string());
                loads.extend(Self::parse(&system, &read(&process.join("stat"))));
                for thread in entries(&process.join("task"), "") {
                    let children = read(&thread.join("children"));
                    own.extend(
                        children.split_whitespace().filter_map(|pid| pid.parse::<u32>().ok()),
                    );
                }
            }
        }
        loads.into_iter().reduce(|sum, load| Self { own: sum.own + load.own, ..sum })
    }

    fn parse(system: &str, process: &str) -> Option<Self> {
        let numbers = |text: &str, skip, take| -> Option<Vec<f64>> {
            text.split_whitespace().skip(skip).take(take).map(|field| field.parse().ok()).collect()
        };
        // user, nice, system, idle, iowait, irq, softirq and steal; then utime to cstime.
        let system = numbers(system, 1, 8)?;
        let own = numbers(process.rsplit_once(')')?.1, 11, 4)?;
        let idle = system.get(3)? + system.get(4)?;
        Some(Self { all: system.iter().sum(), idle, own: own.iter().sum() })
    }

    /// The warning, if other programs took much of the machine since `earlier`.
    pub fn warning_since(self, earlier: Self) -> Option<Warning> {
        let all = self.all - earlier.all;
        let share = (all - (self.idle - earlier.idle) - (self.own - earlier.own)) / all;
        // A few ticks are mostly rounding.
        (all >= 50.0 && share > BUSY_SHARE).then(|| {
            let message = format!(
                "other programs took {:.0}% of the processor, so times may be long, though ratios \
                 hold better; stop them and run again",
                100.0 * share
            );
            Warning::new(Code::BusyMachine, message)
        })
    }
}

/// Linux's policy for the processor's frequency, where it has one.
pub fn governor() -> Option<String> {
    let text = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor");
    Some(text.ok()?.trim().into())
}

pub fn scaling_warning(governor: Option<&str>) -> Option<Warning> {
    let message = format!(
        "the `{}` governor changes the processor's speed with its load; for steadier times run \
         `cpupower frequency-set -g performance`",
        governor.filter(|name| !matches!(*name, "performance" | "userspace"))?
    );
    Some(Warning::new(Code::FrequencyScaling, message))
}

/// The core that this thread is on. The scheduler keeps it on one that others leave free.
pub fn current_core() -> usize {
    rustix::thread::sched_getcpu()
}

/// The cores that this process could use before it was pinned.
static UNPINNED: LazyLock<Option<rustix::thread::CpuSet>> =
    LazyLock::new(|| rustix::thread::sched_getaffinity(None).ok());

/// How many those are, within its control group's share.
pub fn unpinned_cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(kernmark_host::cores);
    *CORES
}

/// Keeps this thread on one core. Where the system refuses, it only runs a little noisier.
pub fn pin_to(core: usize) {
    if core < rustix::thread::CpuSet::MAX_CPU {
        // Both are noted on their first use, which must come before this.
        LazyLock::force(&UNPINNED);
        unpinned_cores();
        let mut set = rustix::thread::CpuSet::new();
        set.set(core);
        let _ = rustix::thread::sched_setaffinity(None, &set);
    }
}

/// Frees a new thread from the pin that it has inherited.
pub fn unpin() {
    if let Some(set) = LazyLock::get(&UNPINNED).and_then(Option::as_ref) {
        let _ = rustix::thread::sched_setaffinity(None, set);
    }
}

/// Touches each page of new memory. With several memory nodes a page lies near the core that
/// touches it first, and that must be the one that is timed, not one that helps to fill it.
pub fn place_near_this_thread(bytes: &mut [u8]) {
    static HAS_NODES: LazyLock<bool> =
        LazyLock::new(|| Path::new("/sys/devices/system/node/node1").exists());
    if *HAS_NODES {
        bytes.iter_mut().step_by(4096).for_each(|byte| *byte = 0);
        std::hint::black_box(bytes);
    }
}

/// The processor's name.
pub fn processor() -> String {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    system
        .ok()
        .and_then(|system| Some(system.cpus().first()?.brand().trim().to_owned()))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_other_programs_make_the_machine_busy() {
        let load = |user, idle, children| {
            let process = format!("7 (a) b) R 1 1 1 0 -1 0 0 0 0 0 0 0 {children} 0 20 0");
            Load::parse(&format!("cpu  {user} 0 0 {idle} 0 0 0 0 0 0\ncpu0 1"), &process).unwrap()
        };
        let start = load(1000, 1000, 5);
        assert_eq!(load(1100, 1100, 100).warning_since(start), None);
        assert!(load(1200, 1000, 105).warning_since(start).unwrap().message.contains("50%"));
    }

    #[test]
    fn a_governor_that_follows_the_load_is_named() {
        assert!(scaling_warning(Some("powersave")).unwrap().message.contains("`powersave`"));
        assert_eq!(scaling_warning(Some("performance")).or(scaling_warning(None)), None);
    }
}
