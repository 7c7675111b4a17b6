//! Holds a launch to what an architecture allows, with no card to ask.

use kernmark_core::{Error, ErrorKind, Launch, Result};
use kernmark_toolchain::architecture;

use crate::Build;

const MOST_THREADS: u64 = 1024;

/// The registers of one block, on every NVIDIA card.
const MOST_REGISTERS: u64 = 65_536;

/// The shared memory that one block may have, where the architecture is known.
fn most_shared_bytes(name: &str) -> Option<u64> {
    let kibibytes = match architecture::number(name) {
        None if name.starts_with("gfx950") => 160,
        None if name.starts_with("gfx125") => return None,
        None => 64,
        Some(..70) => 48,
        Some(70 | 72) => 96,
        Some(75) => 64,
        Some(80 | 87) => 163,
        Some(86 | 89 | 120 | 121) => 99,
        Some(90 | 100 | 101 | 103 | 110) => 227,
        Some(_) => return None,
    };
    Some(kibibytes << 10)
}

pub fn check(launch: &Launch, build: &Build, architecture: &str) -> Result<()> {
    let size = launch.size.unwrap_or([1; 3]).map(u64::from);
    let groups = launch.groups.map(u64::from);
    let threads = size.into_iter().fold(1, u64::saturating_mul);
    let is_nvidia = architecture.starts_with("sm_");
    let shared_bytes = u64::from(launch.shared_bytes) + build.needs.shared_bytes.unwrap_or(0);
    // They are given to whole warps, in steps of 8 for each thread.
    let registers = build.needs.registers.unwrap_or(0).next_multiple_of(8);
    let too_many_groups = match is_nvidia {
        true => groups[0] > i32::MAX as u64 || groups[1].max(groups[2]) > 65_535,
        false => (0..3).any(|axis| groups[axis] * size[axis] > u32::MAX.into()),
    };

    let fault = if threads > MOST_THREADS {
        format!("a block has {threads} threads, and {architecture} allows {MOST_THREADS}")
    } else if is_nvidia && size[2] > 64 {
        format!("a block is {} deep, and {architecture} allows 64", size[2])
    } else if let Some(most) = build.most_threads.filter(|most| threads > *most) {
        format!("a block has {threads} threads, and the kernel's __launch_bounds__ allow {most}")
    } else if is_nvidia && registers * threads.next_multiple_of(32) > MOST_REGISTERS {
        format!(
            "{threads} threads of {registers} registers each are more than a block's {MOST_REGISTERS}"
        )
    } else if too_many_groups {
        format!("a grid of {groups:?} is more than {architecture} allows")
    } else if let Some(most) = most_shared_bytes(architecture).filter(|most| shared_bytes > *most) {
        format!(
            "a block needs {shared_bytes} bytes of shared memory, and {architecture} allows {most}"
        )
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Compile, format!("{fault}; change its `launch`")))
}
