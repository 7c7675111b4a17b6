//! Runs a target under the processor's counters, and then under the sampler.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use kernmark_core::{Result, Runner, Threading};

use super::protocol::Inside;
use super::slice::Slice;
use crate::inside::{Counters, Sampler};

const COUNTING: Duration = Duration::from_millis(100);

/// Sampling ends with so many samples, or else after this long.
const SAMPLING: (usize, Duration) = (2000, Duration::from_millis(700));

type Renew<'a> = &'a mut dyn FnMut(&mut dyn Runner) -> Result<()>;

/// What comes between two batches is neither counted nor sampled.
pub fn watch(runner: &mut dyn Runner, slice: Slice, renew: Renew<'_>) -> Result<Inside> {
    let mut get_ready = |runner: &mut dyn Runner| {
        if slice.renews {
            renew(runner)?;
        }
        runner.arm(slice.batch)
    };
    let counters = match Counters::start() {
        Ok(counters) => count(counters, runner, slice, &mut get_ready)?,
        Err(error) => Err(error),
    };

    let sampler = Sampler::start(runner.threading() == Threading::Threads(1))?;
    let begun = Instant::now();
    while sampler.taken() < SAMPLING.0 && begun.elapsed() < SAMPLING.1 {
        get_ready(runner)?;
        sampler.during(|| runner.run(slice.batch))?;
    }
    Ok(Inside { samples: sampler.finish(), counters: counters.map_err(|error| why_not(&error)) })
}

/// The counts of one iteration.
fn count(
    mut counters: Counters,
    runner: &mut dyn Runner,
    slice: Slice,
    get_ready: Renew<'_>,
) -> Result<io::Result<BTreeMap<String, f64>>> {
    let (begun, mut iterations, mut totals) = (Instant::now(), 0, BTreeMap::new());
    while begun.elapsed() < COUNTING {
        get_ready(runner)?;
        let before = counters.read();
        runner.run(slice.batch)?;
        let (before, after) = match (before, counters.read()) {
            (Ok(before), Ok(after)) => (before, after),
            (Err(error), _) | (_, Err(error)) => return Ok(Err(error)),
        };
        for ((name, after), before) in after.into_iter().zip(before.into_values()) {
            *totals.entry(name).or_default() += after - before;
        }
        iterations += slice.batch.iterations;
    }
    totals.values_mut().for_each(|total: &mut f64| *total /= iterations as f64);
    Ok(Ok(totals))
}

fn why_not(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::PermissionDenied => {
            "the system forbids counters; set kernel.perf_event_paranoid to 2, and in a container \
             allow perf_event_open"
                .into()
        }
        _ => "this machine has no counters, as most virtual ones do not; for those, use a real one"
            .into(),
    }
}
