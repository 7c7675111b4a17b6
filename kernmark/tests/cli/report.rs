//! Pages, comments and spreadsheets.

use serde_json::{Value, json};

use crate::support::*;

const HOSTILE: &str =
    "=1+1 <img src=x onerror=alert(1)></script><i>\"a\" | b @all [c](http://d) \x1b[31m";

/// What Chromium makes of a page, which must be clean and fit a phone.
fn open(folder: &Folder, line: &str) -> Option<Value> {
    let (_, python) = vendored("KERNMARK_CHROMIUM").zip(vendored("KERNMARK_PYTHON"))?;
    folder.write("page.py", include_str!("../page.py"));
    let done = folder.command_of(python, &format!("page.py {line}")).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    let seen: Value = serde_json::from_slice(&done.stdout).unwrap();
    assert_eq!(seen["faults"], json!([]), "{line}");
    Some(seen)
}

/// A folder whose `run.json` has five cases, of a reference, a slow variant and a wrong one.
fn sweep() -> (Folder, Value) {
    let folder = Folder::new();
    let code = "K(plain) { EACH y[i] = x[i]; }\nK(slow) { EACH y[i] = x[i]; usleep(300); }\nK(bad) { EACH y[i] = -x[i]; }";
    folder.kernels("k", X_TO_Y, code, &["plain", "slow", "bad"]);
    folder.edit("k.toml", "k.toml", "[1000]", "[10, 100, 1000, 10000, 100000]");
    let run = folder
        .json("run k.toml --time 10ms --warmup 2 --html r.html --markdown r.md --csv r.csv", 1);
    (folder, run)
}

#[test]
fn every_format_holds_the_run_with_the_worst_news_first() {
    let (folder, run) = sweep();
    let (markdown, csv) = (folder.read("r.md"), folder.read("r.csv"));
    let places = ["Slower than the baseline", "Wrong or failed", "Fastest"]
        .map(|title| markdown.find(title).unwrap());
    assert!(places.is_sorted(), "{markdown}");
    assert_eq!(csv.lines().count(), 16);
    assert_has(&csv, &format!(",{},", row(&run, "slow")["time"]["median_ns"].as_f64().unwrap()));

    let Some(seen) = open(&folder, "r.html slow") else { return };
    let text = seen["text"].as_str().unwrap();
    assert_has(text, "10 of 15 targets timed: 5 wrong or failed");
    assert_has(text, "k n=10: 1 target is wrong or failed. plain is the fastest: slow is ");
    let marks = ["Ratios", "Distributions", "Along the axes"]
        .map(|title| list(&seen["marks"][title]).len());
    assert_eq!(marks, [5, 10, 5]);
    let time_of = |cells: &Value| {
        let is_meant = |row: &&Value| {
            row["variant"] == cells[1] && cells[0] == format!("k n={}", row["axes"]["n"])
        };
        rows(&run).iter().find(is_meant).unwrap()["time"].clone()
    };
    for (heading, figure) in [("time", "/median_ns"), ("95% interval", "/interval_ns/0")] {
        for (click, sign) in [(0, 1.0), (1, -1.0)] {
            // The page has four digits of each, and rows with no time go last.
            let shown = list(&seen[heading][click])[..10].iter().map(time_of);
            let values: Vec<_> =
                shown.map(|time| time.pointer(figure).unwrap().as_f64().unwrap()).collect();
            assert!(
                values.windows(2).all(|two| sign * (two[1] / two[0]).ln() > -1e-3),
                "{values:?}"
            );
        }
        assert_eq!(seen[heading][2], seen["written"], "a third click undoes the sort");
    }
    assert_eq!(list(&seen["filtered"]).len(), 5);
    assert_eq!([&seen["says none"], &seen["in step"]], [true, true]);
}

#[test]
fn a_tripped_gate_leads_its_page_and_a_gain_has_a_colour_of_its_own() {
    let folder = Folder::new();
    for (name, [first, second]) in [("old/k", ["", "usleep(300);"]), ("k", ["usleep(300);", ""])] {
        let code =
            format!("K(a) {{ EACH y[i] = x[i]; {first} }}\nK(b) {{ EACH y[i] = x[i]; {second} }}");
        folder.kernels(name, X_TO_Y, &code, &["a", "b"]);
    }
    folder.edit("old/k.toml", "old/k.toml", "old/", "");
    folder.edit("old/k.toml", "old/k.toml", "old/", "");
    folder.json(
        "run k.toml --against old --fail-on-regression --time 10ms --warmup 2 --html r.html",
        1,
    );
    let Some(seen) = open(&folder, "r.html") else { return };
    let text = seen["text"].as_str().unwrap();
    let places = [
        "The gate FAILED by k[n=1000]/a",
        "slower than a (old) (95% interval",
        "faster than b (old)",
    ];
    assert!(places.map(|part| text.find(part).ok_or(text).unwrap()).is_sorted(), "{text}");
    assert_eq!(seen["marks"]["Ratios"], json!(["rgb(213, 94, 0)", "rgb(0, 158, 115)"]));
}

