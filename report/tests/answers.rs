//! What the terminal and the reports say of made-up runs, where the words matter and the layout does not.
#![allow(clippy::unwrap_used)]

mod made_up;

use kernmark_report::files::{markdown, page};
use kernmark_results::Results;
use made_up::{compared, merged, run, timed};
use serde_json::{Value, json};

/// With each sentence on one line.
fn shown(run: &Results) -> String {
    kernmark_report::results(run, 9, Some(1000)).to_string()
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        assert!(rest.contains(part), "no `{part}` in its place in:\n{text}");
        rest = rest.split_once(part).unwrap().1;
    }
}

fn warned(all: &[(&str, &str)]) -> Value {
    json!({"warnings": Vec::from_iter(all.iter().map(|(code, text)| json!({"code": code, "message": text})))})
}

#[test]
fn noise_is_told_once_and_after_what_changes_the_answers_meaning() {
    let row = |name: &str, more: &[(&str, &str)]| {
        let noise = [("busy-machine", "others took 60%"), ("noisy", name), ("two-modes", name)];
        timed(&format!("k/{name}"), 1e6, warned(&[&noise[..], more].concat()))
    };
    let software = [("software-device", "it runs on the CPU")];
    let rows = [row("a@cpu-ref", &[]), row("a@wgpu", &software), row("b@wgpu", &software)];
    let run =
        run(&rows, &[compared("k/a@wgpu", "k/a@cpu-ref", 1.0, 1.2, "inconclusive")], json!({}));
    let parts = [
        "every target on wgpu: it runs on the CPU",
        "the machine was noisy, since other programs were running",
        "3 of 3 times are rough",
        "The verdicts allow for noise",
    ];
    assert_in_order(&shown(&run), &parts);
    assert_eq!(shown(&run).matches("warning").count(), 2);
    assert_in_order(&page(&[("", &run)]), &[&parts[..], &["<nav>"]].concat());
    let wide = kernmark_report::results(&run, 9, None).to_string();
    assert_in_order(&wide, &["it runs on the CPU", "others took 60%"]);
}

#[test]
fn on_a_quiet_machine_unsettled_times_keep_their_own_remedy() {
    let rows = [timed("k/a@cpu-ref", 1e6, warned(&[("not-steady", "try --warmup 10s")]))];
    assert_in_order(&shown(&run(&rows, &[], json!({}))), &["warning: try --warmup 10s\n"]);
}

#[test]
fn a_warning_that_changes_the_meaning_names_every_row_that_it_concerns() {
    let mut rows = Vec::new();
    for case in ["p", "q", "r"] {
        for variant in ["a", "b", "c", "d"] {
            let name = format!("{case}/{variant}");
            let is_concerned = variant == "b" || ["p/a", "q/c", "r/a", "r/d"].contains(&&*name);
            let own = Vec::from_iter(is_concerned.then_some(("trivial-answer", &*name)));
            rows.push(timed(&format!("{name}@ort"), 1e6, warned(&own)));
        }
    }
    let others = "b on ort in every case, c on ort in q, a on ort in r, d on ort in r;";
    let parts = ["warning, a on ort in p: p/a. Similar warnings concern ", others];
    assert_in_order(&shown(&run(&rows, &[], json!({}))), &parts);
}

#[test]
fn a_ratio_that_is_not_the_quotient_of_its_times_says_so() {
    let told = |[base_ns, own_ns]: [f64; 2], ratio, reach, verdict| {
        let rows = [timed("k/base@ort", base_ns, json!({})), timed("k/own@ort", own_ns, json!({}))];
        let run =
            run(&rows, &[compared("k/own@ort", "k/base@ort", ratio, reach, verdict)], json!({}));
        let wide = kernmark_report::results(&run, 9, None).to_string();
        [wide, shown(&run), page(&[("", &run)])]
            .map(|text| text.contains("* compared round by round"))
    };
    assert_eq!(told([751.2e3, 809.6e3], 0.9994, 1.005, "equivalent"), [true; 3]);
    // Only `--wide` shows a ratio that has no verdict.
    assert_eq!(told([751.2e3, 809.6e3], 0.9994, 1.1, "inconclusive"), [true, false, false]);
    assert_eq!(told([28.86e6, 351.4e3], 1.0 / 91.0, 1.09, "faster"), [true; 3]);
    assert_eq!(told([28.86e6, 351.4e3], 1.0 / 83.0, 1.09, "faster"), [false; 3]);
}

