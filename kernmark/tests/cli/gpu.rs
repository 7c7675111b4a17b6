//! CUDA and HIP: on the vendors' real libraries as far as they work with no card, and on the stand-in.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::standin;
use crate::support::*;

const EXAMPLES: [(&str, &str); 5] = [
    ("matmul", "n=40"),
    ("reduction", "n=3000,parts=4"),
    ("softmax", "rows=3,columns=100"),
    ("stencil", "n=35"),
    ("attention", "tokens=20,depth=9"),
];

const SAXPY: &str = "run saxpy.toml --axis n=64 --variant gpu";

pub fn real() -> Option<Folder> {
    let [cuda, driver, rocm] =
        ["CUDA_HOME", "CUDA_DRIVER", "ROCM_PATH"].map(|name| vendored(&format!("KERNMARK_{name}")));
    let folder = Folder::new()
        .with("CUDA_HOME", cuda?)
        .with("LD_LIBRARY_PATH", driver?)
        .with("ROCM_PATH", rocm?);
    Some(folder.with("CUDA_VISIBLE_DEVICES", "").with("ROCR_VISIBLE_DEVICES", ""))
}

/// Adds a variant of saxpy in both languages, to `NAME.toml`.
pub fn add(folder: &Folder, name: &str, entry: &str, code: &str, keys: &str) {
    let manifest = std::fs::read_to_string(folder.path("own.toml"))
        .unwrap_or_else(|_| folder.read("saxpy.toml"));
    let launch = if keys.contains("launch") {
        ""
    } else {
        "launch = { groups = ['ceil_div(n, 64)'], size = [64] }"
    };
    folder.write("own.toml", format!(
        "{manifest}\n[[variants.{name}]]\nentry = '{entry}'\nsource = {{ cuda = '{name}.cu', hip = '{name}.cu' }}\n\
         args = [{{ u32 = 'n' }}, {{ f32 = 2.0 }}, 'x', 'y']\n{launch}\n{keys}\n"
    ));
    let head = "#define K __global__ void k(unsigned n, float a, const float *x, float *y)\n#define I (blockIdx.x * blockDim.x + threadIdx.x)\n";
    folder.write(&format!("{name}.cu"), format!("{head}{code}\n"));
}

/// Kernels that compile, with templates, includes and much shared memory, and some that do not.
fn add_compilations(folder: &Folder) {
    folder.write(
        "my headers/times.h",
        "__device__ float times(float a, float b) { return a * b; }\n",
    );
    let templated = "#include <stdint.h>\n#include <times.h>\nnamespace own { template <class T, int N> K { y[I] += times(N, x[I]) + uint8_t(0); } }";
    add(
        folder,
        "templated",
        "own::k<float, TWO>",
        templated,
        "defines = { TWO = 2 }\nflags = ['-I', 'my headers']",
    );
    let roomy = "K { extern __shared__ float s[]; s[15000 + 63 - I] = x[I]; __syncthreads(); y[I] += a * s[15000 + 63 - I]; }";
    add(
        folder,
        "roomy",
        "k",
        roomy,
        "launch = { groups = [1], size = [64], shared_bytes = 65536 }",
    );
    add(folder, "typo", "k", "K { y[I] = unknown; }", "");
    add(folder, "absent", "nothing", "K {}", "");
    add(folder, "fewer", "k", "__global__ void k(unsigned n, float a, float *y) {}", "");
    add(folder, "wider", "k", "__global__ void k(unsigned n, double a, float *x, float *y) {}", "");
    add(
        folder,
        "swapped",
        "k",
        "__global__ void k(float a, unsigned n, float *x, float *y) {}",
        "",
    );
}

const REFUSALS: [(&str, &str); 5] = [
    ("typo", "typo.cu"),
    ("absent", "`entry` and `args` must match"),
    ("fewer", "`args` has 4"),
    ("wider", "argument 2 is f32"),
    ("swapped", "argument 1 is u32"),
];

fn only(folder: &Folder, line: &str, status: i32) -> Value {
    rows(&folder.json(line, status))[0].clone()
}

fn microseconds(row: &Value) -> f64 {
    (row["time"]["median_ns"].as_f64().unwrap() / 100.0).round() / 10.0
}

#[test]
fn the_real_compilers_take_every_example() {
    let Some(folder) = real() else { return };
    folder.link("examples", example(""));
    for (name, _) in EXAMPLES {
        let line = format!(
            "check examples/{name}/{name}.toml --backend cuda,rocm --arch sm_90,gfx90a,gfx942,gfx1100"
        );
        let checks = folder.json(&line, 0)["checks"].as_array().unwrap().clone();
        assert_eq!(
            checks.iter().map(|check| check["arch"].to_string()).collect::<BTreeSet<_>>().len(),
            4
        );
        for check in checks {
            let kernel = &check["kernels"][0];
            assert!(
                kernel["registers"].as_u64() > Some(1)
                    && kernel["spill_bytes"] == 0
                    && check["log"] == "",
                "{check}"
            );
            assert!(check["variant"] != "tiled" || kernel["shared_bytes"] == 2048, "{check}");
        }
    }
}

