//! Pages, comments and spreadsheets.

use serde_json::{Value, json};

use crate::support::*;

const HOSTILE: &str =
    "=1+1 <img src=x onerror=alert(1)></script><i>\"a\" | b @all [c](http://d) \x1b[31m";

const LOSS: &str = "rgb(213, 94, 0)";
const GAIN: &str = "rgb(0, 158, 115)";

/// What Chromium makes of a page, which must be clean, fit a phone and paper, and have charts whose labels
/// are distinct and whose figures are its tables'.
fn open(folder: &Folder, line: &str) -> Option<Value> {
    let (_, python) = vendored("KERNMARK_CHROMIUM").zip(vendored("KERNMARK_PYTHON"))?;
    folder.write("page.py", include_str!("../page.py"));
    let done = folder.command_of(python, &format!("page.py {line}")).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    let seen: Value = serde_json::from_slice(&done.stdout).unwrap();
    assert_eq!(seen["faults"], json!([]), "{line}");
    Some(seen)
}

/// One part of each chart of a section, joined.
fn charted(seen: &Value, section: &str, part: &str) -> Vec<String> {
    let charts = list(&seen["charts"]).iter().filter(|chart| chart["section"] == section);
    charts.flat_map(|chart| list(&chart[part])).map(|text| text.as_str().unwrap().into()).collect()
}

