//! Which configuration serves most within a limit on its p99.

use kernmark_core::Warning;
use kernmark_core::codes::Code;

use crate::{Results, TargetResult};

/// The axis of the requests that are in flight.
pub const CONCURRENCY: &str = "concurrency";

/// With fewer single iterations, not one is expected beyond the p99.
pub const LEAST_FOR_P99: u64 = 100;

/// A row's p99, where it has enough single iterations for one.
pub fn p99_ns(row: &TargetResult) -> Option<f64> {
    let time = row.time.as_ref().filter(|time| time.iterations >= LEAST_FOR_P99)?;
    Some(time.percentiles.as_ref()?.p99_ns)
}

/// Samples a second, or iterations where it has no batch.
pub fn rate(row: &TargetResult) -> Option<f64> {
    let own = row
        .throughput
        .as_ref()
        .and_then(|own| own.samples_per_second.or(own.inferences_per_second));
    own.or(Some(1e9 / row.time.as_ref()?.median_ns))
}

/// Says that a row has too few iterations for a p99, unless its median is over the limit anyway.
pub fn few_samples(row: &TargetResult, limit_ns: f64) -> Option<Warning> {
    let time =
        row.time.as_ref().filter(|time| p99_ns(row).is_none() && time.median_ns <= limit_ns)?;
    let message = format!(
        "{} samples are too few for a p99, which needs {LEAST_FOR_P99}; raise --time or --count",
        time.iterations
    );
    Some(Warning::new(Code::FewSamples, message))
}

/// Names the configuration within the run's limit, or else the nearest to it.
pub fn add_choice(results: &mut Results) {
    let Some(limit_ns) = results.environment.p99_under_ns else { return };
    let rows = || results.results.iter().filter(|row| row.against.is_none() && !row.screened);
    let within = rows().filter(|row| p99_ns(row).is_some_and(|ns| ns <= limit_ns));
    let best = within.filter_map(|row| Some((row, rate(row)?))).max_by(|a, b| a.1.total_cmp(&b.1));
    // With few iterations, the slowest stands in for the p99.
    let tail_ns = |row: &TargetResult| p99_ns(row).or(Some(row.time.as_ref()?.max_ns));
    let nearest =
        rows().filter_map(|row| Some((row, tail_ns(row)?))).min_by(|a, b| a.1.total_cmp(&b.1));
    let [best, nearest] =
        [best, nearest.filter(|_| best.is_none())].map(|own| Some(own?.0.id.clone()));
    results.sweep.under_limit = best;
    results.sweep.nearest_to_limit = nearest;
}
