//! Times work that the host queues on a card: kernels, launchers and Python functions alike.
//!
//! A short kernel ends before the host has launched the next, so events around a plain loop show
//! the host's rate of launching. A **gate** therefore holds the stream until all is queued. A
//! driver's queue is finite, so a batch runs in **parts**, each behind a gate of its own.
//!
//! A backend only runs a [`Part`] and reports its [`PartTimes`]. A [`LaunchTimer`] decides the rest.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::codes::Code;
use crate::{Batch, Details, DeviceTimes, Result, Warning};

/// Drivers block once about a thousand launches wait, so a part has at most this many.
pub const MOST_QUEUED: u64 = 256;

/// How long a gate holds before host code is taken to be waiting for the device.
pub const GATE_TIME_OUT: Duration = Duration::from_millis(20);

/// A part of host code is sized to last about this long, well within [`GATE_TIME_OUT`].
const PART_NS: f64 = 5e6;

/// What a gate holds for beyond twice the expected launching, for a host that starts cold.
const GATE_SLACK_NS: f64 = 500e3;

/// A call that keeps the host for longer than this, and than the device, does more than launch.
const MOST_LAUNCHING_NS: f64 = 1e6;

/// No kernel keeps a stream busy for less.
const LEAST_KERNEL_NS: f64 = 500.0;

/// What waiting for an idle device may take.
const IDLE_WAIT_NS: f64 = 100e3;

/// Before this version, `hipDeviceSynchronize` also waits for a thread of the runtime to wake. What
/// that is allowed is a generous guess, and not a measurement.
const FIRST_PROMPT_HIP: [i32; 2] = [6, 4];
const SLOW_HIP_WAIT_NS: f64 = 2e6;

/// A host that is held up only makes a trial look worse, so one good trial of these is believed.
const TRIALS: usize = 3;

/// How much to overwrite to empty a card's last cache, whose size is 0 where it is not known.
///
/// No cache replaces its lines strictly in turn, so this is twice its size. The largest is 256 MiB.
pub fn flush_bytes(cache_bytes: usize) -> usize {
    2 * if cache_bytes == 0 { 256 << 20 } else { cache_bytes }
}

/// Calls that are queued between two events, after which the whole device is waited for.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Part {
    /// How many.
    pub calls: u64,
    /// How long a gate must be able to hold the stream. With `None` there is no gate.
    pub gate_ns: Option<f64>,
}

/// The raw readings of one [`Part`].
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct PartTimes {
    /// All of it by the host's clock, until the device was idle.
    pub host_ns: f64,
    /// How long the host took to make the calls.
    pub launch_ns: f64,
    /// How long the gate held the stream, if there was one.
    pub gate_ns: Option<f64>,
    /// The time between the events.
    pub device_ns: f64,
    /// How long the wait for the whole device took, once the stream had ended.
    pub last_wait_ns: f64,
    /// Whether the gate was open before the last call was queued.
    pub has_gate_opened_early: bool,
}

/// How host code uses the card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum LaunchKind {
    /// It only queues work on the stream.
    Queues,
    /// It waits for the device, which the gate would keep from ending.
    Waits,
    /// It computes on the host, which the gate would hide.
    WorksOnTheHost,
    /// It has work on a stream that neither the gate nor the events reach.
    UsesAnotherStream,
}

/// What runs a part on the card.
pub type RunPart<'a> = dyn FnMut(Part) -> Result<PartTimes> + 'a;

/// Runs one program's batches in parts, and adds up their times.
#[derive(Clone, Copy, Debug)]
pub struct LaunchTimer {
    /// `None` until host code has been classified.
    kind: Option<LaunchKind>,
    /// The most calls in a part.
    part_calls: u64,
    /// The host's time for one call in the latest part, which sizes the next gate.
    call_launch_ns: f64,
    idle_wait_ns: f64,
    counted_batches: u64,
    /// Those of them that left work on another stream.
    stray_batches: u64,
}