/// Writes a table of kernels, each with the duration of its calls.
fn write_kernels(folder: &Folder, file: &str, kernels: impl Iterator<Item = (String, u64)>) {
    let rows: String = kernels.map(|(name, ns)| format!("\"{name}\",0,{ns}\n")).collect();
    folder.write(file, format!("Kernel_Name,Start_Timestamp,End_Timestamp\n{rows}"));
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
    let places = ["Over 5 cases of k, slow is ", "k: time against n", "k n=10: 1 target"];
    assert!(places.map(|part| text.find(part).ok_or(text).unwrap()).is_sorted(), "{text}");
    let drawn = [("Ratios", "values"), ("Distributions", "values"), ("Along the axes", "tooltips")];
    assert_eq!(drawn.map(|(section, part)| charted(&seen, section, part).len()), [5, 10, 10]);
    assert_eq!(charted(&seen, "Along the axes", "ticks"), ["10", "100", "1000", "10000", "100000"]);
    assert_eq!(charted(&seen, "Warm-up", "names"), ["timed", "first run", "warm-up"].repeat(10));
    for absent in ["Its work is not declared", "It takes --explain"] {
        assert_has(text, absent);
    }
    let time_of = |cells: &Value| {
        let is_meant = |row: &&Value| {
            row["variant"] == cells[1] && cells[0] == format!("k n={}", row["axes"]["n"])
        };
        rows(&run).iter().find(is_meant).unwrap()["time"].clone()
    };
    for (heading, figure) in [("time", "/median_ns"), ("95% interval", "/interval_ns/0")] {
        for (click, sign) in [(0, 1.0), (1, -1.0)] {
            // Rows with no time go last.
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
    assert_eq!((list(&seen["filtered"]).len(), &seen["counted"]), (5, &json!("5 of 15 rows")));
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
        "The new a",
        "slower than the old a in old (95% interval",
        "faster than the old b in old",
        "The old version is old.",
    ];
    assert!(places.map(|part| text.find(part).ok_or(text).unwrap()).is_sorted(), "{text}");
    assert_has(&seen["alarms"].to_string(), "The gate FAILED");
    assert_eq!(charted(&seen, "Ratios", "tones"), [LOSS, GAIN]);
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
fn long_names_keep_what_differs_and_a_filter_finds_what_they_have_lost() {
    let folder = Folder::new();
    let [head, middle, tail] = ["h", "m", "t"].map(|letter| letter.repeat(140));
    let long =
        (1..=8).map(|index| (format!("{head}_tile{index}_{middle}_lost{index}_{tail}"), index));
    let overloads = ["void k<4>(float*)", "void k<4>(int*)"].map(|name| (name.into(), 9));
    write_kernels(&folder, "kernel_trace.csv", long.chain(overloads));
    let said = folder.kernmark("COLUMNS=200 trace summary kernel_trace.csv --html t.html");
    ["…tile7…", "k<4>(int*)"].iter().for_each(|name| assert_has(&said.out, name));

    let Some(seen) = open(&folder, "t.html lost7 dispatch") else { return };
    let text = seen["text"].as_str().unwrap();
    assert!(text.contains("The kernels take 54 ns, of which") && !text.contains("lost7"), "{text}");
    assert_eq!(charted(&seen, "dispatch", "names").len(), 10);
    assert_eq!(list(&seen["filtered"]).len(), 1);
}

#[test]
fn what_only_one_trace_has_is_no_gain_and_sorts_with_the_rest() {
    let folder = Folder::new();
    let kernels = |own: &'static str, ns| {
        let alone = (1..=4).flat_map(move |index| vec![(format!("{own}{index}"), 100); index]);
        alone.chain([("both".into(), ns)])
    };
    write_kernels(&folder, "a.csv", kernels("went", 9000));
    write_kernels(&folder, "b.csv", kernels("came", 1000));
    assert_eq!(folder.kernmark("trace diff a.csv b.csv --html d.html").status, Some(0));
    let Some(seen) = open(&folder, "d.html came dispatch") else { return };
    assert_has(seen["text"].as_str().unwrap(), "The traces share only 1 of their 9 kernels.");
    let tones = charted(&seen, "dispatch", "tones");
    assert!(
        tones[0] == GAIN && tones[1..].iter().all(|own| own != GAIN && own != LOSS),
        "{tones:?}"
    );
    let counts = list(&seen["count"][0]).iter().map(|cells| cells[6].as_str().unwrap());
    let counts: Vec<_> = counts.map(|text| text.chars().find(char::is_ascii_digit)).collect();
    assert!(counts.is_sorted() && counts[8] == Some('4'), "{counts:?}");
}

#[test]
fn the_pages_of_real_traces_open_with_their_answers() {
    let Some(traces) = vendored("KERNMARK_TRACES") else { return };
    let folder = Folder::new();
    folder.link("a100", traces.join("trtexec/a100-resnet-fp32"));
    folder.link("rtx3090", traces.join("trtexec/rtx3090-resnet-fp32"));
    folder.link("llama", traces.join("rocprofv3-csv/llama-decode"));
    for (line, answer, detail) in [
        (
            "diff a100 rtx3090",
            "On average `compute` takes 12.23 ms where",
            "No layer has the same name",
        ),
        ("summary a100", "An inference computes for 1.998 ms", "Conv_0 + Relu_1 has 24.6%"),
        (
            "summary llama",
            "The device's work lasts",
            "mul_mat_vec_q<(ggml_type)13, 1, false, false> has",
        ),
    ] {
        assert_eq!(folder.kernmark(&format!("trace {line} --html t.html")).status, Some(0));
        let Some(seen) = open(&folder, "t.html") else { return };
        let text = seen["text"].as_str().unwrap();
        let after_title = text.lines().filter(|line| !line.is_empty()).nth(1).unwrap();
        assert!(after_title.starts_with(answer), "{text}");
        assert_has(text, detail);
    }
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
    let run = folder.json(
        &format!("run encoder.onnx --backend cpu-ref --trace t.json --html run.html {QUICK}"),
        0,
    );
    for line in
        ["trace summary t.json --html summary.html", "trace diff t.json t.json --html diff.html"]
    {
        assert_eq!(folder.kernmark(line).status, Some(0), "{line}");
    }
    for (page, words) in [("summary.html", "The longest"), ("diff.html", "No time has changed")] {
        let Some(seen) = open(&folder, page) else { return };
        assert_has(seen["text"].as_str().unwrap(), words);
    }
    let Some(seen) = open(&folder, "run.html") else { return };
    assert_eq!(charted(&seen, "Warm-up", "names"), ["timed", "first run", "warm-up"]);
    let [names, values] = ["names", "values"].map(|part| charted(&seen, "Timeline", part));
    assert!(names.len() > 1);
    for (operation, value) in names.iter().zip(values) {
        let layers =
            list(&rows(&run)[0]["layers"]).iter().filter(|own| own["operation"] == **operation);
        let sum_ns = layers.map(|own| own["mean_ns"].as_f64().unwrap()).sum();
        assert_eq!(value, kernmark_core::text::duration(sum_ns), "{operation}");
    }
}
