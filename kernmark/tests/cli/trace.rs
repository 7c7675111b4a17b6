//! `kernmark trace`. The profilers here are stand-ins: scripts that write a small trace.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const KERNELS: &str = "Agent_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp
1,_Z5scaleIfEvPT_.kd,1,3000,5000
1,_Z5scaleIfEvPT_.kd,2,8000,12000
1,\x1b[2Jwipe,3,12000,14000
";
const CALLS: &str = "Function,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp
hipLaunchKernel,7,1,1000,1100
hipLaunchKernel,7,2,2000,2100
hipLaunchKernel,7,4,2500,2600
";

/// Keeps any real profiler out of sight.
const ONLY_STAND_INS: &str = "PATH=bin ROCM_PATH=absent CUDA_PATH=absent";

/// A folder that holds one run's files in `out`.
fn with_a_run() -> Folder {
    let folder = Folder::new();
    folder.write("out/kernel_trace.csv", KERNELS);
    folder.write("out/hip_api_trace.csv", CALLS);
    folder
}

fn install(folder: &Folder, name: &str, script: &str) {
    // A file that this process has had open for writing may be busy when it is run, since the
    // other tests' children inherit it for a moment. So another process writes it.
    folder.write("bin/text", format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n"));
    let path = folder.path("bin").join(name);
    assert!(Command::new("cp").arg(folder.path("bin/text")).arg(&path).status().unwrap().success());
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

/// Checks a command's status, and that it printed each text, whatever the padding.
#[track_caller]
fn assert_shows(folder: &Folder, line: &str, status: i32, texts: &[&str]) {
    let said = folder.kernmark(line);
    assert_eq!(said.status, Some(status), "{}", said.err);
    let shown = (said.out + &said.err).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(!shown.contains('\x1b'), "a name acts as an escape");
    texts.iter().for_each(|text| assert_has(&shown, text));
}

#[test]
fn a_summary_shows_kernels_devices_delays_and_what_is_missing() {
    let folder = with_a_run();
    let texts = [
        "dispatch: 3 in 8.000 µs",
        "2 6.000 µs 75.0% 3.000 µs 2.000 µs 4.000 µs scale<float>",
        "device 1 8.000 µs 3.000 µs 72.7%",
        "for 2 of 3 dispatches: mean 4.000 µs",
        "1 of 3 launch calls are missing",
        "\\u{1b}[2Jwipe",
    ];
    assert_shows(&folder, "trace summary out", 0, &texts);
    let line = "trace summary out --top 1 --full-names";
    assert_shows(&folder, line, 0, &["void scale<float>(float*) and 1 more"]);
}

#[test]
fn json_holds_the_filtered_groups_and_with_a_listing_the_spans() {
    let folder = with_a_run();
    let line = "trace summary out --kind dispatch --name SCALE< --from 5us --to 1s";
    let summary = folder.json(line, 0);
    assert_eq!((&summary["schema"], &summary["format"]), (&json!(1), &json!("rocprofv3-csv")));
    let keys = ["kind", "count", "total_ns", "min_ns", "max_ns", "mean_ns"];
    let figures = keys.map(|key| column(&summary["groups"], key));
    assert_eq!(figures, ["dispatch", "1", "4000", "4000", "4000", "4000.0"]);

    let mut listed = folder.json(&format!("{line} --list"), 0);
    let spans = listed.as_object_mut().unwrap().remove("spans").unwrap();
    assert_eq!((listed, column(&spans, "start_ns")), (summary, "8000".into()));
}

#[test]
fn a_listing_goes_call_by_call() {
    let lines = "0.001500 100 ns api thread 7 2 hipLaunchKernel 0.002000 2.000 µs dispatch";
    assert_shows(&with_a_run(), "trace summary out --list", 0, &[lines]);
}

#[test]
fn a_diff_pairs_kernels_across_formats() {
    let folder = with_a_run();
    let name = "void scale<float>(T1 *)";
    let kernel = json!({"ph": "X", "cat": "kernel", "name": name, "ts": 1, "dur": 9});
    folder.write("later.json", json!({ "traceEvents": [kernel] }).to_string());
    let texts = [
        "before: out (rocprofv3-csv) after: later.json (kineto)",
        "The later recording is 0.5000 times as long",
        "grew +12.00 µs 3.000 6.000 µs 18.00 µs 2 → 1 3.000 µs → 9.000 µs scale<float>",
        "went -2.000 µs",
        "api: 300 ns → none",
    ];
    assert_shows(&folder, "trace diff out later.json", 0, &texts);
}

/// Writes a table of kernels, each with its count and the duration of one call.
fn write_kernels(folder: &Folder, file: &str, kernels: &[(&str, usize, u64)]) {
    let mut table = String::from("Kernel_Name,Start_Timestamp,End_Timestamp\n");
    for (name, count, ns) in kernels {
        table += &format!("{name},0,{ns}\n").repeat(*count);
    }
    folder.write(file, table);
}

#[test]
fn a_diff_of_equal_counts_compares_totals() {
    let folder = Folder::new();
    write_kernels(&folder, "a.csv", &[("k", 2, 3000)]);
    write_kernels(&folder, "b.csv", &[("k", 2, 1000)]);
    let table = "dispatch: 6.000 µs → 2.000 µs trend change ratio before after count mean name \
                 shrank -4.000 µs 0.333 6.000 µs 2.000 µs 2 → 2 3.000 µs → 1.000 µs k";
    assert_shows(&folder, "trace diff a.csv b.csv", 0, &[table]);
}

#[test]
fn more_launches_are_a_growth_on_the_terminal_the_page_and_in_json() {
    let folder = Folder::new();
    write_kernels(&folder, "a.csv", &[("more", 2, 900), ("near", 1, 500), ("same", 3, 7)]);
    write_kernels(&folder, "b.csv", &[("more", 9, 300), ("near", 1, 501), ("same", 3, 7)]);
    let row = "grew +900 ns 1.500 1.800 µs 2.700 µs 2 → 9";
    assert_shows(&folder, "trace diff a.csv b.csv --top 2 --html d.html", 0, &[row, "and 1 more"]);
    for text in ["a.csv (rocprofv3-csv) to b.csv", ">+900 ns</span>", "s work lasts"] {
        assert_has(&folder.read("d.html"), text);
    }
    let diff = folder.json("trace diff a.csv b.csv", 0);
    assert_eq!(diff["paths"], json!(["a.csv", "b.csv"]));
    let columns = ["name", "trend", "change_ns"].map(|key| column(&diff["changes"], key));
    assert_eq!(columns, ["more near same", "grew grew same", "900 1 0"]);
}

#[test]
fn two_real_trtexec_runs_of_unequal_length_are_compared_at_one_length() {
    let Some(traces) = vendored("KERNMARK_TRACES") else { return };
    let folder = Folder::new();
    folder.link("a100", traces.join("trtexec/a100-resnet-fp32"));
    folder.link("rtx3090", traces.join("trtexec/rtx3090-resnet-fp32"));
    assert_shows(
        &folder,
        "trace diff a100 rtx3090",
        0,
        &["6.120", "1600 → 263 1.998 ms → 12.23 ms compute", "layer: 2.124 ms → 12.40 ms"],
    );
}

#[test]
fn a_trace_with_nothing_to_show_fails_and_a_window_counts_its_own_kernels() {
    let folder = with_a_run();
    folder.write("empty.json", r#"{"traceEvents": []}"#);
    assert_shows(&folder, "trace summary empty.json", 1, &["holds no operators"]);
    let Some(traces) = vendored("KERNMARK_TRACES") else { return };
    folder.link("resnet", traces.join("kineto/resnet50-2021"));
    let summary = folder.json("trace summary resnet --from 200ms --to 300ms", 0);
    let count = &summary["launches"]["delay"]["count"];
    assert_shows(
        &folder,
        "trace summary resnet --from 200ms --to 300ms",
        0,
        &[&format!("{count} of {count} dispatches")],
    );
}

#[cfg(feature = "python")]
#[test]
fn operators_on_the_processor_match_torchs_own_figures_and_a_diff_names_the_layer() {
    let Some(folder) = with_frameworks() else { return };
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/record_trace.py");
    let mut python = folder.command_of(vendored("KERNMARK_FRAMEWORKS").unwrap(), "");
    assert!(python.arg(script).output().unwrap().status.success());

    let summary = folder.json("trace summary before.json", 0);
    let averages: Value = serde_json::from_str(&folder.read("averages.json")).unwrap();
    assert!(list(&averages).len() > 20 && list(&summary["steps"]).len() == 6);
    for theirs in list(&averages) {
        let ours =
            list(&summary["groups"]).iter().find(|own| own["name"] == theirs["name"]).unwrap();
        for key in ["count", "total_ns", "self_ns"] {
            let [ours, right] = [ours, theirs].map(|own| own[key].as_f64().unwrap());
            assert!((ours - right).abs() <= 0.01 * right, "{key} {ours} for {theirs}");
        }
    }
    let said = folder.kernmark("trace diff before.json after.json").out;
    assert_has(said.lines().next().unwrap(), "most of all in layer2");
}

fn groups(folder: &Folder, path: &str) -> Value {
    folder.json(&format!("trace summary {path}"), 0)["groups"].take()
}

#[test]
fn exports_read_back_and_do_not_spoil_the_folder_that_they_are_written_to() {
    let folder = with_a_run();
    let original = groups(&folder, "out");
    assert_eq!(column(&original, "total_ns"), "300 6000 2000");
    let line = "trace export out --perfetto out/t.json --csv out/t.csv";
    assert_shows(&folder, line, 0, &["exported 6 spans"]);
    for path in ["out", "out/t.json", "out/t.csv"] {
        assert_eq!(groups(&folder, path), original, "{path}");
    }
    // The exports hold the same groups, so only the format tells which files were read.
    assert_eq!(folder.json("trace summary out", 0)["format"], "rocprofv3-csv");
    assert_eq!(folder.read("out/t.json").matches(r#""ph":"f""#).count(), 2);
    assert_eq!(folder.kernmark("trace export out --csv -").out, folder.read("out/t.csv"));
}

#[test]
fn only_a_large_export_needs_a_temporary_folder_and_says_so_without_one() {
    let folder = with_a_run();
    assert_shows(&folder, "TMPDIR=absent trace export out --csv t.csv", 0, &["exported 6 spans"]);
    let earlier = folder.read("t.csv");

    write_kernels(&folder, "large.csv", &[(&"k".repeat(1 << 20), 20, 5)]);
    let line = "TMPDIR=absent trace export large.csv --csv t.csv";
    assert_shows(&folder, line, 1, &["temporary file in absent", "set TMPDIR"]);
    assert_eq!(folder.read("t.csv"), earlier);
}

#[test]
fn an_export_to_standard_output_spells_out_escapes() {
    let folder = with_a_run();
    for form in ["--csv", "--perfetto"] {
        assert_shows(&folder, &format!("trace export out {form} -"), 0, &[r"\u001b[2Jwipe"]);
    }
}

#[test]
#[cfg_attr(not(feature = "cpu-ref"), ignore = "needs a backend")]
fn a_runs_timeline_holds_each_profiled_step() {
    let folder = Folder::new();
    folder.link("examples", example(""));
    let run = "run examples/attention/attention.toml --axis tokens=64 --variant plain";
    let results = folder.json(&format!("{run} {QUICK} --trace t.json"), 0);
    let (groups, target) = (groups(&folder, "t.json"), row(&results, "plain"));
    let is_targets = |group: &&Value| group["target"] == target["id"];
    let groups = groups.as_array().unwrap().iter().filter(is_targets);
    let mut names: Vec<_> = groups.map(|group| group["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    assert_eq!(names, ["mix", "score", "softmax_plain"]);
}

#[test]
fn no_output_replaces_an_input_or_another_output() {
    let folder = with_a_run();
    folder.write("report.nsys-rep", "binary");
    for line in [
        "trace export out --csv report.nsys-rep",
        "run saxpy.toml --json out/kernel_trace.csv",
        "trace export out --csv out/kernel_trace.csv",
        "trace summary out --json out/kernel_trace.csv",
        "trace export out --csv same --perfetto ./same",
        "trace export out --csv - --json -",
        "run saxpy.toml --trace saxpy.toml",
    ] {
        folder.refuses(line, &["name another file"]);
    }
    assert_eq!(folder.read("out/kernel_trace.csv"), KERNELS);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let folder = with_a_run();
    folder.refuses("trace summary saxpy.toml", &["not a trace", "rocprofv3 CSV"]);
    folder.refuses("trace summary absent.csv", &["absent.csv", "No such file"]);
    folder.refuses("trace summary out --from 2s --to 1s", &["end after it begins"]);
    folder.refuses("trace summary out --kind kernel", &["dispatch"]);
    folder.refuses("trace export out", &["--perfetto"]);
}

#[test]
fn record_without_a_profiler_says_what_to_install() {
    let line = format!("{ONLY_STAND_INS} trace record -- /bin/true");
    assert_shows(&Folder::new(), &line, 1, &["install rocprofv3", "install nsys"]);
}

const ROCPROFV3: &str = r#"
[ "$1" = --help ] && exec echo --kernel-trace
while [ "$1" != -- ]; do [ "$1" = -d ] && folder=$2; printf '%s ' "$1" >> flags; shift; done
shift
mkdir "$folder/host" && cp out/* "$folder/host" && exec "$@""#;

#[test]
fn record_passes_the_command_on_untouched_and_summarises_its_trace() {
    let (folder, record) = (with_a_run(), format!("{ONLY_STAND_INS} trace record"));
    install(&folder, "rocprofv3", ROCPROFV3);
    let said = folder.kernmark(&format!("{record} --json - -- /bin/echo a;$HOME * --json"));
    assert_has(&said.err, "a;$HOME * --json");
    let summary: Value = serde_json::from_str(&said.out).unwrap();
    assert_eq!((said.status, &summary["launches"]["dispatches"]), (Some(0), &json!(3)));
    assert_has(
        &folder.read("flags"),
        "--hip-trace --marker-trace --kernel-trace --memory-copy-trace -d /",
    );
    assert!(!folder.read("flags").contains("--hsa"));

    let texts = ["kernmark-trace-2", "scale<float>", "exit status: 1"];
    assert_shows(&folder, &format!("{record} -- /bin/false"), 1, &texts);
    folder.refuses(&format!("{record} --output out -- /bin/true"), &["holds files already"]);
    folder.refuses(&format!("{record} -- absent"), &["no program"]);
}

#[test]
fn record_asks_nsys_for_a_database_and_says_when_none_came() {
    let (folder, record) = (Folder::new(), format!("{ONLY_STAND_INS} trace record"));
    install(&folder, "nsys", r#"echo "$@" > flags"#);
    assert_shows(&folder, &format!("{record} --output run -- /bin/true"), 1, &["wrote no trace"]);
    for part in ["profile --trace=cuda,nvtx", "--export=sqlite", "/run/trace /bin/true\n"] {
        assert_has(&folder.read("flags"), part);
    }
    let line = format!("{record} --profiler rocprofv3 -- /bin/true");
    assert_shows(&folder, &line, 1, &["install rocprofv3"]);
}
