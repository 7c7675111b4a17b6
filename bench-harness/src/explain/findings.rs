//! Sentences on what bounds a target. Each gives the figure that it rests on.

use kernmark_core::text::{duration, quantity};
use kernmark_results::{Bound, Ceiling, Explanation, TargetResult};

use crate::targets::Target;

/// From this share on, a ceiling is what holds a target back.
const NEAR_CEILING: f64 = 0.5;

/// What the row's times show, against the device's ceilings and the host's clock.
pub fn of_times(row: &TargetResult, target: &Target, found: &mut Explanation) {
    found.findings.extend(launching(row));
    let work = target.case.work;
    match &row.ceiling {
        Some(ceiling) => found.findings.extend(roofline(row, ceiling)),
        None if target.configuration().graph.is_some() => {}
        None if work.bytes.or(work.flops).is_none() => {
            found.notes.push("give the workload its [work], to see what bounds it".into());
        }
        None => found.notes.push("run `kernmark peak` once, to see what bounds it".into()),
    }
}

/// A result above its ceiling has a warning instead.
fn roofline(row: &TargetResult, ceiling: &Ceiling) -> Option<String> {
    let rates = row.throughput.as_ref().filter(|_| !ceiling.is_exceeded())?;
    let (rate, whose) = match ceiling.bound {
        Bound::Memory => {
            let whose =
                ceiling.cache.as_ref().map_or("memory".into(), |own| format!("{own} cache"));
            (quantity(rates.bytes_per_second?, "B/s"), whose)
        }
        _ => (quantity(rates.flops_per_second?, "FLOP/s"), "device".into()),
    };
    let (percent, bound) = (100.0 * ceiling.share, ceiling.bound);
    let reached =
        format!("{rate}, {percent:.*}% of what the {whose} can do", usize::from(percent < 9.95));
    Some(match ceiling.share >= NEAR_CEILING {
        true => format!("It is bound by {bound}: it reaches {reached}."),
        false => format!("Its ceiling is {bound}, but it reaches only {reached}."),
    })
}

/// In a batch the wait for the device is spread thin, so what the host takes beyond it is launching.
fn launching(row: &TargetResult) -> Option<String> {
    let (device, host) = (row.time.as_ref()?, row.host_time.as_ref()?);
    (device.batch >= 8 && host.median_ns >= 2.0 * device.median_ns).then(|| {
        format!(
            "It is bound by launching: an iteration takes the host {}, and the device {}.",
            duration(host.median_ns),
            duration(device.median_ns)
        )
    })
}

/// What a processor's counters show.
pub fn of_counters(row: &TargetResult, found: &mut Explanation) {
    let counter = |name: &str| found.counters.get(name).copied().filter(|count| *count > 0.0);
    let Some((cycles, instructions)) = counter("cycles").zip(counter("instructions")) else {
        return;
    };
    let is_far = row.ceiling.as_ref().is_some_and(|ceiling| ceiling.share < NEAR_CEILING);
    let pace = instructions / cycles;
    let mut sentences = vec![match is_far && pace < 1.0 {
        true => format!("It is bound by latency: it runs only {pace:.2} instructions a cycle."),
        false => format!("It runs {pace:.2} instructions a cycle."),
    }];
    for (name, what) in [("cache-misses", "the cache"), ("branch-misses", "a branch")] {
        let rate = counter(name).map(|misses| 1000.0 * misses / instructions);
        sentences.extend(
            rate.filter(|rate| *rate >= 5.0)
                .map(|rate| format!("It misses {what} {rate:.0} times in 1,000 instructions.")),
        );
    }
    found.findings.extend(sentences);
}

/// What the compiler's figures for a card's kernels show.
pub fn of_kernels(architecture: &str, found: &mut Explanation) {
    for kernel in &found.kernels {
        let name = &kernel.name;
        if let Some(bytes @ 1..) = kernel.spill_bytes {
            found.findings.push(format!("`{name}` spills {bytes} bytes of registers to memory."));
        }
        let Some(occupancy) = &kernel.occupancy else { continue };
        let limit = match occupancy.limited_by.join(" and ") {
            limit if limit.is_empty() => limit,
            limit => format!(", limited by its {limit}"),
        };
        let most = if occupancy.block_threads.is_none() { "at most " } else { "" };
        found.findings.push(format!(
            "On {architecture}, `{name}` allows an occupancy of {most}{:.0}%{limit}.",
            100.0 * occupancy.share
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latency_takes_a_slow_pace_far_from_the_ceiling() {
        let said = |share, cycles| {
            let mut row = TargetResult::default();
            row.ceiling = Some(Ceiling::new(share, Bound::Memory));
            let mut found = Explanation::default();
            let counts = [("cycles", cycles), ("instructions", 1e3), ("cache-misses", 50.0)];
            found.counters = counts.map(|(name, count)| (name.into(), count)).into();
            of_counters(&row, &mut found);
            found.findings.join(" ")
        };
        assert!(said(0.1, 4e3).contains("bound by latency: it runs only 0.25"));
        assert!(said(0.1, 4e3).contains("the cache 50 times"));
        assert!(!said(0.9, 4e3).contains("latency") && !said(0.1, 400.0).contains("latency"));
        assert_eq!(said(0.1, 0.0), "");
    }
}
