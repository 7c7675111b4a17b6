//! Where HIP differs from CUDA, on the stand-in.

use crate::calls::manifest;
use crate::standin;
use crate::support::*;

const SAXPY: &str = "run saxpy.toml --axis n=64 --variant gpu --backend rocm";

#[test]
fn the_events_leave_the_cache_warm() {
    // The stand-in's clock gives a cold launch 25 µs and a warm one 15.
    let line = format!("STANDIN_COSTS=25,15,10,50 {SAXPY} --launch single {QUICK}");
    let run = standin::folder().json(&line, 0);
    let median_ns = rows(&run)[0]["time"]["median_ns"].as_f64().unwrap();
    assert_eq!((median_ns / 1e3).round(), 15.0);
}

#[test]
fn an_abort_at_a_bad_access_is_explained() {
    let run = |printed: &str| {
        let folder = standin::folder().with("STANDIN_ABORT", printed);
        let wild = "__global__ void saxpy(unsigned n, float, const float *, float *y) { y[n + 9000000] = 1; }";
        folder.write("saxpy.cu", wild);
        folder.json(&format!("{SAXPY} {QUICK}"), 1)
    };
    for printed in [
        "Memory access fault by GPU node-1 on address 0x7f00. Reason: Page not present.",
        "Callback: Queue 0x7f00 aborting with error : HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION",
    ] {
        let run = run(printed);
        assert_ended(&run, "gpu", "crashed", "a kernel made a bad access on the card");
        assert_ended(&run, "gpu", "crashed", printed);
    }
    let other = run("Assertion failed");
    assert_ended(&other, "gpu", "crashed", "Assertion failed");
    assert!(!row(&other, "gpu")["reason"].to_string().contains("bad access"));
}

#[test]
fn a_launch_beyond_the_kernels_bound_is_told_from_a_fault() {
    let folder = standin::folder();
    let refused = folder.json(&format!("STANDIN_BOUND=32 {SAXPY} {QUICK}"), 1);
    assert_ended(
        &refused,
        "gpu",
        "failed",
        "256 items, and the kernel was compiled for at most 32",
    );
    let faulted = folder.json(&format!("STANDIN_FAIL=hipModuleLaunchKernel:719:1 {SAXPY}"), 1);
    assert_ended(&faulted, "gpu", "failed", "hipErrorLaunchFailure");
    assert!(!row(&faulted, "gpu")["reason"].to_string().contains("__launch_bounds__"));
}

#[test]
fn an_old_runtimes_slow_wait_is_not_work_on_another_stream() {
    let warnings = |runtime: &str| {
        let line = format!("STANDIN_DRIVER={runtime} STANDIN_RETIRING=120 {SAXPY} --count 40");
        let run = standin::folder().json(&format!("{line} --warmup 1"), 0);
        column(&rows(&run)[0]["warnings"], "code")
    };
    assert!(!warnings("60241134").contains("other-stream"));
    assert_has(&warnings("60443482"), "other-stream");
}

#[test]
fn compare_tells_that_the_compiler_is_of_another_release() {
    let folder = standin::folder();
    for (runtime, file) in [("60241133", "old.json"), ("60241134", "new.json")] {
        let line = format!("STANDIN_DRIVER={runtime} {SAXPY} {QUICK} --json {file}");
        assert_eq!(folder.kernmark(&line).status, Some(0));
    }
    let compared = folder.json("compare old.json new.json", 0).to_string();
    assert_has(&compared, "hiprtc of HIP 6.2.41133, comgr 2.8");
    assert_has(&compared, "hiprtc of HIP 6.2.41134, comgr 2.8");
}

/// A folder whose `m.toml` has these calls, each of which is to copy `x` to `y`.
fn launchers(calls: &[(&str, &str)]) -> Folder {
    let folder = standin::folder().with("STANDIN_COSTS", "20,20,20,0");
    let code = "__global__ void copy(const float *x, float *y) { y[threadIdx.x] = x[threadIdx.x]; }
                __global__ void idle() {}";
    folder.write("k.hip", code);
    let steps = calls.iter().map(|(_, call)| format!("source.hip = 'k.hip'\ncall = '{call}'"));
    let steps: Vec<_> = steps.collect();
    let variants = calls.iter().zip(&steps).map(|((name, _), step)| (*name, &**step));
    manifest(&folder, "n = [64]", &variants.collect::<Vec<_>>());
    folder
}

#[test]
fn a_profile_waits_for_late_records_and_shows_all_kernels_or_none() {
    let folder = launchers(&[("both", "copy<<<1, 64>>>(x, y); idle<<<1, 1>>>()")]);
    let profiled = |late_flushes: u32| {
        let line =
            format!("STANDIN_LATE={late_flushes} run m.toml --backend rocm --profile {QUICK}");
        let row = rows(&folder.json(&line, 0))[0].clone();
        let layers_ns = row["profile"]["layers_ns"].as_f64().unwrap();
        assert_eq!((layers_ns / 1e3).round(), 40.0, "{row}");
        column(&row["layers"], "name")
    };
    assert_eq!(profiled(3), "copy idle");
    // Some records come in time, and the rest during the next iteration.
    assert_eq!(profiled(200), "copy<<<1, 64>>>(x, y); idle<<<1, 1>>>()");
}

#[test]
fn a_later_call_does_not_hide_a_failed_launch() {
    let folder = launchers(&[
        ("handles", "idle<<<1, 2048>>>(); if (hipGetLastError()) copy<<<1, 64>>>(x, y)"),
        ("launches", "idle<<<1, 2048>>>(); copy<<<1, 64>>>(x, y)"),
        ("waits", "copy<<<1, 64>>>(x, y); idle<<<1, 2048>>>(); hipDeviceSynchronize()"),
    ]);
    let run = folder.json(&format!("run m.toml --backend rocm {QUICK}"), 1);
    assert_eq!(row(&run, "handles")["status"], "ok");
    for variant in ["launches", "waits"] {
        assert_ended(&run, variant, "failed", "it left the error hipErrorInvalidConfiguration");
    }
}
