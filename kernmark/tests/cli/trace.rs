//! `kernmark trace`. The profilers here are stand-ins: scripts that write a small trace.

#![allow(clippy::unwrap_used)]

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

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

/// A working folder that holds a run in `out`, and whose `bin` is all of `PATH`.
struct Desk(tempfile::TempDir);

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("out/kernel_trace.csv", KERNELS);
        desk.write("out/hip_api_trace.csv", CALLS);
        desk
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn install(&self, name: &str, script: &str) {
        // A file that this process has had open for writing may be busy when it is run, since
        // the other tests' children inherit it for a moment. So another process writes it.
        let (text, path) = (format!("bin/{name}.txt"), self.0.path().join("bin").join(name));
        self.write(&text, &format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n"));
        assert!(
            Command::new("cp").arg(self.0.path().join(text)).arg(&path).status().unwrap().success()
        );
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernmark"));
        command.args(arguments).current_dir(self.0.path());
        command
            .envs(["PATH", "ROCM_PATH", "CUDA_PATH"].map(|name| (name, self.0.path().join("bin"))));
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: output.status.code(), stdout, stderr }
    }

    fn trace(&self, arguments: &str) -> Outcome {
        self.run(&["trace"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
    }
}

impl Outcome {
    /// Checks that the command succeeded and printed each text, whatever the padding.
    #[track_caller]
    fn shows(&self, texts: &[&str]) {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        let shown = self.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        texts
            .iter()
            .for_each(|text| assert!(shown.contains(text), "no `{text}` in\n{}", self.stdout));
    }

    #[track_caller]
    fn fails(&self, status: i32, text: &str) {
        assert!(
            self.status == Some(status) && self.stderr.contains(text),
            "{:?} {}",
            self.status,
            self.stderr
        );
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

#[test]
fn a_summary_shows_kernels_devices_delays_and_what_is_missing() {
    let outcome = Desk::new().trace("summary out");
    outcome.shows(&[
        "dispatch: 3 in 8.000 µs",
        "2 6.000 µs 75.0% 3.000 µs 2.000 µs 4.000 µs scale<float>",
        "device 1 8.000 µs 3.000 µs 72.7%",
        "for 2 of 3 dispatches: mean 4.000 µs",
        "1 of 3 launch calls are missing",
        "\\u{1b}[2Jwipe",
    ]);
    assert!(!outcome.stdout.contains('\x1b'));
    Desk::new()
        .trace("summary out --top 1 --full-names")
        .shows(&["void scale<float>(float*) and 1 more"]);
}

#[test]
fn json_holds_the_filtered_groups_and_with_a_listing_the_spans() {
    let desk = Desk::new();
    let filters = "--kind dispatch --name SCALE< --from 5us --to 1s --json -";
    let summary = desk.trace(&format!("summary out {filters}")).json();
    assert_eq!((&summary["schema"], &summary["format"]), (&json!(1), &json!("rocprofv3-csv")));
    let [group] = &summary["groups"].as_array().unwrap()[..] else { unreachable!("{summary}") };
    let figures =
        ["kind", "count", "total_ns", "min_ns", "max_ns", "mean_ns"].map(|key| &group[key]);
    assert_eq!(json!(figures), json!(["dispatch", 1, 4000, 4000, 4000, 4000.0]));

    let mut listed = desk.trace(&format!("summary out --list {filters}")).json();
    let spans = listed.as_object_mut().unwrap().remove("spans").unwrap();
    assert_eq!((listed, &spans[0]["start_ns"]), (summary, &json!(8000)));
}

#[test]
fn a_listing_goes_call_by_call() {
    let outcome = Desk::new().trace("summary out --list");
    outcome.shows(&["0.001500 100 ns api thread 7 2 hipLaunchKernel 0.002000 2.000 µs dispatch"]);
    assert!(!outcome.stdout.contains('\x1b'));
}

#[test]
fn a_diff_pairs_kernels_across_formats() {
    let desk = Desk::new();
    let kernel =
        json!({"ph": "X", "cat": "kernel", "name": "void scale<float>(T1 *)", "ts": 1, "dur": 9});
    desk.write("later.json", &json!({ "traceEvents": [kernel] }).to_string());
    desk.trace("diff out later.json").shows(&[
        "grew +3.000 µs 1.500 6.000 µs 9.000 µs 2 → 1",
        "went -2.000 µs",
        "api: 300 ns → none",
    ]);
}

#[test]
fn exports_read_back_and_do_not_spoil_the_folder_that_they_are_written_to() {
    let desk = Desk::new();
    let groups =
        |path: &str| desk.trace(&format!("summary {path} --json -")).json()["groups"].take();
    let original = groups("out");
    desk.trace("export out --perfetto out/t.json --csv out/t.csv").shows(&["exported 6 spans"]);
    assert!(["out", "out/t.json", "out/t.csv"].iter().all(|path| groups(path) == original));
    assert_eq!(desk.read("out/t.json").matches(r#""ph":"f""#).count(), 2);
    assert_eq!(desk.trace("export out --csv -").stdout, desk.read("out/t.csv"));
}

#[test]
fn no_output_replaces_an_input_or_another_output() {
    let desk = Desk::new();
    desk.write("work.toml", "");
    for arguments in [
        "export out --csv out/kernel_trace.csv",
        "summary out --json out/kernel_trace.csv",
        "export out --csv same --perfetto ./same",
        "export out --csv - --json -",
    ] {
        desk.trace(arguments).fails(2, "name another file");
    }
    desk.run(&["run", "work.toml", "--trace", "work.toml"]).fails(2, "name another file");
    assert_eq!(desk.read("out/kernel_trace.csv"), KERNELS);
}

#[test]
fn bad_input_is_status_2_with_its_cause() {
    let desk = Desk::new();
    desk.write("notes.txt", "hello");
    desk.trace("summary notes.txt").fails(2, "rocprofv3 CSV");
    desk.trace("summary absent.csv").fails(2, "absent.csv");
    desk.trace("summary out --from 2s --to 1s").fails(2, "end after it begins");
    desk.trace("summary out --kind kernel").fails(2, "dispatch");
    desk.trace("export out").fails(2, "--perfetto");
}

#[test]
fn record_without_a_profiler_says_what_to_install() {
    let outcome = Desk::new().trace("record -- /bin/true");
    outcome.fails(1, "install rocprofv3");
    outcome.fails(1, "install nsys");
}

const ROCPROFV3: &str = r#"
[ "$1" = --help ] && exec echo --kernel-trace
while [ "$1" != -- ]; do [ "$1" = -d ] && folder=$2; echo "$1" >> flags; shift; done
shift
mkdir "$folder/host" && cp out/* "$folder/host" && exec "$@""#;

#[test]
fn record_passes_the_command_on_untouched_and_summarises_its_trace() {
    let desk = Desk::new();
    desk.install("rocprofv3", ROCPROFV3);
    let outcome =
        desk.run(&["trace", "record", "--json", "-", "--", "/bin/echo", "a  b; $HOME", "--json"]);
    assert!(outcome.stderr.contains("a  b; $HOME --json"), "{}", outcome.stderr);
    assert_eq!((outcome.status, &outcome.json()["launches"]["dispatches"]), (Some(0), &json!(3)));
    let flags = desk.read("flags");
    assert!(
        flags.starts_with("--hip-trace\n--hsa-trace\n--kernel-trace\n--memory-copy-trace\n-d\n")
    );

    let failed = desk.trace("record -- /bin/false");
    assert_eq!(failed.status, Some(1));
    assert!(
        ["kernmark-trace-2", "scale<float>", "exit status: 1"]
            .iter()
            .all(|text| failed.stdout.contains(text))
    );
    desk.trace("record --output out -- /bin/true").fails(2, "holds files already");
    desk.trace("record -- absent").fails(2, "no program");
}

#[test]
fn record_asks_nsys_for_a_database_and_says_when_none_came() {
    let desk = Desk::new();
    desk.install("nsys", r#"echo "$@" > flags"#);
    desk.trace("record --output run -- /bin/true").fails(1, "wrote no trace");
    let flags = desk.read("flags");
    assert!(flags.starts_with("profile --trace=cuda") && flags.contains("--export=sqlite"));
    assert!(flags.ends_with("/run/trace /bin/true\n"), "{flags}");
    desk.trace("record --profiler rocprofv3 -- /bin/true").fails(1, "install rocprofv3");
}
