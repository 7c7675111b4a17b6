//! Reasons to doubt a time, each with its remedy.

use kernmark_core::Warning;
use kernmark_core::text::duration;

use crate::measure::OVERHEADS_PER_BATCH;
use crate::stats::{self, Estimate};
use crate::{Clock, Generation, Time};

/// An interval that reaches further from the median than this is noisy.
const NOISY: f64 = 0.05;

/// Whether the times were still moving when they were taken. A plateau can fool any warm-up.
pub fn unsteady(samples: &[Generation], clock: Clock, unsettled: bool) -> Option<Warning> {
    let percent = |change: f64| format!("{:+.1}%", 100.0 * change.exp_m1());
    let courses: Vec<Vec<f64>> = samples
        .iter()
        .map(|process| process.bests(clock).flatten().map(f64::ln).collect())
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
    Some(Warning::new("not-steady", message))
}

/// The last third of a course less its first.
fn drift(course: &[f64]) -> Option<f64> {
    let third = course.len().div_ceil(3);
    (course.len() > 1)
        .then(|| stats::median(&course[course.len() - third..]) - stats::median(&course[..third]))
}

/// Whether it does its work only on fresh buffers, as a kernel that looks for the poison or for
/// changed inputs would. Cold caches and a late wake-up explain far less, and not in every process.
pub fn skipped_work(
    samples: &[Generation],
    checked_ns: &[u64],
    overhead_ns: f64,
) -> Option<Warning> {
    let checked = *checked_ns.iter().min().filter(|_| checked_ns.len() >= 3)? as f64;
    let timed = stats::median(&samples[0].times(Clock::Host).collect::<Vec<_>>());
    let message = format!(
        "an iteration on new inputs takes {} and a repeated one {}, so it may skip work that it has \
         done before; check that it keeps nothing between calls",
        duration(checked),
        duration(timed)
    );
    (checked > 30.0 * (timed + overhead_ns) + 100e3).then(|| Warning::new("skips-work", message))
}

pub fn of_time(time: &Time, mut sorted_times: Vec<f64>, overhead_ns: f64) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |code, message: String| warnings.push(Warning::new(code, message));
    if let Some(reach) =
        time.interval_ns.map(|[_, high]| high / time.median_ns - 1.0).filter(|r| *r > NOISY)
    {
        let reach = match reach {
            ..1.0 => format!("{:.0}%", 100.0 * reach),
            _ => format!("a factor of {:.0}", 1.0 + reach),
        };
        warn(
            "noisy",
            format!(
                "its processes differ, so its time is known only to {reach}; raise --time or quiet the machine"
            ),
        );
    }
    sorted_times.iter_mut().for_each(|ns| *ns = ns.ln());
    if let Some([low, high]) =
        stats::two_modes(&sorted_times).map(|modes| modes.map(|ln| duration(ln.exp())))
    {
        warn(
            "two-modes",
            format!(
                "its times gather at {low} and at {high}, so one figure says little; look for a cause \
             with --show-iterations, or quiet the machine"
            ),
        );
    }
    // Half the aimed length, since the pilot's speed need not be the final one.
    if time.clock == Clock::Host
        && time.median_ns * (time.batch as f64) < OVERHEADS_PER_BATCH / 2.0 * overhead_ns
    {
        warn(
            "too-short",
            format!(
                "single iterations this short are blurred by the clock and the call, which take {}; \
             leave out --count and --cache cold, or use a larger size",
                duration(overhead_ns)
            ),
        );
    } else if time.median_ns < 0.5 {
        warn("too-short", "an iteration takes about a cycle or less, so its work may have been optimised away; check that its result is used".into());
    }
    warnings
}
