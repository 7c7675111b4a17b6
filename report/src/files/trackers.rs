//! The JSON that services read which keep benchmarks over time.

use std::collections::BTreeMap;

use kernmark_results::{TargetResult, Time};
use serde_json::{Value, json};

use super::Run;

/// Each target that has a full time, from the last run that has it. An old version is left out.
fn timed<'a>(runs: &[Run<'a>]) -> BTreeMap<&'a str, (&'a TargetResult, &'a Time)> {
    let rows = runs.iter().flat_map(|(_, run)| &run.results);
    let own = rows.filter(|row| row.against.is_none() && !row.screened);
    own.filter_map(|row| Some((&*row.id, (row, row.time.as_ref()?)))).collect()
}

/// What github-action-benchmark reads as `customSmallerIsBetter`.
pub fn github_benchmark(runs: &[Run<'_>]) -> Value {
    let entry = |(id, (row, time)): (&str, (&TargetResult, &Time))| {
        let extra = format!("{}, {}", row.device, row.verification);
        let mut entry =
            json!({ "name": id, "unit": "ns", "value": time.median_ns, "extra": extra });
        if let Some([low, high]) = time.interval_ns {
            entry["range"] = format!("± {:.3}", (high - low) / 2.0).into();
        }
        entry
    };
    timed(runs).into_iter().map(entry).collect()
}

/// The Bencher Metric Format, whose `latency` is in nanoseconds.
pub fn bencher(runs: &[Run<'_>]) -> Value {
    let entry = |(id, (_, time)): (&str, (&TargetResult, &Time))| {
        let mut latency = json!({ "value": time.median_ns });
        if let Some([low, high]) = time.interval_ns {
            latency["lower_value"] = low.into();
            latency["upper_value"] = high.into();
        }
        (id.to_owned(), json!({ "latency": latency }))
    };
    Value::Object(timed(runs).into_iter().map(entry).collect())
}
