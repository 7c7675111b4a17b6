//! The profiling pass, which has workers of its own.

use kernmark_core::codes::Code;
use kernmark_core::{Batch, ErrorKind, Warning};
use kernmark_results::judge::Profile;
use kernmark_results::stats;

use crate::record::{Attempt, Failure};
use crate::time::{TargetState, for_each};
use crate::worker::{Slice, Timed, Worker};

/// Profiled iterations in one slice, at most. Each leaves a span for every layer.
const MOST_PER_SLICE: usize = 16;

/// Profiles each target that has not failed. Their times stand even if this fails or is interrupted.
pub fn profile_group(states: &mut [TargetState<'_>], core: Option<usize>) {
    let _ = for_each(states, |state| {
        // The other requests' layers would be among its own.
        if state.target.concurrency > Some(1) {
            return Ok(());
        }
        state.conditions.host.progress.begin_phase(format!("profiling {}", state.target.name()));
        let outcome = profile(state, core);
        drop(state.take_worker());
        match outcome {
            Ok(profile) => state.record.times.profile = Some(profile),
            Err(Failure::Error(error)) if error.kind() != ErrorKind::Interrupted => {
                let message = format!("it could not be profiled: {error}");
                state.record.warn_once([Warning::new(Code::NoProfile, message)]);
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    });
}

fn profile(state: &mut TargetState<'_>, core: Option<usize>) -> Attempt<Profile> {
    let mut plain = verified_worker(state, core)?;
    plain.rest();
    let mut profiled = verified_worker(state, core)?;
    profiled.start_profiler(state.checker.first_writes())?;

    let mut plain_slice = state.warming.pace.timed_slice(true);
    plain_slice.batch = plain_slice.batch.counted();
    let warmup_ns = 20e6 + 2.0 * state.warming.settling_ns();
    let rounds = alternate(&mut plain, &mut profiled, plain_slice, warmup_ns)?;

    let mut spans = profiled.finish_profiler()?;
    spans.retain(|span| {
        span.iteration.is_none_or(|number| rounds.counted.get(number as usize) == Some(&true))
    });
    Ok(Profile {
        spans,
        iterations: rounds.counted.iter().filter(|counts| **counts).count() as u64,
        plain_ns: mean_batch_ns(&rounds.plain) / plain_slice.batch.iterations as f64,
    })
}

fn verified_worker<'a>(state: &mut TargetState<'a>, core: Option<usize>) -> Attempt<Worker<'a>> {
    state.start(Worker::kept_or_fresh(state.conditions.host, &state.target.key())?, core)?;
    state.take_worker()
}

#[derive(Default)]
struct Rounds {
    /// For each profiled iteration, whether it came after the warm-up and the lead-in.
    counted: Vec<bool>,
    /// The plain slices after the warm-up.
    plain: Vec<Timed>,
}

/// Runs plain and profiled slices in turn, so that a change in the machine's speed touches both.
/// Each worker is frozen between its turns: an engine's idle threads go on spinning.
fn alternate(
    plain: &mut Worker<'_>,
    profiled: &mut Worker<'_>,
    plain_slice: Slice,
    warmup_ns: f64,
) -> Attempt<Rounds> {
    let batches = (plain_slice.batches * plain_slice.batch.iterations as usize).min(MOST_PER_SLICE);
    let profiled_slice = Slice {
        batch: Batch::new(1, plain_slice.batch.cache).counted(),
        batches,
        lead_in: plain_slice.lead_in.min(batches),
        ..plain_slice
    };
    let mut rounds = Rounds::default();
    let (mut elapsed_ns, mut counted_ns) = (0.0, 0.0);
    // Ten rounds and half a second, or three rounds where they are slow.
    while !matches!((rounds.plain.len(), counted_ns), (10.., 0.5e9..) | (3.., 4e9..) | (200.., _)) {
        profiled.rest();
        let without = plain.slice(plain_slice)?;
        plain.rest();
        let with = profiled.slice(profiled_slice)?;

        let is_warm = elapsed_ns >= warmup_ns;
        let round_ns = (without.wall_ns + with.wall_ns) as f64;
        elapsed_ns += round_ns;
        rounds.counted.extend(std::iter::repeat_n(false, profiled_slice.lead_in));
        rounds.counted.extend(std::iter::repeat_n(is_warm, with.host_ns.len()));
        if is_warm {
            counted_ns += round_ns;
            rounds.plain.push(without);
        }
    }
    Ok(rounds)
}

/// By the device's clock where it has one, as its spans are.
fn mean_batch_ns(slices: &[Timed]) -> f64 {
    let mut times: Vec<_> =
        slices.iter().flat_map(|timed| &timed.device_ns).flatten().copied().collect();
    if times.is_empty() {
        times = slices.iter().flat_map(|timed| &timed.host_ns).map(|ns| *ns as f64).collect();
    }
    stats::mean(&times)
}
