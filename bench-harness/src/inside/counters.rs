//! The processor's own counters, where the system lets a user read them.

use std::collections::BTreeMap;
use std::io;

pub struct Counters(Vec<(&'static str, perf_event::Counter)>);

impl Counters {
    /// Counts in user mode, on every thread that the process has now.
    pub fn start() -> io::Result<Self> {
        use perf_event::events::Hardware;
        let events = [
            ("cycles", Hardware::CPU_CYCLES),
            ("instructions", Hardware::INSTRUCTIONS),
            ("cache-misses", Hardware::CACHE_MISSES),
            ("branch-misses", Hardware::BRANCH_MISSES),
        ];
        let (mut all, mut refusal) = (Vec::new(), None);
        for thread in std::fs::read_dir("/proc/self/task")?.flatten() {
            let Ok(thread) = thread.file_name().to_string_lossy().parse() else { continue };
            for (name, event) in events {
                let mut builder = perf_event::Builder::new().observe_pid(thread).kind(event);
                builder.inherit(true);
                match builder.build() {
                    Ok(counter) => all.push((name, counter)),
                    Err(error) => refusal = Some(error),
                }
            }
        }
        // A processor may lack one event, but a sum that lacks a thread would be wrong.
        let count = |name| all.iter().filter(|(own, _)| *own == name).count();
        let counts = events.map(|(name, _)| count(name));
        let most = counts.into_iter().max().unwrap_or(0);
        if let Some(error) = refusal
            && (most == 0 || counts.iter().any(|count| ![0, most].contains(count)))
        {
            return Err(error);
        }
        all.iter_mut().try_for_each(|(_, counter)| counter.enable())?;
        Ok(Self(all))
    }

    /// The totals so far. One that had to share its register is scaled to the whole time.
    pub fn read(&mut self) -> io::Result<BTreeMap<String, f64>> {
        let mut totals = BTreeMap::new();
        for (name, counter) in &mut self.0 {
            let read = counter.read_count_and_time()?;
            let scale = read.time_enabled as f64 / read.time_running.max(1) as f64;
            *totals.entry(name.to_string()).or_default() += read.count as f64 * scale;
        }
        Ok(totals)
    }
}