#[test]
fn a_thousand_results_keep_every_failure_in_sight() {
    let (folder, mut run) = sweep();
    let mut all = Vec::new();
    for (copy, row) in (0..67).flat_map(|copy| rows(&run).iter().map(move |row| (copy, row))) {
        let mut row = row.clone();
        row["workload"] = json!(format!("a_workload_with_a_long_name_and_no_space_in_it_{copy}"));
        row["id"] = json!(format!("{copy}{}", row["id"].as_str().unwrap()));
        all.push(row);
    }
    run["results"] = json!(all);
    folder.write("many.json", run.to_string());
    assert_eq!(folder.kernmark("report many.json --html many.html").status, Some(0));
    let Some(seen) = open(&folder, "many.html") else { return };
    assert_has(seen["text"].as_str().unwrap(), "670 of 1005 targets timed: 335 wrong or failed");
}

#[test]
fn a_filter_finds_what_a_shortened_name_has_lost() {
    let folder = Folder::new();
    let mut file = String::from("Kernel_Name,Start_Timestamp,End_Timestamp\n");
    for index in 1..=10 {
        let [head, tail] = ["h", "t"].map(|letter| letter.repeat(70));
        file += &format!("{head}_middle{index}_{tail},{index}000,{index}500\n");
    }
    folder.write("kernel_trace.csv", file);
    assert_eq!(folder.kernmark("trace summary kernel_trace.csv --html t.html").status, Some(0));
    let Some(seen) = open(&folder, "t.html middle7 dispatch") else { return };
    assert!(!seen["text"].as_str().unwrap().contains("middle7"));
    assert_eq!(list(&seen["filtered"]).len(), 1);
}

#[test]
fn names_stay_text() {
    let folder = Folder::new();
    folder.kernels(
        "k",
        X_TO_Y,
        "K(plain) { EACH y[i] = x[i]; }\nK(same) { EACH y[i] = x[i]; }",
        &["plain", "same"],
    );
    let quoted = json!(HOSTILE).to_string();
    folder.write(
        "k.toml",
        format!("name = {quoted}\n")
            + &folder.read("k.toml").replace("variants.same", &format!("variants.{quoted}")),
    );
    let said = folder.kernmark(
        "run k.toml --time 10ms --warmup 2 --profile --html r.html --markdown r.md --csv r.csv",
    );
    assert_eq!(said.status, Some(0), "{}", said.err);
    let [markdown, csv, html] = ["r.md", "r.csv", "r.html"].map(|name| folder.read(name));
    assert!([&said.out, &markdown, &csv, &html].iter().all(|text| !text.contains('\x1b')));
    for live in ["<img", "\" | b", "@all", "[c](", "http://"] {
        assert!(!markdown.contains(live), "{live} in {markdown}");
    }
    assert_has(&csv, "\"'=1+1 <img");
    assert!(![",=", ",\"=", "\n=", "\n\"="].iter().any(|formula| csv.contains(formula)), "{csv}");
    if let Some(seen) = open(&folder, "r.html") {
        assert_has(seen["text"].as_str().unwrap(), "<img src=x onerror=alert(1)></script>");
    }
}

#[test]
fn a_run_with_no_times_says_so() {
    let folder = Folder::new();
    folder.kernels("k", X_TO_Y, "K(plain) { no such code }", &["plain"]);
    let mut run = folder.json("run k.toml --html failed.html", 1);
    run["results"] = json!([]);
    folder.write("empty.json", run.to_string());
    assert_eq!(folder.kernmark("report empty.json --html empty.html").status, Some(0));
    folder.refuses("report empty.json --html empty.json", &["empty.json"]);
    for (page, words) in [
        ("failed.html", "No target got a time: 1 wrong or failed"),
        ("empty.html", "This run has no results"),
    ] {
        let Some(seen) = open(&folder, page) else { return };
        assert_has(seen["text"].as_str().unwrap(), words);
    }
}

#[test]
fn a_model_and_its_trace_have_pages() {
    let folder = Folder::new();
    folder.link("encoder.onnx", example("model/encoder.onnx"));
    folder.json(
        &format!("run encoder.onnx --backend cpu-ref --trace t.json --html run.html {QUICK}"),
        0,
    );
    for line in
        ["trace summary t.json --html summary.html", "trace diff t.json t.json --html diff.html"]
    {
        assert_eq!(folder.kernmark(line).status, Some(0), "{line}");
    }
    for (page, words) in [
        ("run.html", "Timeline"),
        ("summary.html", "The longest"),
        ("diff.html", "It has no value but zero to draw"),
    ] {
        let Some(seen) = open(&folder, page) else { return };
        assert_has(seen["text"].as_str().unwrap(), words);
    }
}
