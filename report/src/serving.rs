//! Throughput beside latency, and the configuration to serve with.

use kernmark_core::text::{duration, four_digits};
use kernmark_results::judge::serving::{CONCURRENCY, LEAST_FOR_P99, p99_ns, rate};
use kernmark_results::{Results, TargetResult};

use crate::names::telling;
use crate::notes;
use crate::table::Kind::{Figure, Name};
use crate::table::Table;
use crate::targets::count;

/// The timed rows of a run with `--p99-under` or `--concurrency`.
pub fn rows(results: &Results) -> Vec<&TargetResult> {
    let has_limit = results.environment.p99_under_ns.is_some();
    let is_served = |row: &TargetResult| {
        row.model.is_some() && row.variant_axes.iter().any(|axis| axis == CONCURRENCY)
    };
    let timed = results.results.iter().filter(|row| row.time.is_some() && !row.screened);
    timed.filter(|row| has_limit || is_served(row)).collect()
}

/// The most samples a second first.
pub fn table(results: &Results) -> Table {
    let mut table = Table::new(&[
        ("configuration", Name),
        ("samples/s", Figure),
        ("inferences/s", Figure),
        ("median", Figure),
        ("p99", Figure),
    ]);
    let mut rows = rows(results);
    rows.sort_by(|a, b| rate(b).unwrap_or(0.0).total_cmp(&rate(a).unwrap_or(0.0)));
    for (row, name) in rows.iter().zip(telling(&rows)) {
        table.row([
            name.into(),
            count(row, |own| own.samples_per_second),
            count(row, |own| own.inferences_per_second),
            row.time.as_ref().map(|time| duration(time.median_ns)).into(),
            tail(row, results.environment.p99_under_ns).into(),
        ]);
    }
    table
}

/// No time is spent on the p99 of a row whose median is already over the limit.
fn tail(row: &TargetResult, limit_ns: Option<f64>) -> String {
    let is_over =
        row.time.as_ref().zip(limit_ns).is_some_and(|(time, limit)| time.median_ns > limit);
    p99_ns(row).map_or(if is_over { "over the limit" } else { "too few samples" }.into(), duration)
}

/// The answer to `--p99-under`.
pub fn choice(results: &Results) -> Option<String> {
    let Results { environment, sweep, .. } = results;
    let limit = duration(environment.p99_under_ns?);
    let rows = rows(results);
    let names = telling(&rows);
    let told = |id: &Option<String>| {
        let (row, name) = rows.iter().zip(&names).find(|(row, _)| Some(&row.id) == id.as_ref())?;
        let has_batch = row.throughput.as_ref().is_some_and(|own| own.samples_per_second.is_some());
        let tail = match p99_ns(row) {
            Some(ns) => format!("a p99 of {}", duration(ns)),
            None => format!("under {LEAST_FOR_P99} iterations, too few for a p99"),
        };
        Some(format!(
            "{name}{}: {} {} a second, with {tail}",
            notes::doubt(row),
            four_digits(rate(row)?),
            if has_batch { "samples" } else { "iterations" }
        ))
    };
    Some(match (told(&sweep.under_limit), told(&sweep.nearest_to_limit)) {
        (Some(best), _) => format!("Within a p99 of {limit}, the best is {best}."),
        (None, Some(near)) => {
            format!("None is shown to be within a p99 of {limit}. The nearest is {near}.")
        }
        (None, None) => format!("None is within a p99 of {limit}, since none got a time."),
    })
}
