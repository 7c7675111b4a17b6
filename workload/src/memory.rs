//! How much memory there is for a workload.

/// The memory of this machine.
pub struct Memory {
    /// What this process could have at most, within its control group.
    pub total_bytes: f64,
    /// What it could have now.
    pub available_bytes: f64,
}

impl Memory {
    /// Where the system does not tell, there is no limit.
    pub fn now() -> Self {
        let ram = sysinfo::MemoryRefreshKind::nothing().with_ram();
        let system =
            sysinfo::System::new_with_specifics(sysinfo::RefreshKind::nothing().with_memory(ram));
        let Some(system) = system.ok().filter(|system| system.total_memory() > 0) else {
            return Self { total_bytes: f64::INFINITY, available_bytes: f64::INFINITY };
        };
        let limit = system.cgroup_limits().map_or(u64::MAX, |group| group.total_memory);
        Self {
            total_bytes: system.total_memory().min(limit) as f64,
            available_bytes: system.available_memory().min(limit) as f64,
        }
    }
}