impl LaunchTimer {
    /// For host code, which gets no gate until it is [classified](Self::classify).
    pub fn new(hip_version: Option<[i32; 2]>) -> Self {
        let is_slow_hip = hip_version.is_some_and(|version| version < FIRST_PROMPT_HIP);
        Self {
            kind: None,
            part_calls: u64::MAX,
            call_launch_ns: 0.0,
            idle_wait_ns: IDLE_WAIT_NS + if is_slow_hip { SLOW_HIP_WAIT_NS } else { 0.0 },
            counted_batches: 0,
            stray_batches: 0,
        }
    }

    /// The same for calls that are known to be so many plain launches.
    #[must_use]
    pub fn of_kernels(self, launches: u64) -> Self {
        let part_calls = (MOST_QUEUED / launches.max(1)).max(1);
        Self { kind: Some(LaunchKind::Queues), part_calls, ..self }
    }

    /// Whether it is known how the calls use the card.
    pub fn is_classified(&self) -> bool {
        self.kind.is_some()
    }

    /// Whether it has run a batch that counts.
    pub fn has_counted(&self) -> bool {
        self.counted_batches > 0
    }

    /// Whether its calls may be held behind a gate, or captured into a graph.
    pub fn only_queues(&self) -> bool {
        self.kind == Some(LaunchKind::Queues)
    }

    /// The sizes of a batch's parts: all but the last, and the last.
    pub fn part_sizes(&self, batch: Batch) -> [u64; 2] {
        [batch.iterations.min(self.part_calls), batch.iterations % self.part_calls]
    }

    /// Finds out how host code uses the card, and how many calls of it the queue holds. The code
    /// must have run before, since a driver waits for the device as it loads a kernel.
    pub fn classify(&mut self, run: &mut RunPart<'_>) -> Result<()> {
        let empty_ns = run(trial(0))?.device_ns.min(run(trial(0))?.device_ns);
        let (mut kind, single) = best_of(|| {
            let single = run(trial(1))?;
            Ok((kind_of_single(&single), single))
        })?;
        if kind == LaunchKind::Queues {
            let mut calls = calls_in_a_part(&single);
            (kind, _) = best_of(|| {
                let gated = fit_behind_the_gate(&mut calls, run)?;
                let free = run(Part { calls, gate_ns: None })?;
                let is_empty = gated.device_ns - empty_ns < LEAST_KERNEL_NS * calls as f64;
                let strays = is_empty || self.has_strayed(&free) || escapes_the_gate(&gated, &free);
                Ok((if strays { LaunchKind::UsesAnotherStream } else { LaunchKind::Queues }, ()))
            })?;
            if kind == LaunchKind::Queues {
                self.part_calls = calls;
                self.call_launch_ns = single.launch_ns;
            }
        }
        self.kind = Some(kind);
        Ok(())
    }

    /// Runs a batch. One that counts is gated, where its calls only queue work.
    pub fn run(&mut self, batch: Batch, run: &mut RunPart<'_>) -> Result<DeviceTimes> {
        let is_gated = batch.counts && self.only_queues();
        let (mut host_ns, mut launch_ns, mut device_ns) = (0.0, 0.0, 0.0);
        let mut has_strayed = false;
        let mut left = batch.iterations;
        loop {
            let calls = left.min(self.part_calls);
            let times = run(Part { calls, gate_ns: is_gated.then(|| self.gate_ns(calls)) })?;
            host_ns += host_ns_without_gate(&times, calls);
            launch_ns += times.launch_ns;
            device_ns += times.device_ns;
            has_strayed |= self.has_strayed(&times);
            if calls > 0 {
                self.call_launch_ns = times.launch_ns / calls as f64;
            }
            left -= calls;
            if left == 0 {
                break;
            }
        }
        if batch.counts {
            self.counted_batches += 1;
            self.stray_batches += u64::from(has_strayed);
        }
        let misses_work =
            has_strayed && self.often_strays() || self.kind == Some(LaunchKind::UsesAnotherStream);
        let mut times = DeviceTimes::new((!misses_work).then_some(device_ns));
        times.host_ns = Some(host_ns as u64).filter(|ns| *ns > 0);
        times.launch_ns = self.kind.filter(|kind| *kind != LaunchKind::Waits).map(|_| launch_ns);
        Ok(times)
    }

