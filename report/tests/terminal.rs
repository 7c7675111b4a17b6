//! What a terminal shows of made-up runs. `UPDATE_SNAPSHOTS=1` writes the files in `snapshots` again.
#![allow(clippy::unwrap_used)]

mod made_up;

use std::path::Path;

use kernmark_results::Results;
use made_up::{compared, merged, row, run, timed};
use serde_json::{Value, json};

/// Checks a run's text at 100 columns against its snapshot, and that it fits other windows.
fn assert_shown(name: &str, run: &Results) -> String {
    for width in [40, 60, 80, 100] {
        let shown = kernmark_report::results(run, 2, Some(width)).to_string();
        assert!(shown.lines().all(|line| line.chars().count() <= width), "{width}:\n{shown}");
    }
    assert_snapshot(name, &kernmark_report::results(run, 2, Some(100)).to_string())
}

fn assert_snapshot(name: &str, shown: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/snapshots/{name}.txt"));
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, shown).unwrap();
    }
    assert!(shown == std::fs::read_to_string(path).unwrap(), "{name} is now:\n{shown}");
    shown.into()
}

fn variants() -> Run {
    let noisy = |reach| {
        let message = format!("its time is known only to {reach}%; raise --time");
        json!({"warnings": [{"code": "noisy", "message": message}]})
    };
    let long = "sum/tiled_with_shared_memory_and_double_buffering_and_swizzling_v2@cpu-ref";
    let absent = json!({"reason": "no CUDA driver (libcuda.so.1) was found on the loader's path; install NVIDIA's \
                                   driver, or name its folder in LD_LIBRARY_PATH"});
    let rows = vec![
        timed("sum/plain@cpu-ref", 1e6, json!({"verification": "reference"})),
        timed(long, 567.5, noisy(6)),
        timed("sum/near@cpu-ref", 570.0, json!({})),
        row(
            "sum/zeros@cpu-ref",
            json!({"status": "wrong", "reason": "`y[0]` is 0, and should be 2.5"}),
        ),
        row("sum/plain@cuda", absent.clone()),
        row("sum/near@cuda", absent),
        timed("chain/base@cpu-ref", 1e6, noisy(8)),
        timed("chain/plus3@cpu-ref", 1.03e6, json!({})),
        timed("stream/base@cpu-ref", 1e6, json!({})),
        timed("stream/same@cpu-ref", 0.98e6, json!({})),
        timed("alone/only@cpu-ref", 1e6, json!({"verification": "unverified"})),
    ];
    let comparisons = vec![
        compared(long, "sum/plain@cpu-ref", 0.0005675, 1.02, "faster"),
        compared("sum/near@cpu-ref", "sum/plain@cpu-ref", 0.00057, 1.02, "faster"),
        compared("chain/plus3@cpu-ref", "chain/base@cpu-ref", 1.03, 1.004, "slower"),
        compared("stream/same@cpu-ref", "stream/base@cpu-ref", 0.98, 1.03, "inconclusive"),
    ];
    (rows, comparisons)
}

type Run = (Vec<Value>, Vec<Value>);

#[test]
fn each_case_has_its_failures_first_and_its_answer_last() {
    let (rows, comparisons) = variants();
    let run = run(&rows, &comparisons, json!({}));
    let shown = assert_shown("variants", &run);
    assert_eq!([shown.matches("skipped").count(), shown.matches("warning").count()], [1, 1]);
    assert_snapshot("wide", &kernmark_report::results(&run, 2, None).to_string());
}

#[test]
fn against_an_older_version_the_worst_news_leads() {
    let (mut rows, mut comparisons) = (Vec::new(), Vec::new());
    for (name, ratio, verdict) in
        [("a", 0.5, "faster"), ("b", 1.0, "equivalent"), ("c", 1.25, "slower")]
    {
        let [old, new] = [format!("against:k/{name}@cpu-ref"), format!("k/{name}@cpu-ref")];
        rows.push(timed(&old, 1e6, json!({"against": "HEAD", "workload": "k"})));
        rows.push(timed(&new, ratio * 1e6, json!({})));
        comparisons.push(compared(&new, &old, ratio, 1.005, verdict));
    }
    let gate = json!({"tripped": true, "judged": 3, "regressions": ["k/c@cpu-ref"]});
    assert_shown("against", &run(&rows, &comparisons, json!({"gate": gate})));
}