#[test]
fn the_real_compilers_name_the_users_line_and_hold_arguments_to_the_kernel() {
    let Some(folder) = real() else { return };
    add_compilations(&folder);
    for (backend, line) in [("cuda", "typo.cu(3)"), ("rocm", "typo.cu:3:")] {
        let checks =
            folder.json(&format!("check own.toml --backend {backend}"), 1)["checks"].clone();
        assert_eq!(
            column(&checks, "status"),
            "ok ok ok failed failed failed failed failed",
            "{checks}"
        );
        let logs =
            checks.as_array().unwrap()[3..].iter().map(|check| check["log"].as_str().unwrap());
        logs.zip(REFUSALS).for_each(|(log, (_, part))| assert_has(log, part));
        assert_has(checks[3]["log"].as_str().unwrap(), line);
    }
    let checks = folder.json("check saxpy.toml --backend cuda,rocm --arch sm_11,gfx9999,gfx942", 1)
        ["checks"]
        .clone();
    assert_eq!(column(&checks, "status"), "failed ok failed");
    assert_has(&column(&checks, "log"), "does not know the architecture `gfx9999`");
    folder.refuses("check saxpy.toml --arch h100", &["`h100`", "sm_90"]);
}

#[test]
fn each_reason_for_having_no_device_is_told_apart() {
    let reasons = |folder: &Folder, variables: &str| {
        let devices = folder.json(&format!("{variables} devices"), 0);
        ["cuda", "rocm"].map(|name| backend(&devices, name)["reason"].to_string())
    };
    let stand_in = standin::folder();
    reasons(&stand_in, "STANDIN_DRIVER=10020")
        .iter()
        .for_each(|reason| assert_has(reason, "old driver"));
    reasons(&stand_in, "STANDIN_DEVICES=0")
        .iter()
        .for_each(|reason| assert_has(reason, "no device"));
    if !["/opt/rocm", "/dev/nvidiactl"].iter().any(|path| std::path::Path::new(path).exists()) {
        let [cuda, rocm] = reasons(&Folder::new(), "");
        assert!(
            cuda.contains("no driver")
                && cuda.contains("no library")
                && rocm.contains("no library"),
            "{cuda} {rocm}"
        );
    }
    let Some(folder) = real() else { return };
    let [cuda, rocm] = reasons(&folder, "");
    assert!(
        cuda.contains("cuInit failed with CUDA_ERROR_NO_DEVICE") && cuda.contains("NVRTC 13"),
        "{cuda}"
    );
    assert_has(&rocm, "hipInit failed with hipErrorNoDevice");
    assert_has(&folder.kernmark("run saxpy.toml --backend cuda").err, "CUDA_ERROR_NO_DEVICE");
}

#[test]
fn both_backends_conform_and_run_every_example_on_the_stand_in() {
    let folder = standin::folder();
    assert_eq!(
        folder.json("conformance --backend cuda,rocm", 0)["findings"].as_array().unwrap().len(),
        10
    );
    folder.link("examples", example(""));
    for (name, axes) in EXAMPLES {
        let run = folder.json(&format!("run examples/{name}/{name}.toml --backend cuda,rocm --axis {axes} --count 1 --warmup 0"), 0);
        assert!(
            rows(&run).len() >= 2 && rows(&run).iter().all(|row| row["verification"] == "passed"),
            "{name}"
        );
    }
}

#[test]
fn each_of_several_devices_is_a_target_with_its_own_agent() {
    let run = standin::folder()
        .json(&format!("STANDIN_DEVICES=2 {SAXPY} --backend cuda,rocm {QUICK}"), 0);
    assert_eq!(
        column(&run["results"], "id").replace("saxpy[n=64]/gpu@", ""),
        "cuda cuda#1 rocm rocm#1"
    );
    let rocm = backend(&run["environment"], "rocm");
    let facts = &rocm["devices"][1]["facts"];
    assert_eq!(
        (&facts["compute_units"], &facts["memory_pools"]),
        (&json!("101"), &json!("global 2.147 GB, group 65.54 kB"))
    );
}

