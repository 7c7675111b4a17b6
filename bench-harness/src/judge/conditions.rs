//! The conditions that a target was timed under, as its backend told them.

use indexmap::IndexMap;
use kernmark_core::{Cache, Warning};

use crate::worker::Usage;
use crate::{Phase, TargetResult, stats};

/// `usage` has an entry for each process, and the row has its time and samples.
pub fn add(row: &mut TargetResult, usage: &[Usage]) {
    let details = || usage.iter().map(|usage| &usage.details);
    let cache = if row.cache == Cache::Cold { "cold" } else { "warm" };
    let batching = details().find_map(|details| details.batching.as_deref()).unwrap_or("batch");
    row.mode = row.time.as_ref().map(|time| match time.batch {
        1 => format!("{cache}, single"),
        batch => format!("{cache}, {batching} of {batch}"),
    });
    row.peak_memory_bytes = usage.iter().filter_map(|usage| usage.peak_memory_bytes).max();
    row.device_memory_bytes = details().filter_map(|details| details.device_memory_bytes).max();

    let phases = details().flat_map(|details| &details.phases).map(|(name, ns)| (name, ns));
    row.phases = means(phases).map(|(name, mean_ns)| Phase { name, mean_ns }).collect();
    row.telemetry = means(details().flat_map(|details| &details.telemetry)).collect();

    for details in details() {
        let is_new = |warning: &&Warning| row.warnings.iter().all(|old| old.code != warning.code);
        let new: Vec<_> = details.warnings.iter().filter(is_new).cloned().collect();
        row.warnings.extend(new);
        row.build.extend(details.facts.clone());
    }
    row.throttled = row.samples.iter().map(|process| process.throttled.len() as u64).sum();
    row.warnings.extend(throttling(row));
}

/// The mean of each name's values, in the order that the names first come.
fn means<'a>(
    values: impl Iterator<Item = (&'a String, &'a f64)>,
) -> impl Iterator<Item = (String, f64)> {
    let mut all: IndexMap<&String, Vec<f64>> = IndexMap::new();
    for (name, value) in values.filter(|(_, value)| value.is_finite()) {
        all.entry(name).or_default().push(*value);
    }
    all.into_iter().map(|(name, values)| (name.clone(), stats::mean(&values)))
}

fn throttling(row: &TargetResult) -> Option<Warning> {
    let all: usize = row.samples.iter().map(|process| process.host_ns.len()).sum();
    let outcome = match row.samples.iter().any(|process| process.keeps_throttled()) {
        true => "too many to drop, so the time is that of a throttled device",
        false => "and were dropped",
    };
    let message = format!(
        "{} of {all} batches ran while the device held its clock down, {outcome}; check its cooling \
         and its power limit",
        row.throttled
    );
    (row.throttled > 0).then(|| Warning::new("throttled", message))
}