#[test]
fn a_profile_leads_with_its_kernels_and_keeps_the_calls_for_all_layers() {
    let layer =
        |name: &str, ns| json!({"name": name, "nodes": [], "mean_ns": ns, "spread_ns": 1e3});
    let template =
        format!("void cutlass::Kernel<{}>(Params)", "cutlass::gemm::Shape<128, 64>, ".repeat(9));
    let at = |line, text| json!({"file": "/work/k.c", "line": line, "text": text});
    let inside = json!({
        "layers": [layer("scale", 1e5), layer(&template, 8e5), layer("tiny", 1e3)],
        "profile": {"layers_ns": 9.01e5, "plain_ns": 9e5, "iterations": 20},
        "explanation": {
            "lines": [{"file": "/work/k.c", "line": 4, "share": 0.93}],
            "source": [at(3, "for (int i = 0; i < n; i++)"), at(4, "  sum += x[i];")],
            "remarks": [at(3, "couldn't vectorize loop")],
            "counters": {"cycles": 2.5e6},
            "findings": ["It is bound by memory: it reaches 4.000 GB/s, 80% of what the memory can do."],
            "notes": ["there are no counters without ncu; install Nsight Compute, and put it on PATH"],
        },
    });
    let mut run = run(&[timed("k/mine@cuda", 9e5, inside)], &[], json!({}));
    let span = |kind, name, attributes| json!({"kind": kind, "name": name, "track": "", "duration_ns": 2000, "attributes": attributes});
    let copy = json!({"bytes": 4000, "direction": kernmark_core::Direction::HostToDevice});
    let spans = json!([span("api", "cuLaunchKernel", json!({})), span("transfer", "copy", copy)]);
    run.results[0].spans = serde_json::from_value(spans).unwrap();
    assert!(!assert_shown("profile", &run).contains("cuLaunchKernel"));
    let all = kernmark_report::results(&run, usize::MAX, Some(100)).to_string();
    assert!(all.contains("cuLaunchKernel"), "{all}");
}

#[test]
fn a_model_shows_its_accuracy_its_layers_spread_and_what_to_serve_with() {
    let model = |rate: f64, more| {
        let own = json!({
            "model": "m.onnx", "compile_ns": 2e8, "axes": {"batch": 8}, "pinned": ["batch"], "chosen": {"sr": [16000]},
            "throughput": {"samples_per_second": 8.0 * rate, "inferences_per_second": rate},
        });
        merged(own, more)
    };
    let outputs = json!([{"name": "logits", "max_error": 0.25, "cosine": 0.9987, "top1": 0.975}]);
    let differs = json!({
        "accuracy": {"max_error": 0.25, "outputs": outputs},
        "divergence": {"reference": "", "first": "down", "cause": "`c` is off by 9%", "tensors": []},
    });
    let ids = ["m/f32@ort", "m/int8@ort"];
    let rows =
        [timed(ids[0], 4e7, model(25.0, json!({}))), timed(ids[1], 2e7, model(50.0, differs))];
    let line = |name, mean_ns, spread_ns| json!({"name": name, "operation": "MatMul", "nodes": [name], "mean_ns": mean_ns, "spread_ns": spread_ns});
    let lines = [line("down", [3e7, 1e7], [1e5, 1e5]), line("stalled", [9e6, 1e6], [2e7, 1e4])];
    let more = json!({
        "environment": {"p99_under_ns": 5e7},
        "sweep": {"under_limit": ids[1]},
        "aligned": [{"targets": ids, "rows": lines, "operations": []}],
    });
    assert_shown("model", &run(&rows, &[compared(ids[1], ids[0], 0.5, 1.01, "faster")], more));
}
