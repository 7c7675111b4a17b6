//! Finds out whether a launcher can be timed behind the gate.

use std::time::{Duration, Instant};

use kernmark_core::Result;

use crate::gate::Gate;
use crate::work::{self, Work};
use crate::{Handle, Session};

/// A launcher may queue any number of kernels, and a driver blocks when its queue is full. So the
/// gate opens after this many calls, and the rest follow as fast as the host can make them.
pub const GATED_CALLS: u64 = 2;

/// How long the gate holds before a launcher is taken to be waiting for the device.
pub const PATIENCE: Duration = Duration::from_millis(20);

/// No kernel keeps a stream busy for less.
const LEAST_KERNEL_NS: f64 = 500.0;

/// A call that keeps the host for longer does more than launch.
const MOST_LAUNCHING_NS: f64 = 50e3;

/// A call that keeps the stream for longer leaves no doubt, and another trial would be dear.
const LONG_CALL_NS: f64 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// It only queues work on the stream.
    Queues,
    /// It waits for the device, which the gate would keep from ever ending.
    Waits,
    /// It keeps the host for longer than the device, which the gate would hide.
    WorksOnTheHost,
    /// Its work is on a stream that neither the gate nor the events reach.
    UsesAnotherStream,
}

/// Runs a pipeline behind the gate a few times.
pub struct Study<'a> {
    pub session: &'a Session,
    pub steps: &'a [Work],
    pub gate: &'a Gate,
    pub events: [Handle; 2],
}

struct Trial {
    has_timed_out: bool,
    has_strayed: bool,
    host_ns: f64,
    device_ns: f64,
}

impl Study<'_> {
    /// What two of three trials show, since the host may be held up in any one.
    pub fn manner(&self) -> Result<Manner> {
        let empty_ns = self.trial(0)?.device_ns.min(self.trial(0)?.device_ns);
        let mut seen = Vec::new();
        for _ in 0..3 {
            let trial = self.trial(GATED_CALLS)?;
            let device_ns = (trial.device_ns - empty_ns) / GATED_CALLS as f64;
            let host_ns = trial.host_ns / GATED_CALLS as f64;
            let manner = if trial.has_timed_out {
                Manner::Waits
            } else if trial.has_strayed || device_ns < LEAST_KERNEL_NS {
                Manner::UsesAnotherStream
            } else if host_ns > device_ns.max(MOST_LAUNCHING_NS) {
                Manner::WorksOnTheHost
            } else {
                Manner::Queues
            };
            if seen.contains(&manner) || manner == Manner::Queues && device_ns > LONG_CALL_NS {
                return Ok(manner);
            }
            seen.push(manner);
        }
        Ok(Manner::Waits)
    }

    fn trial(&self, calls: u64) -> Result<Trial> {
        let Self { session, steps, gate, events: [start, end] } = *self;
        let mut host_ns = 0.0;
        gate.hold(session, || {
            session.driver.record(start, session.stream)?;
            let begun = Instant::now();
            work::queue(session, steps, calls)?;
            host_ns = begun.elapsed().as_nanos() as f64;
            session.driver.record(end, session.stream)
        })?;
        let has_strayed = session.wait_for_all_streams()?;
        let device_ns = session.elapsed_ns(start, end)?;
        Ok(Trial { has_timed_out: gate.has_timed_out(), has_strayed, host_ns, device_ns })
    }
}
