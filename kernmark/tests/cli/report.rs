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
    let faults = json!([seen["complaints"], seen["requests"], seen["foreign"], seen["overflows"]]);
    assert_eq!(faults, json!([[], ["file"], 0, false]));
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
    assert_has(seen["text"].as_str().unwrap(), "10 of 15 targets timed: 5 wrong or failed");
    assert_eq!(
        [
            &seen["marks"]["Ratios"],
            &seen["marks"]["Distributions"],
            &seen["marks"]["Along the axes"]
        ],
        [5, 10, 5]
    );
    let median_ns = |cells: &Value| {
        let is_meant = |row: &&Value| {
            row["variant"] == cells[1] && cells[0] == format!("k n={}", row["axes"]["n"])
        };
        rows(&run).iter().find(is_meant).unwrap()["time"]["median_ns"].as_f64()
    };
    for (order, sign) in [("ascending", 1.0), ("descending", -1.0)] {
        let times: Vec<_> = seen[order].as_array().unwrap().iter().map(median_ns).collect();
        // The page has four digits of each, and rows with no time go last.
        assert!(
            times[..10]
                .windows(2)
                .all(|pair| sign * (pair[1].unwrap() / pair[0].unwrap()).ln() > -1e-3),
            "{times:?}"
        );
    }
    assert_eq!(seen["filtered"].as_array().unwrap().len(), 5);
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
        ("diff.html", "The largest changes"),
    ] {
        let Some(seen) = open(&folder, page) else { return };
        assert_has(seen["text"].as_str().unwrap(), words);
    }
}
