//! The warnings about a time, each with its remedy.

use kernmark_core::codes::Code;
use kernmark_core::text::duration;
use kernmark_core::{Values, Warning};

use crate::stats::{self, Estimate};
use crate::{Clock, Generation, TargetResult, Time};

/// A batch should last this many times the clock's resolution and the cost of a call.
pub const OVERHEADS_PER_BATCH: f64 = 100.0;

/// An interval that reaches further from the median than this is noisy.
const NOISY: f64 = 0.05;

/// Whether the times were still moving when they were taken. A plateau can fool any warm-up.
pub fn unsteady(row: &TargetResult, clock: Clock, unsettled: bool) -> Option<Warning> {
    let percent = |change: f64| format!("{:+.1}%", 100.0 * change.exp_m1());
    let courses: Vec<Vec<f64>> = row
        .samples
        .iter()
        .map(|process| process.rounds(clock, row.values).flatten().map(f64::ln).collect())
        .collect();
    let within = match &courses[..] {
        [only] => stats::shift(only).filter(|change| change.abs() > 0.02),
        // What every process does alike is the workload's doing, not the machine's.
        _ => {
            let drifts: Vec<_> = courses.iter().filter_map(|course| drift(course)).collect();
            let is_real = |drift: &Estimate| {
                drift.half_width(0.01).is_some_and(|half| drift.value.abs() > half.max(0.01))
            };
            Estimate::of(&drifts).filter(is_real).map(|drift| drift.value)
        }
    };
    let levels: Vec<_> = courses.iter().map(|course| stats::median(course)).collect();
    let message = if unsettled {
        "its times had not settled when the warm-up ended; give it longer, as in --warmup 10s"
            .into()
    } else if let Some(change) = within {
        format!(
            "its times moved by {} after the warm-up; give it longer, as in --warmup 1s, or quiet the machine",
            percent(change)
        )
    } else {
        let change = stats::shift(&levels).filter(|change| change.abs() > 2.0 * NOISY)?;
        format!(
            "its times moved by {} during the run, though ratios hold; let the machine cool or go \
             quiet, and run again",
            percent(change)
        )
    };
    Some(Warning::new(Code::NotSteady, message))
}

/// The last third of a course less its first.
fn drift(course: &[f64]) -> Option<f64> {
    let third = course.len().div_ceil(3);
    (course.len() > 1)
        .then(|| stats::median(&course[course.len() - third..]) - stats::median(&course[..third]))
}

/// An interval that is wide only because its run stopped early is no sign of noise.
pub fn noisy(time: &Time, samples: &[Generation]) -> Option<Warning> {
    let level = |process: &Generation| stats::median(&Vec::from_iter(process.times(time.clock)));
    let levels: Vec<_> = samples.iter().map(|process| level(process).ln()).collect();
    let (error, _) = Estimate::of(&levels)?.spread?;
    let [_, high_ns] = time.interval_ns.filter(|_| error * (levels.len() as f64).sqrt() > NOISY)?;
    let reach = match high_ns / time.median_ns - 1.0 {
        ..=NOISY => return None,
        reach @ ..1.0 => format!("{:.0}%", 100.0 * reach),
        reach => format!("a factor of {:.0}", 1.0 + reach),
    };
    let message = format!(
        "its speed varies, so its time is known only to {reach}; raise --time or quiet the machine"
    );
    Some(Warning::new(Code::Noisy, message))
}

pub fn two_modes(mut sorted_times: Vec<f64>) -> Option<Warning> {
    sorted_times.iter_mut().for_each(|ns| *ns = ns.ln());
    let [low, high] = stats::two_modes(&sorted_times)?.map(|mode| duration(mode.exp()));
    let message = format!(
        "its times gather at {low} and at {high}, so one figure says little; look for a cause with \
         --show-iterations, or quiet the machine"
    );
    Some(Warning::new(Code::TwoModes, message))
}

pub fn too_short(row: &TargetResult, time: &Time, overhead_ns: f64) -> Option<Warning> {
    // Half the aimed length, since the pilot's speed need not be the final one.
    let least_batch_ns = OVERHEADS_PER_BATCH / 2.0 * overhead_ns;
    let message = if time.clock == Clock::Host
        && time.median_ns * (time.batch as f64) < least_batch_ns
    {
        let remedy = match row.values == Values::New || row.restored {
            true => "inputs are written before each, so use a larger size",
            false => "use a larger size, or leave out any --count or --cache cold",
        };
        format!(
            "single iterations this short are blurred by the clock and the call, which take {}; {remedy}",
            duration(overhead_ns)
        )
    } else if time.median_ns < 0.5 {
        "an iteration takes about a cycle or less, so its work may have been optimised away; check \
         that its result is used"
            .into()
    } else {
        return None;
    };
    Some(Warning::new(Code::TooShort, message))
}

pub fn throttled(row: &TargetResult) -> Option<Warning> {
    let all: usize = row.samples.iter().map(|process| process.readings().host_ns.len()).sum();
    let outcome = match row.samples.iter().any(|process| process.keeps_throttled()) {
        true => "too many to drop, so the time is that of a throttled device",
        false => "and were dropped",
    };
    let message = format!(
        "{} of {all} batches ran while the device held its clock down, {outcome}; check its cooling \
         and its power limit",
        row.throttled
    );
    (row.throttled > 0).then(|| Warning::new(Code::Throttled, message))
}
