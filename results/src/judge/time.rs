//! A target's time, from its samples. There is at least one generation, and none is empty.

use kernmark_core::Warning;
use kernmark_core::codes::Code;
use kernmark_core::text::duration;

use super::warnings;
use crate::stats::{self, Estimate};
use crate::{Clock, Generation, Percentiles, RISK, TargetResult, Time, WarmupResult};

/// The risk of taking the machine's stalls for a cost of the code's own.
pub(super) const RECURRING_RISK: f64 = 0.01;

/// A mean that is no more than so many times the median is not worth the median's steadiness.
const LEAST_EXCESS: f64 = 1.15;

/// What the harness knows of a target's timing beyond its samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// The clock's resolution plus the cost of a call.
    pub overhead_ns: f64,
    /// Whether its times were still moving when a warm-up had to end.
    pub unsettled: bool,
    /// Whether it has work that the device's clock does not see, which explains missing readings.
    pub uses_another_stream: bool,
}

/// Gives a row that has samples its times, and the warnings about them.
pub fn add_time(row: &mut TargetResult, timing: Timing) {
    if row.samples.is_empty() {
        return;
    }
    let (clock, clock_warning) = best_clock(&row.samples);
    let (mut time, sorted_times) = summarise(&row.samples, clock);
    let recurring = count_recurring_cost(row, &mut time);
    let unsteady = warnings::unsteady(row, clock, timing.unsettled);
    row.warmup = WarmupResult { steady: unsteady.is_none(), ..warmup(&row.samples) };
    row.throttled =
        row.samples.iter().map(|process| process.readings().throttled.len() as u64).sum();
    let found = [
        clock_warning.filter(|_| !timing.uses_another_stream),
        recurring,
        unsteady,
        warnings::noisy(&time, &row.samples),
        warnings::two_modes(sorted_times),
        warnings::too_short(row, &time, timing.overhead_ns),
        warnings::throttled(row),
    ];
    row.warnings.extend(found.into_iter().flatten());
    row.host_time = (clock == Clock::Device).then(|| summarise(&row.samples, Clock::Host).0);
    row.time = Some(time);
}

/// Makes the mean the time, where it is surely far above the median in each process. On a busy
/// machine that may be another program's doing, and only a comparison can tell.
fn count_recurring_cost(row: &TargetResult, time: &mut Time) -> Option<Warning> {
    let logs = |process: &Generation| {
        let times: Vec<_> = process.times(time.clock).collect();
        (stats::mean(&times).ln(), (stats::mean(&times) / stats::median(&times)).ln())
    };
    let (means, excesses): (Vec<_>, Vec<_>) = row.samples.iter().map(logs).unzip();
    let [least_excess, _] = Estimate::of(&excesses)?.interval(RECURRING_RISK)?;
    if least_excess < LEAST_EXCESS || row.warnings.iter().any(|own| own.is(Code::BusyMachine)) {
        return None;
    }
    let (mean, usual_ns) = (Estimate::of(&means)?, time.median_ns);
    (time.median_ns, time.interval_ns, time.is_mean) =
        (mean.value.exp(), mean.interval(risk(&row.samples)), true);
    let message = format!(
        "most iterations take {}, but a cost comes back again and again, so its time is the mean",
        duration(usual_ns)
    );
    Some(Warning::new(Code::RecurringCost, message))
}

fn risk(samples: &[Generation]) -> f64 {
    samples.last().map_or(RISK, Generation::risk)
}

/// Drops most of a row's samples. Its figures stay those of all.
pub fn thin(row: &mut TargetResult) {
    // A mean needs all of them.
    let Some(time) = row.time.as_ref().filter(|time| !time.is_mean) else { return };
    for process in &mut row.samples {
        process.thin(time.clock, row.values);
    }
}

/// The device's clock, unless it has none or over a tenth of some process's readings are unusable.
fn best_clock(samples: &[Generation]) -> (Clock, Option<Warning>) {
    if samples.iter().any(|process| process.readings().device_ns.is_empty()) {
        return (Clock::Host, None);
    }
    let lost = |process: &Generation| {
        process.readings().device_ns.iter().filter(|ns| ns.is_none()).count()
    };
    let (dropped, all) = samples.iter().fold((0, 0), |(dropped, all), process| {
        (dropped + lost(process), all + process.readings().device_ns.len())
    });
    let (clock, outcome) = match samples
        .iter()
        .all(|process| 10 * lost(process) <= process.readings().device_ns.len())
    {
        true => (Clock::Device, "and were dropped"),
        false => (Clock::Host, "so the host's clock is used, which includes submitting"),
    };
    let message = format!(
        "{dropped} of {all} device timestamps were zero, reversed or impossible, {outcome}; a newer \
         driver may mend them"
    );
    (clock, (dropped > 0).then(|| Warning::new(Code::BadTimestamps, message)))
}

/// The time by a clock that every process has, and all batches' times in order of size.
fn summarise(samples: &[Generation], clock: Clock) -> (Time, Vec<f64>) {
    let (mut all, mut medians, mut total_ns, mut iterations) = (Vec::new(), Vec::new(), 0.0, 0);
    for process in samples {
        let start = all.len();
        all.extend(process.times(clock));
        let times = &mut all[start..];
        times.sort_unstable_by(f64::total_cmp);
        medians.push(stats::quantile(times, 0.5).ln());
        total_ns += times.iter().sum::<f64>() * process.readings().batch as f64;
        iterations += times.len() as u64 * process.readings().batch;
    }
    all.sort_unstable_by(f64::total_cmp);
    let at = |share| stats::quantile(&all, share);
    let batch = samples.iter().map(|process| process.readings().batch).max().unwrap_or(1);
    let time = Time {
        clock,
        // Held within the samples, which rounding in the logarithm could leave.
        median_ns: stats::mean(&medians).exp().clamp(at(0.0), at(1.0)),
        is_mean: false,
        mean_ns: total_ns / iterations as f64,
        interval_ns: Estimate::of(&medians).and_then(|estimate| estimate.interval(risk(samples))),
        iterations,
        batch,
        min_ns: at(0.0),
        max_ns: at(1.0),
        percentiles: (batch == 1).then(|| Percentiles {
            p5_ns: at(0.05),
            p25_ns: at(0.25),
            p50_ns: at(0.5),
            p75_ns: at(0.75),
            p95_ns: at(0.95),
            p99_ns: at(0.99),
        }),
    };
    (time, all)
}

/// The warm-up of an average process. The first may have been the pilot's, so it counts only alone.
fn warmup(samples: &[Generation]) -> WarmupResult {
    let samples = &samples[usize::from(samples.len() > 1)..];
    let batches = samples.iter().flat_map(|process| &process.readings().warmup);
    let (iterations, ns) =
        batches.fold((0, 0), |(iterations, ns), batch| (iterations + batch.0, ns + batch.1));
    let processes = samples.len() as u64;
    WarmupResult {
        iterations: iterations / processes,
        time_ns: (ns / processes) as f64,
        steady: false,
    }
}
