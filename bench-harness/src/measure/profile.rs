//! The profiling pass, which has workers of its own.

use kernmark_core::{Batch, ErrorKind, Span, Warning};

use super::seat::{Failure, Seat, Step};
use crate::worker::{Slice, Timed};

/// Profiled iterations in one slice, at most. Each leaves a span for every layer.
const MOST_PER_SLICE: usize = 16;

/// What a profile holds after its warm-up.
#[derive(Debug)]
pub struct Profile {
    pub spans: Vec<Span>,
    /// The iterations that the spans should cover.
    pub iterations: u64,
    /// The mean of the plain iterations between them.
    pub plain_ns: f64,
}

/// Profiles a target. Its times stand even if this fails.
pub fn profile(seat: &mut Seat<'_>, core: Option<usize>) -> Step {
    let outcome = alternate(seat, core);
    seat.dismiss();
    match outcome {
        Ok(profile) => seat.record.profile = Some(profile),
        Err(Failure::Error(error)) if error.kind() != ErrorKind::Interrupted => {
            seat.record.warn_once([Warning::new(
                "no-profile",
                format!("it could not be profiled: {error}"),
            )]);
        }
        Err(failure) => return Err(failure),
    }
    Ok(())
}

/// Runs plain and profiled slices in turn, so that a change in the machine's speed touches both.
/// Each kind has its own worker, frozen between its turns: an engine's idle threads go on spinning.
fn alternate(seat: &mut Seat<'_>, core: Option<usize>) -> Step<Profile> {
    seat.start(core, false)?;
    let mut plain = seat.pace.timed_slice(true);
    plain.batch = plain.batch.counted();
    let batches = (plain.batches * plain.batch.iterations as usize).min(MOST_PER_SLICE);
    let profiled = Slice {
        batch: Batch::new(1, plain.batch.cache).counted(),
        batches,
        lead_in: plain.lead_in.min(batches),
    };
    let warmup_ns = 20e6 + 2.0 * seat.settling.map_or(0.0, |settling| settling.time_ns);
    let mut plain_worker = seat.take_worker()?;
    plain_worker.rest();
    seat.start(core, false)?;
    let worker = seat.worker()?;
    worker.start_profiler()?;

    let (mut counted, mut plain_slices) = (Vec::new(), Vec::<Timed>::new());
    let (mut elapsed_ns, mut timed_ns) = (0.0, 0.0);
    // Ten rounds and half a second, or three rounds where they are slow.
    while !matches!((plain_slices.len(), timed_ns), (10.., 0.5e9..) | (3.., 4e9..) | (200.., _)) {
        worker.rest();
        let without = plain_worker.slice(plain)?;
        plain_worker.rest();
        let with = worker.slice(profiled)?;
        let (is_warm, round_ns) =
            (elapsed_ns >= warmup_ns, (without.wall_ns + with.wall_ns) as f64);
        elapsed_ns += round_ns;
        counted.extend(std::iter::repeat_n(false, profiled.lead_in));
        counted.extend(with.host_ns.iter().map(|_| is_warm));
        if is_warm {
            timed_ns += round_ns;
            plain_slices.push(without);
        }
    }

    let mut spans = worker.finish_profiler()?;
    spans.retain(|span| {
        span.iteration.is_none_or(|number| counted.get(number as usize) == Some(&true))
    });
    // By the device's clock where it has one, as its spans are.
    let device: Vec<_> =
        plain_slices.iter().flat_map(|timed| &timed.device_ns).flatten().copied().collect();
    let host =
        || plain_slices.iter().flat_map(|timed| &timed.host_ns).map(|ns| *ns as f64).collect();
    let batch_ns = crate::stats::mean(&if device.is_empty() { host() } else { device });
    let iterations = counted.iter().filter(|counts| **counts).count() as u64;
    Ok(Profile { spans, iterations, plain_ns: batch_ns / plain.batch.iterations as f64 })
}
