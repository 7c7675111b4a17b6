//! Throughput beside latency, and the configuration to serve with.

use kernmark_core::text::{duration, four_digits};
use kernmark_results::judge::serving::{CONCURRENCY, LEAST_FOR_P99, p99_ns, rate};
use kernmark_results::{Results, TargetResult};

use crate::names::telling;
use crate::notes;
use crate::table::Kind::{Figure, Name};
use crate::table::Table;
use crate::targets::count;

/// Of the configurations that lack a p99, the answer names so many.
const MOST_UNJUDGED: usize = 6;

fn is_served(results: &Results, row: &TargetResult) -> bool {
    results.environment.p99_under_ns.is_some()
        || row.model.is_some() && row.variant_axes.iter().any(|axis| axis == CONCURRENCY)
}

/// The timed rows of a run with `--p99-under` or `--concurrency`.
pub fn rows(results: &Results) -> Vec<&TargetResult> {
    let timed = results.results.iter().filter(|row| row.time.is_some() && !row.screened);
    timed.filter(|row| is_served(results, row)).collect()
}

/// What follows a sentence that compares this row's time, where the run is about throughput.
pub fn caution(results: &Results, row: &TargetResult) -> &'static str {
    if is_served(results, row) { " That is by latency, and not by throughput." } else { "" }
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
            (name + &notes::doubt(row)).into(),
            count(row, |own| own.samples_per_second),
            count(row, |own| own.inferences_per_second),
            row.time.as_ref().map(notes::time).into(),
            tail(row, results.environment.p99_under_ns).into(),
        ]);
    }
    table
}

/// No time is spent on the p99 of a row whose median is already over the limit.
fn is_over(row: &TargetResult, limit_ns: Option<f64>) -> bool {
    row.time.as_ref().zip(limit_ns).is_some_and(|(time, limit)| time.median_ns > limit)
}

/// A row's p99, or why it has none.
pub fn tail(row: &TargetResult, limit_ns: Option<f64>) -> String {
    let cause = if is_over(row, limit_ns) { "over the limit" } else { "too few samples" };
    p99_ns(row).map_or(cause.into(), duration)
}

/// Names those that may be within the limit, and serve more than the best that is known to be.
fn unjudged(results: &Results, rows: &[&TargetResult], names: &[String]) -> Option<String> {
    let best = rows.iter().find(|row| Some(&row.id) == results.sweep.under_limit.as_ref());
    let may_be_better = |row: &TargetResult| {
        let is_open = p99_ns(row).is_none() && !is_over(row, results.environment.p99_under_ns);
        is_open && row.against.is_none() && rate(row) > best.and_then(|best| rate(best))
    };
    let mut open: Vec<_> = rows.iter().zip(names).filter(|(row, _)| may_be_better(row)).collect();
    open.sort_by(|a, b| rate(b.0).unwrap_or(0.0).total_cmp(&rate(a.0).unwrap_or(0.0)));
    let mut names: Vec<_> = open.iter().take(MOST_UNJUDGED).map(|own| own.1.clone()).collect();
    if open.len() > MOST_UNJUDGED {
        names.push("and the rest in the table of serving".into());
    }
    let which = if best.is_some() { "Serving more, but not judged" } else { "Not judged" };
    (!names.is_empty()).then(|| {
        format!(
            " {which} for want of {LEAST_FOR_P99} iterations: {}. Raise --time or --count.",
            names.join("; ")
        )
    })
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
            notes::as_known(row.time.as_ref()?, rate(row)?, four_digits),
            if has_batch { "samples" } else { "iterations" }
        ))
    };
    let unjudged = unjudged(results, &rows, &names).unwrap_or_default();
    let so_far = if unjudged.is_empty() { "" } else { " so far" };
    let answer = match (told(&sweep.under_limit), told(&sweep.nearest_to_limit)) {
        (Some(best), _) => format!("Within a p99 of {limit}, the best{so_far} is {best}."),
        (None, Some(near)) => {
            format!("None is shown to be within a p99 of {limit}. The nearest is {near}.")
        }
        (None, None) => format!("None is within a p99 of {limit}, since none got a time."),
    };
    Some(answer + &unjudged)
}