#[test]
fn a_time_has_no_more_digits_than_its_interval_warrants() {
    for (reach, time, rate) in [
        (0.01, "1.234 ms", "3.241 GB/s"),
        (0.1, "1.23 ms", "3.24 GB/s"),
        (0.5, "1.2 ms", "3.2 GB/s"),
    ] {
        let mut row = timed("k/a@ort", 1.234e6, json!({}));
        row["time"]["interval_ns"] = json!([1.234e6 * (1.0 - reach), 1.234e6 * (1.0 + reach)]);
        assert_in_order(&shown(&run(&[row], &[], json!({}))), &[time, rate, "takes", time]);
    }
}

#[test]
fn two_gains_are_too_close_only_if_their_own_comparison_says_so() {
    let is_too_close = |second_ns: [u64; 4]| {
        let row = |id, times_ns: [u64; 4]| {
            let process = |(number, ns)| json!({"number": number, "warmup": [], "batch": 1, "host_ns": [ns], "device_ns": [], "throttled": [], "slices": [1]});
            timed(id, 1e3, json!({"samples": Vec::from_iter((0..).zip(times_ns).map(process))}))
        };
        let rows = [
            row("k/base@ort", [9000; 4]),
            row("k/a@ort", [1000, 1500, 800, 1200]),
            row("k/b@ort", second_ns),
        ];
        let both = [("k/a@ort", 0.12), ("k/b@ort", 0.13)]
            .map(|(id, ratio)| compared(id, "k/base@ort", ratio, 1.5, "faster"));
        let run = run(&rows, &both, json!({}));
        let in_table = markdown(&[("", &run)]).contains("| too close to call |");
        [shown(&run).contains("Too close to it to call: b"), in_table]
    };
    assert_eq!(is_too_close([1100, 1651, 881, 1319]), [false; 2]);
    assert_eq!(is_too_close([1500, 1000, 1300, 1000]), [true; 2]);
}

#[test]
fn the_figure_over_all_cases_is_the_last_word_before_the_gate_and_memory_is_of_both_sides() {
    let (mut rows, mut comparisons) = (Vec::new(), Vec::new());
    for (n, ratio) in [(1, 0.5), (2, 0.125)] {
        let [base, own] = ["base", "own"].map(|name| format!("k[{n}]/{name}@ort"));
        let more = |bytes| json!({"workload": "k", "axes": {"n": n}, "call_memory_bytes": bytes});
        rows.extend([timed(&base, 1e6, more(4_000_000)), timed(&own, ratio * 1e6, more(512))]);
        comparisons.push(compared(&own, &base, ratio, 1.01, "faster"));
    }
    let overall = json!([{
        "workload": "k", "variant": "own", "backend": "ort", "cases": 2, "missing": 0,
        "ratio": 0.25, "interval": [0.2, 0.3125], "verdict": "faster", "worst": "k[1]/own@ort",
    }]);
    let gate = json!({"tripped": false, "judged": 1, "regressions": []});
    let run = run(&rows, &comparisons, json!({"overall": overall, "gate": gate}));
    let sentence = "Over 2 cases of k, own is 4.0× faster than base as a geometric mean \
                    (95% interval 3.2× to 5.0×). Its worst case is k n=1: 2.0× faster.";
    assert!(shown(&run).ends_with(&format!("{sentence}\ngate: passed\n")), "{}", shown(&run));
    let memory = "A call of own allocates 512 B, and one of base 4.000 MB.";
    assert_in_order(&shown(&run), &["memory", "4.000 MB", "512 B", memory]);
    assert_in_order(&page(&[("", &run)]), &[sentence, "k: time against n", memory]);
    assert_in_order(&markdown(&[("", &run)]), &[sentence, memory]);
}