    /// Adds how the batches were launched.
    pub fn describe(&self, is_replayed: bool, details: &mut Details) {
        details.batching = Some(if is_replayed { "graph replay" } else { "stream" }.into());
        details.is_ungated = self.kind.is_some_and(|kind| kind != LaunchKind::Queues);
        let keeps_straying = self.stray_batches > 2 && self.often_strays();
        if keeps_straying || self.kind == Some(LaunchKind::UsesAnotherStream) {
            let message = "not all its work was on the timed stream, so only the host's clock \
                           covers it; join other streams before the end";
            details.warnings.push(Warning::new(Code::OtherStream, message));
        }
    }

    fn gate_ns(&self, calls: u64) -> f64 {
        let wanted_ns = 2.0 * self.call_launch_ns * calls as f64 + GATE_SLACK_NS;
        wanted_ns.min(GATE_TIME_OUT.as_nanos() as f64)
    }

    fn has_strayed(&self, times: &PartTimes) -> bool {
        times.last_wait_ns > self.idle_wait_ns
    }

    /// A lone late wake-up of the host is no work on another stream.
    fn often_strays(&self) -> bool {
        4 * self.stray_batches > self.counted_batches
    }
}

fn trial(calls: u64) -> Part {
    Part { calls, gate_ns: Some(GATE_TIME_OUT.as_nanos() as f64) }
}

/// The first trial that shows calls that only queue work, or else the last.
fn best_of<T>(mut trial: impl FnMut() -> Result<(LaunchKind, T)>) -> Result<(LaunchKind, T)> {
    for _ in 1..TRIALS {
        if let found @ (LaunchKind::Queues, _) = trial()? {
            return Ok(found);
        }
    }
    trial()
}

fn kind_of_single(single: &PartTimes) -> LaunchKind {
    if single.has_gate_opened_early {
        LaunchKind::Waits
    } else if single.launch_ns > single.device_ns.max(MOST_LAUNCHING_NS) {
        LaunchKind::WorksOnTheHost
    } else {
        LaunchKind::Queues
    }
}

fn calls_in_a_part(single: &PartTimes) -> u64 {
    let call_ns = single.launch_ns.max(single.device_ns);
    ((PART_NS / call_ns) as u64).clamp(1, MOST_QUEUED)
}

/// A call may launch any number of kernels, so the calls are halved until the queue holds them.
fn fit_behind_the_gate(calls: &mut u64, run: &mut RunPart<'_>) -> Result<PartTimes> {
    loop {
        let times = run(trial(*calls))?;
        if !times.has_gate_opened_early || *calls == 1 {
            return Ok(times);
        }
        *calls /= 2;
    }
}

/// Work on a stream that does not wait for the gated one is done while the gate is shut. The same
/// calls then take longer with no gate than their launching and their gated time can explain.
fn escapes_the_gate(gated: &PartTimes, free: &PartTimes) -> bool {
    free.device_ns > 1.5 * (free.launch_ns + gated.device_ns) + IDLE_WAIT_NS
}

/// What the host's clock shows in a plain loop, where the device works while the host launches.
/// It is what a target with no device clock is compared with.
fn host_ns_without_gate(times: &PartTimes, calls: u64) -> f64 {
    let Some(gate_ns) = times.gate_ns else { return times.host_ns };
    let idle_at_the_gate_ns = (gate_ns - times.launch_ns).max(0.0);
    let overlapping_share = 1.0 - 1.0 / calls.max(1) as f64;
    let overlap_ns = overlapping_share * times.launch_ns.min(times.device_ns);
    let least_ns = times.launch_ns.max(times.device_ns).min(times.host_ns);
    (times.host_ns - idle_at_the_gate_ns - overlap_ns).max(least_ns)
}

#[cfg(test)]
mod tests;