#[test]
fn a_fault_costs_only_its_own_target_and_names_the_call_and_status() {
    let folder = standin::folder();
    add_compilations(&folder);
    add(&folder, "past", "k", "K { y[I] += a * x[I]; y[n + 2] = 1; }", "");
    add(&folder, "wild", "k", "K { y[n + 9000000] = 1; }", "");
    add(&folder, "crowded", "k", "K {}", "launch = { groups = [1], size = [2048] }");
    add(
        &folder,
        "greedy",
        "k",
        "K {}",
        "launch = { groups = [1], size = [1], shared_bytes = 300000 }",
    );
    for (backend, wild, crowded) in [
        (
            "cuda",
            "cuStreamSynchronize failed with CUDA_ERROR_ILLEGAL_ADDRESS",
            "cuLaunchKernel failed with CUDA_ERROR_INVALID_VALUE",
        ),
        (
            "rocm",
            "hipStreamSynchronize failed with hipErrorIllegalAddress",
            "hipModuleLaunchKernel failed with hipErrorInvalidValue",
        ),
    ] {
        let run = folder.json(&format!("run own.toml --axis n=64 --backend {backend} {QUICK}"), 1);
        ["gpu", "templated", "roomy"]
            .iter()
            .for_each(|name| assert_eq!(row(&run, name)["status"], "ok", "{}", row(&run, name)));
        REFUSALS.iter().for_each(|(name, part)| assert_ended(&run, name, "failed", part));
        assert_ended(&run, "past", "wrong", "past the end of `y`, at index 66");
        assert_ended(&run, "wild", "failed", wild);
        assert_ended(&run, "crowded", "failed", crowded);
        assert_ended(&run, "greedy", "failed", "300000 shared bytes");
    }
}

#[test]
fn ready_code_is_loaded_and_held_to_its_arguments() {
    let folder = standin::folder();
    folder.write("ready.ptx", format!("//standin saxpy\n\n{}", folder.read("saxpy.cu")));
    folder.edit("saxpy.toml", "saxpy.toml", "cuda = \"saxpy.cu\"", "cuda = \"ready.ptx\"");
    let line = format!("{SAXPY} --backend cuda {QUICK}");
    assert_eq!(only(&folder, &line, 0)["verification"], "passed");
    folder.edit("ready.ptx", "ready.ptx", "float a", "double a");
    assert_ended(&folder.json(&line, 1), "gpu", "failed", "[4, 8, 8, 8] bytes");
}

#[test]
fn no_failing_call_leaves_a_time() {
    let folder = standin::folder();
    // With nothing to add, a launch that never happened would leave the right answer.
    folder.write("saxpy.toml", folder.read("saxpy.toml").replace("2.0", "0.0"));
    for backend in ["cuda", "rocm"] {
        let line = format!("{SAXPY} --backend {backend} --time 1ms --warmup 1");
        folder.json(&format!("STANDIN_LOG={backend}.log {line}"), 0);
        folder.json(&format!("STANDIN_LOG={backend}.log {line} --cache cold"), 0);
        let log = folder.read(&format!("{backend}.log"));
        let is_cleanup = |call: &&str| {
            ["Free", "Destroy", "Unload", "rtcVersion"].iter().any(|part| call.contains(part))
        };
        let calls: BTreeSet<_> = log.lines().filter(|call| !is_cleanup(call)).collect();
        assert!(calls.len() > 30, "{calls:?}");
        for call in calls {
            let cache =
                if call.contains("Memset") || call.contains("L2") { "cold" } else { "warm" };
            let run = folder.json(&format!("STANDIN_FAIL={call}:719 {line} --cache {cache}"), 1);
            assert_eq!(rows(&run)[0]["time"], Value::Null, "{call}");
            assert_has(rows(&run)[0]["reason"].as_str().unwrap(), &format!("{call} failed with"));
        }
    }
    let run = folder.json(&format!("STANDIN_FAIL=cuMemAlloc_v2:2:1 {SAXPY} --backend cuda"), 1);
    assert_ended(
        &run,
        "gpu",
        "failed",
        "the buffer `y`: cuMemAlloc_v2 failed with CUDA_ERROR_OUT_OF_MEMORY",
    );
}

#[test]
fn a_launch_that_always_waits_ends_at_the_gate() {
    let (folder, line) = (standin::folder(), format!("{SAXPY} --backend cuda {QUICK}"));
    folder.json(&format!("STANDIN_BLOCKING=first {line}"), 0);
    assert_ended(
        &folder.json(&format!("STANDIN_BLOCKING=always {line}"), 1),
        "gpu",
        "timeout",
        "launch gate timed out",
    );
    let ungated = only(&folder, &format!("STANDIN_BLOCKING=always {line} --set cuda.gate=off"), 0);
    assert_has(&column(&ungated["warnings"], "code"), "no-gate");
    folder.refuses(&format!("{line} --set cuda.gaet=off"), &["did you mean `gate`"]);
}

