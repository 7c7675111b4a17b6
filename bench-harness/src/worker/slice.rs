//! The timed loop, which is the same for every backend.

use std::time::Instant;

use kernmark_core::{Batch, Cache, DeviceTimes, Result, Runner};
use serde::{Deserialize, Serialize};

/// The host's clock. Tests put a fake one in its place.
pub trait Timer: Send + Sync {
    fn now_ns(&self) -> u64;
}

pub struct Monotonic(Instant);

impl Default for Monotonic {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Timer for Monotonic {
    fn now_ns(&self) -> u64 {
        self.0.elapsed().as_nanos() as u64
    }
}

/// Batches that one target runs with nothing else between them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Slice {
    pub batch: Batch,
    pub batches: usize,
    /// The untimed batches that come first, to win back the caches from the target before.
    pub lead_in: usize,
    /// Whether the inputs are written before each batch, outside its time.
    pub renews: bool,
    /// The index of the trial whose kind of inputs those are, if not the usual.
    pub trial: Option<usize>,
}

impl Slice {
    /// A slice that has run this long ends after its batch, however many are left. So the time-out
    /// on a request is in effect one on a batch.
    pub const LIMIT_NS: u64 = 100_000_000;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Timed {
    /// Each batch by the host's clock.
    pub host_ns: Vec<u64>,
    /// Each batch by the device's.
    pub device_ns: Vec<Option<f64>>,
    /// Whether the device was throttled in each.
    pub throttled: Vec<bool>,
    /// How long the host took to queue each batch on a card, where that is known.
    pub launch_ns: Vec<f64>,
    /// The whole slice, with what was not timed.
    pub wall_ns: u64,
}

/// What comes before and after each batch of a slice that renews its inputs.
pub trait Renewal {
    fn before(&mut self, runner: &mut dyn Runner) -> Result<()>;
    fn after(&mut self, runner: &mut dyn Runner, host_ns: u64) -> Result<()>;
}

/// From the first batch to the last, the harness does not log or send, and only `renewal` may
/// allocate.
pub fn time_slice(
    runner: &mut dyn Runner,
    timer: &dyn Timer,
    slice: Slice,
    renewal: &mut impl Renewal,
) -> Result<Timed> {
    let mut next_batch = || {
        if !slice.renews {
            return time_batch(runner, timer, slice.batch);
        }
        renewal.before(runner)?;
        let (host_ns, device) = time_batch(runner, timer, slice.batch)?;
        renewal.after(runner, host_ns).map(|()| (host_ns, device))
    };
    let mut host_ns = Vec::with_capacity(slice.batches);
    let mut device_ns = Vec::with_capacity(slice.batches);
    let mut throttled = Vec::with_capacity(slice.batches);
    let mut launch_ns = Vec::with_capacity(slice.batches);
    let begun = timer.now_ns();
    for _ in 0..slice.lead_in {
        next_batch()?;
    }
    loop {
        let (host, device) = next_batch()?;
        host_ns.push(host);
        device_ns.push(device.elapsed_ns);
        throttled.push(device.throttled);
        launch_ns.extend(device.launch_ns);
        let wall_ns = timer.now_ns() - begun;
        if host_ns.len() >= slice.batches || wall_ns > Slice::LIMIT_NS {
            return Ok(Timed { host_ns, device_ns, throttled, launch_ns, wall_ns });
        }
    }
}

/// One batch by the host's clock and by the device's.
pub fn time_batch(
    runner: &mut dyn Runner,
    timer: &dyn Timer,
    batch: Batch,
) -> Result<(u64, DeviceTimes)> {
    runner.arm(batch)?;
    let start = timer.now_ns();
    let outcome = runner.run(batch);
    let host_ns = timer.now_ns() - start;
    outcome?;
    // The device works while the host waits, so its time is impossible if it is the longer, by
    // more than the two clocks' rates and steps can differ.
    let possible = |ns: &f64| *ns > 0.0 && *ns <= 1.02 * host_ns as f64 + 1000.0;
    let mut device = runner.collect()?;
    device.elapsed_ns = device.elapsed_ns.filter(possible);
    Ok((device.host_ns.filter(|own| *own <= host_ns).unwrap_or(host_ns), device))
}

/// The clock's resolution plus the cost of a call to `run`, each at its best.
pub fn overhead_ns(runner: &mut dyn Runner, timer: &dyn Timer) -> Result<f64> {
    let (mut resolution, mut call) = (u64::MAX, u64::MAX);
    for _ in 0..8 {
        let start = timer.now_ns();
        let step = std::iter::repeat_with(|| timer.now_ns() - start).find(|step| *step > 0);
        resolution = resolution.min(step.unwrap_or(1));
        call = call.min(time_batch(runner, timer, Batch::new(0, Cache::Warm))?.0);
    }
    Ok((resolution + call) as f64)
}
