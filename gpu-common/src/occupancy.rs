//! How many of a kernel's warps fit on one multiprocessor or compute unit, with no card to ask.

use kernmark_core::{CompiledKernel, Launch, Occupancy};
use kernmark_toolchain::architecture;

/// What one of NVIDIA's multiprocessors or AMD's compute units holds.
struct Unit {
    warp_threads: u64,
    warps: u64,
    blocks: u64,
    /// The registers of one lane in each of its four schedulers, and the step that they come in.
    registers: (u64, u64),
    /// Its shared memory, and the step that it comes in.
    shared_bytes: (u64, u64),
    /// The shared memory that the driver takes for each block.
    reserved_bytes: u64,
}

const SCHEDULERS: u64 = 4;
const MOST_THREADS: u64 = 1024;

/// RDNA is left out: what it holds depends on the mode that the compiler chose.
fn unit(name: &str) -> Option<Unit> {
    let nvidia = |warps, blocks, kibibytes: u64| Unit {
        warp_threads: 32,
        warps,
        blocks,
        registers: (512, 8),
        shared_bytes: (kibibytes << 10, 128),
        reserved_bytes: 1024,
    };
    let amd = |shared_bytes| Unit {
        warp_threads: 64,
        warps: 32,
        blocks: 32,
        registers: (512, 8),
        shared_bytes,
        reserved_bytes: 0,
    };
    Some(match (architecture::number(name), name.split(':').next()?) {
        (Some(75), _) => {
            Unit { shared_bytes: (64 << 10, 256), reserved_bytes: 0, ..nvidia(32, 16, 64) }
        }
        (Some(80), _) => nvidia(64, 32, 164),
        (Some(86), _) => nvidia(48, 16, 100),
        (Some(87), _) => nvidia(48, 16, 164),
        (Some(89 | 120 | 121), _) => nvidia(48, 24, 100),
        (Some(90 | 100), _) => nvidia(64, 32, 228),
        (_, "gfx90a" | "gfx940" | "gfx941" | "gfx942") => amd((64 << 10, 512)),
        (_, "gfx950") => amd((160 << 10, 1280)),
        _ => return None,
    })
}

/// With no launch, as for a launcher's kernel, it is that of the best size of block.
pub fn of(needs: &CompiledKernel, launch: Option<&Launch>, name: &str) -> Option<Occupancy> {
    let (unit, registers) = (unit(name)?, needs.registers? + needs.accumulators.unwrap_or(0));
    let shared_bytes = needs.shared_bytes? + launch.map_or(0, |own| own.shared_bytes.into());
    let at = |threads| unit.occupancy(threads, registers, shared_bytes);
    match launch {
        Some(launch) => {
            let threads = launch.size?.into_iter().map(u64::from).fold(1, u64::saturating_mul);
            Some(at(threads.max(1)))
        }
        None => {
            let sizes = (unit.warp_threads..=MOST_THREADS).step_by(unit.warp_threads as usize);
            let mut best = sizes.map(at).max_by_key(|own| own.warps)?;
            best.block_threads = None;
            Some(best)
        }
    }
}

impl Unit {
    fn occupancy(&self, threads: u64, registers: u64, shared_bytes: u64) -> Occupancy {
        let block_warps = threads.div_ceil(self.warp_threads);
        let of_scheduler = self.registers.0 / registers.max(1).next_multiple_of(self.registers.1);
        let block_bytes =
            (shared_bytes + self.reserved_bytes).next_multiple_of(self.shared_bytes.1);
        let limits = [
            ("block size", (self.warps / block_warps).min(self.blocks)),
            ("registers", SCHEDULERS * of_scheduler / block_warps),
            ("shared memory", self.shared_bytes.0.checked_div(block_bytes).unwrap_or(u64::MAX)),
        ];
        let blocks = limits.iter().map(|(_, blocks)| *blocks).min().unwrap_or(0);
        let warps = blocks * block_warps;
        let limiting = limits.iter().filter(|(_, own)| *own == blocks && warps < self.warps);
        let mut occupancy = Occupancy::default();
        occupancy.share = warps as f64 / self.warps as f64;
        occupancy.warps = warps;
        occupancy.block_threads = Some(threads);
        occupancy.limited_by = limiting.map(|(name, _)| name.to_string()).collect();
        occupancy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scarcest_resource_is_named() {
        let at = |name, threads, registers, shared_bytes| {
            let found = unit(name).unwrap().occupancy(threads, registers, shared_bytes);
            (found.warps, found.limited_by.join(", "))
        };
        assert_eq!(at("sm_90a", 256, 32, 0), (64, String::new()));
        assert_eq!(at("sm_90", 256, 33, 0), (48, "registers".into()));
        assert_eq!(at("sm_80", 128, 32, 48 << 10), (12, "shared memory".into()));
        assert_eq!(at("sm_80", 32, 16, 0), (32, "block size".into()));
        assert_eq!(at("gfx942:xnack-", 256, 129, 0), (12, "registers".into()));
        assert!(unit("gfx1100").is_none());
    }
}