#[test]
fn each_mode_has_its_own_time_and_label_and_the_flush_is_in_none() {
    let folder = standin::folder().with("STANDIN_COSTS", "25,15,10,50").with("STANDIN_PINNED", "1");
    for (options, time, mode) in [
        ("--backend cuda", 10.0, "warm, graph replay of"),
        ("--backend rocm", 10.0, "warm, graph replay of"),
        ("--backend cuda --set cuda.graphs=off", 15.0, "warm, stream of"),
        ("--backend cuda --launch single", 15.0, "warm, single"),
        ("--backend cuda --launch single --cache cold", 25.0, "cold, single"),
        ("--backend cuda --cache cold", 25.0, "cold, single"),
    ] {
        let row = only(&folder, &format!("{SAXPY} --time 5ms --warmup 2 {options}"), 0);
        assert_eq!(
            (microseconds(&row), &row["time"]["clock"]),
            (time, &json!("device")),
            "{options}"
        );
        assert_has(row["mode"].as_str().unwrap(), mode);
        assert!(
            (row["throughput"]["bytes_per_second"].as_f64().unwrap() * time / 768e6 - 1.0).abs()
                < 0.01
        );
    }
}

#[test]
fn throttling_is_marked_and_what_is_not_known_is_absent() {
    let (folder, line) = (standin::folder(), format!("{SAXPY} --backend cuda {QUICK}"));
    let stuck = only(&folder, &format!("STANDIN_CLOCK=1160 {line}"), 0);
    assert!(
        stuck["throttled"] == 8
            && stuck["time"]["iterations"] == 8
            && stuck["telemetry"]["sm_clock_mhz"] == 1160.0,
        "{stuck}"
    );
    assert_has(&column(&stuck["warnings"], "code"), "throttled");
    let usual = only(&folder, &format!("STANDIN_CLOCK=1900 {line}"), 0);
    assert!(
        usual["throttled"] == 0
            && usual["telemetry"]["power_watts"] == 300.0
            && usual["telemetry"].get("memory_clock_mhz").is_none()
    );
    assert_eq!(only(&folder, &line, 0)["telemetry"], json!({}));
}

#[test]
fn work_on_another_stream_is_counted() {
    let row = only(
        &standin::folder(),
        &format!("STANDIN_OTHER_STREAM=10000 {SAXPY} --backend rocm {QUICK}"),
        0,
    );
    assert!(microseconds(&row) >= 10_000.0);
    assert_has(&column(&row["warnings"], "code"), "other-stream");
}

#[test]
fn a_profile_has_every_call_and_the_vendors_timeline_has_the_log() {
    let folder = standin::folder()
        .with("STANDIN_COSTS", "9,9,9,9")
        .with("NVTX_INJECTION64_PATH", "on")
        .with("HSA_TOOLS_LIB", "on");
    for (backend, launch, free) in
        [("cuda", "cuLaunchKernel", "cuMemFree_v2"), ("rocm", "hipModuleLaunchKernel", "hipFree")]
    {
        let said = folder.kernmark(&format!(
            "STANDIN_LOG={backend} {SAXPY} --backend {backend} {QUICK} --layers all --trace t.json --json r.json"
        ));
        let parts = [
            launch,
            free,
            "131328",
            "host  ",
            "Stand-in 0 (0)",
            "256×1×1",
            "queue handle",
            "sequence",
        ];
        parts.iter().for_each(|part| assert_has(&said.out, part));
        let row = rows(&serde_json::from_str(&folder.read("r.json")).unwrap())[0].clone();
        assert_eq!(row["layers"][0]["mean_ns"].as_f64().map(|ns| (ns / 100.0).round()), Some(90.0));
        let spans = row["timeline"].as_array().unwrap();
        let dispatch = &spans.iter().find(|span| span["kind"] == "dispatch").unwrap()["attributes"];
        let call = spans
            .iter()
            .find(|span| span["attributes"]["sequence"] == dispatch["correlation"])
            .unwrap();
        assert_eq!((&call["name"], &dispatch["dimension"]), (&json!(launch), &json!(1)));
        assert_has(&column(&folder.json("trace summary t.json", 0)["groups"], "kind"), "transfer");
        assert_has(&folder.read(backend), "mark info: loaded `saxpy` on Stand-in 0");
    }
}

#[test]
fn the_kernels_of_peak_verify_on_the_stand_in_and_the_real_compilers_take_them() {
    let found = standin::folder().json("peak --backend cuda", 0);
    assert!(found["peaks"][0]["flops_per_second"]["f64"].as_f64() > Some(0.0), "{found}");
    let Some(folder) = real() else { return };
    let code = include_str!("../../../bench-harness/src/peak/kernels.cu");
    let caller = "template __global__ void arithmetic(unsigned, double, const unsigned *, unsigned *);\nK {}";
    add(&folder, "peak", "k", &format!("{code}\n{caller}"), "");
    assert_eq!(
        column(&folder.json("check own.toml --variant peak", 0)["checks"], "arch"),
        "sm_90 gfx942"
    );
}
