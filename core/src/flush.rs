//! Empties the processor's caches for a cold iteration.
//!
//! A runner that computes on the host keeps a [`Flusher`], and calls [`Flusher::prepare`] before each
//! batch, outside its time.

use std::hint::black_box;

use crate::{Batch, Cache};

/// The least size taken for the last-level cache, which not every system reports.
const LEAST_CACHE_BYTES: usize = 32 << 20;

/// Memory to read through.
#[derive(Default)]
pub struct Flusher {
    filler: Vec<u8>,
}

impl Flusher {
    /// Pushes everything else out of this core's caches, if the batch is cold.
    ///
    /// The filler is read, not written, since dirty lines would be written back in the timed
    /// iteration. It is four times the cache, since replacement is not strictly by age.
    pub fn prepare(&mut self, batch: Batch) {
        if batch.cache != Cache::Cold || batch.iterations == 0 {
            return;
        }
        if self.filler.is_empty() {
            // Not zeros: untouched pages would all be one physical page.
            self.filler = vec![1; filler_bytes()];
        }
        black_box(black_box(&self.filler).iter().step_by(64).fold(0, |sum, byte| sum ^ byte));
    }
}

/// How much must be read to empty the caches.
pub fn filler_bytes() -> usize {
    4 * largest_cache_bytes()
}

fn largest_cache_bytes() -> usize {
    let size = |index| {
        let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size");
        Some(
            std::fs::read_to_string(path).ok()?.trim().strip_suffix('K')?.parse::<usize>().ok()?
                << 10,
        )
    };
    (0..5).filter_map(size).fold(LEAST_CACHE_BYTES, usize::max)
}
