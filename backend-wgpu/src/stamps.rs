//! The device's clock: a pair of timestamps around each compute pass.

use kernmark_core::Result;
use wgpu::BufferUsages;

use crate::device::Gpu;

pub struct Stamps {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    pub passes: u32,
}

/// A pass on the device's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub start_ns: f64,
    pub elapsed_ns: f64,
}

impl Stamps {
    /// Room for so many passes, where the device has a clock.
    pub fn new(gpu: &Gpu, passes: u32) -> Option<Self> {
        gpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY).then(|| {
            let (label, ty, count) = (None, wgpu::QueryType::Timestamp, 2 * passes);
            let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
            Self {
                queries: gpu.device.create_query_set(&wgpu::QuerySetDescriptor {
                    label,
                    ty,
                    count,
                }),
                resolved: gpu.buffer("timestamps", 8 * u64::from(count), usage),
                passes,
            }
        })
    }

    pub fn around(&self, pass: u32) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(2 * pass),
            end_of_pass_write_index: Some(2 * pass + 1),
        }
    }

    /// The first `passes` passes, all of which must have run.
    pub fn read(&self, gpu: &Gpu, passes: u32) -> Result<Vec<Option<Reading>>> {
        let mut encoder = gpu.encoder();
        encoder.resolve_query_set(&self.queries, 0..2 * passes, &self.resolved, 0);
        let bytes = gpu.download(encoder, &self.resolved, 16 * passes as usize)?;
        let ticks: Vec<_> =
            bytes.as_chunks().0.iter().map(|tick| u64::from_le_bytes(*tick)).collect();
        let period_ns = gpu.queue.get_timestamp_period();
        Ok(ticks.as_chunks().0.iter().map(|&[start, end]| reading(start, end, period_ns)).collect())
    }
}

/// Drivers write zero for a stamp that they did not take, and some reset the counter on a change of
/// power state. Neither is a time.
fn reading(start: u64, end: u64, period_ns: f32) -> Option<Reading> {
    let period_ns = f64::from(period_ns);
    (start > 0 && end > start && period_ns > 0.0).then(|| Reading {
        start_ns: start as f64 * period_ns,
        elapsed_ns: (end - start) as f64 * period_ns,
    })
}

#[cfg(test)]
mod tests {
    use super::reading;

    #[test]
    fn zero_and_reversed_stamps_are_no_time() {
        for (start, end) in [(0, 0), (0, 900), (900, 0), (900, 800), (900, 900)] {
            assert_eq!(reading(start, end, 1.0), None, "{start} to {end}");
        }
    }

    #[test]
    fn ticks_are_scaled_by_the_queues_period() {
        let elapsed_ns = reading(5, 12_005, 83.333).unwrap().elapsed_ns;
        assert_eq!(kernmark_core::text::duration(elapsed_ns), "1.000 ms");
    }
}
