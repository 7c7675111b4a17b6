//! Runs that nobody measured.

use kernmark_results::{Results, TargetResult};
use serde_json::{Value, json};

const PROCESSOR: &str = "A processor with a very long name, 192 cores, and the rest of what its maker \
                         had to say of it at 2.60 GHz";

pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// A row from an id such as `sum/plain@cpu-ref`.
pub fn row(id: &str, more: Value) -> Value {
    let parts: Vec<_> = id.split(['/', '@']).collect();
    let names = json!({"id": id, "workload": parts[0], "variant": parts[1], "backend": parts[2]});
    merged(merged(json!(TargetResult::default()), names), more)
}

pub fn timed(id: &str, ns: f64, more: Value) -> Value {
    let time = json!({
        "clock": "host", "median_ns": ns, "mean_ns": 1.01 * ns, "interval_ns": [0.99 * ns, 1.012 * ns],
        "iterations": 300, "batch": 1, "min_ns": ns, "max_ns": 2.0 * ns,
        "percentiles": {"p5_ns": ns, "p25_ns": ns, "p50_ns": ns, "p75_ns": ns, "p95_ns": ns, "p99_ns": 1.5 * ns},
    });
    let own = json!({
        "status": "ok", "verification": "passed", "device": PROCESSOR, "time": time, "first_run_ns": 3.0 * ns,
        "throughput": {"bytes_per_second": 4e15 / ns, "flops_per_second": 1e15 / ns},
        "samples": [{"number": 0, "warmup": [], "batch": 1, "host_ns": [9], "device_ns": [], "throttled": [], "slices": [1]}],
    });
    row(id, merged(own, more))
}

pub fn compared(candidate: &str, baseline: &str, ratio: f64, reach: f64, verdict: &str) -> Value {
    json!({
        "candidate": candidate, "baseline": baseline, "clock": "host", "ratio": ratio, "mean_ratio": ratio,
        "interval": [ratio / reach, ratio * reach], "verdict": verdict, "warnings": [],
        "standard_error": 0.009, "settle_ns": (verdict == "inconclusive").then_some(4e9),
    })
}

pub fn run(rows: &[Value], comparisons: &[Value], more: Value) -> Results {
    let whole = json!({
        "schema": 1, "environment": {"margin": 0.01}, "results": rows, "comparisons": comparisons,
        "aligned": [], "sweep": {}, "interrupted": false,
    });
    serde_json::from_value(merged(whole, more)).unwrap()
}
