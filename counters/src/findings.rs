//! The counters that are asked for, and what they show.

use crate::KernelCounters;

const SM: &str = "sm__throughput.avg.pct_of_peak_sustained_elapsed";
const MEMORY: &str = "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed";
const DRAM: &str = "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed";
const WARPS: &str = "sm__warps_active.avg.pct_of_peak_sustained_active";

/// What ncu is asked for.
pub const NCU_METRICS: [&str; 4] = [SM, MEMORY, DRAM, WARPS];

/// The cycles for which the busiest memory unit of an AMD card works.
const MEMORY_UNIT_CYCLES: &str = "TA_BUSY_max";
/// The cycles for which the card works. rocprofv3 writes the sum over its dies.
const ACTIVE_CYCLES: &str = "GRBM_GUI_ACTIVE";
const MEMORY_UNIT_BUSY: &str = "MemUnitBusy";

/// What rocprofv3 is asked for, in one run each. It refuses a set that the card cannot count at once,
/// and no card has them all.
pub const ROCPROF_PASSES: [&[&str]; 5] = [
    &["VALUBusy"],
    &["MfmaUtil"],
    &[MEMORY_UNIT_CYCLES, ACTIVE_CYCLES],
    &["MemUnitStalled"],
    &["OccupancyPercent"],
];

/// Percentages, under their names as metrics and on ncu's page of details.
const OF_ARITHMETIC: [&str; 6] =
    [SM, "Compute (SM) Throughput", "Compute (SM) [%]", "SM [%]", "VALUBusy", "MfmaUtil"];
const OF_MEMORY: [&str; 6] =
    [MEMORY, DRAM, "Memory Throughput", "Memory [%]", "DRAM Throughput", MEMORY_UNIT_BUSY];
const OF_OCCUPANCY: [&str; 3] = [WARPS, "Achieved Occupancy", "OccupancyPercent"];

/// A unit that is busy for so much of the time bounds its kernel. Nsight Compute's rules use the same.
const BUSY_PERCENT: f64 = 60.0;

/// Works out `MemUnitBusy` by AMD's formula. rocprofv3 lacks it on gfx942 and gfx950, although it has
/// both of its terms there.
pub fn add_memory_unit_busy(kernel: &mut KernelCounters, dies: u32) {
    let Some(busy_cycles) = kernel.counters.get(MEMORY_UNIT_CYCLES) else { return };
    let Some(summed_cycles) = kernel.counters.get(ACTIVE_CYCLES) else { return };
    let active_cycles = summed_cycles / f64::from(dies);
    let percent = 100.0 * busy_cycles / active_cycles;
    if percent.is_finite() {
        kernel.counters.insert(MEMORY_UNIT_BUSY.into(), percent);
    }
}

/// What a kernel's counters show. Where there is no evidence, there is no sentence.
pub fn findings(kernel: &KernelCounters) -> Vec<String> {
    if kernel.is_suspect() || !kernel.is_the_users() {
        return Vec::new();
    }
    let (arithmetic, memory) = (largest(kernel, &OF_ARITHMETIC), largest(kernel, &OF_MEMORY));
    let is_busy = |percent: f64| percent >= BUSY_PERCENT;
    let mut found = Vec::new();
    match (arithmetic, memory) {
        (_, Some(memory)) if is_busy(memory) && arithmetic <= Some(memory) => found.push(format!(
            "It is bound by memory: the busiest part of the memory system is at {memory:.0}% of its peak."
        )),
        (Some(arithmetic), _) if is_busy(arithmetic) => found.push(format!(
            "It is bound by arithmetic: the busiest of the cores' units is at {arithmetic:.0}% of its peak."
        )),
        (Some(arithmetic), Some(memory)) => found.push(format!(
            "It is bound by latency: the cores are at {arithmetic:.0}% of their peak, and the memory at {memory:.0}%."
        )),
        _ => {}
    }
    if let Some(stalled) = largest(kernel, &["MemUnitStalled"]).filter(|share| *share >= 20.0) {
        found.push(format!("Its memory unit is stalled for {stalled:.0}% of the time."));
    }
    if let Some(occupancy) = largest(kernel, &OF_OCCUPANCY) {
        found.push(format!("It reaches an occupancy of {occupancy:.0}%."));
    }
    found
}

/// The largest of some percentages. ncu gives one name both to a share and to bytes a second. A counter
/// that a card lacks may read zero, so zero is no evidence.
fn largest(kernel: &KernelCounters, names: &[&str]) -> Option<f64> {
    let value = |name: &&str| {
        kernel.counters.get(*name).or(kernel.counters.get(&format!("{name} (%)"))).copied()
    };
    names.iter().filter_map(value).filter(|percent| *percent > 0.0).reduce(f64::max)
}