#[test]
fn a_setting_that_serves_more_but_has_no_p99_is_named_and_drawn() {
    let row = |id, ns, rate: f64, iterations: u64| {
        let mut row = timed(id, ns, json!({"throughput": {"samples_per_second": rate}}));
        row["time"]["iterations"] = json!(iterations);
        row
    };
    let rows = [
        row("m/small@ort", 1e6, 100.0, 300),
        row("m/large@ort", 2e6, 400.0, 40),
        row("m/late@ort", 9e6, 900.0, 40),
        row("m/poor@ort", 3e6, 50.0, 40),
    ];
    let more =
        json!({"environment": {"p99_under_ns": 5e6}, "sweep": {"under_limit": "m/small@ort"}});
    let run = run(&rows, &[compared("m/large@ort", "m/small@ort", 2.0, 1.01, "slower")], more);
    let unjudged = "Serving more, but not judged for want of 100 iterations: large.";
    assert_in_order(
        &shown(&run),
        &["small answers soonest", "by latency", "the best so far is small", unjudged],
    );
    let page = page(&[("", &run)]);
    assert_eq!((page.matches("mark hollow").count(), page.contains("astest<")), (3, false));
}

#[test]
fn one_ceiling_alone_is_no_diagnosis_and_the_page_says_what_is_missing() {
    let told = |bytes: Option<f64>| {
        let ceiling = json!({"share": 0.78, "bound": "arithmetic", "bytes_per_second": 4e10, "flops_per_second": 1e11});
        let more = json!({"ceiling": ceiling, "throughput": {"flops_per_second": 7.8e10, "bytes_per_second": bytes}});
        page(&[("", &run(&[timed("k/a@ort", 1e6, more)], &[], json!({})))])
    };
    assert_in_order(
        &told(None),
        &["78% of arithmetic", "40.00 GB/s", "100.0 GFLOP/s", "Its work has no bytes"],
    );
    assert_in_order(&told(Some(1e9)), &["78%, arithmetic", "memory 40.00 GB/s</text>"]);
}

#[test]
fn a_models_accuracy_stands_with_its_answer_and_no_difference_mixes_models_with_engines() {
    let ids = ["m/f32@ort", "m/int8@ort", "m/f32@cpu-ref", "m/int8@cpu-ref"];
    let row = |id: &str| {
        let output = json!({"name": "y", "max_error": 0.5, "relative_error": 0.21});
        let accuracy = json!({"max_error": 0.5, "relative_error": 0.21, "outputs": [output]});
        let own = json!({"verification": "approximate", "accuracy": accuracy});
        timed(
            id,
            1e6,
            merged(json!({"model": "m.onnx"}), if id.contains("int8") { own } else { json!({}) }),
        )
    };
    let line = |name| json!({"name": name, "operation": "MatMul", "nodes": [], "mean_ns": [3e6, 1e6, 9e6, 8e6]});
    let aligned = json!([{"targets": ids, "rows": [], "operations": [line("MatMul")], "charged": [line("Add")]}]);
    let run = run(&ids.map(row), &[], json!({"aligned": aligned}));
    let parts = [
        "variants differ by",
        "backends differ by",
        "8.000 ms",
        "2.000 ms",
        "7.000 ms",
        "charged to",
        "Add",
        "MatMul",
    ];
    assert_in_order(&shown(&run), &parts);
    assert_in_order(&page(&[("", &run)]), &["<h3>Accuracy</h3>", "21.0%", "<h2>"]);
}
