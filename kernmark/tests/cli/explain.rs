//! `--explain`, and the line of a crash.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::gpu::real;
use crate::standin;
use crate::support::*;

/// With what `Folder::kernels` puts before it, this begins on line 9.
const TWO_LOOPS: &str = "K(plain) {
  for (uint32_t i = 0; i < n; i++) y[i] = x[i];
  for (uint32_t i = 1; i < n; i++) for (int k = 0; k < 200; k++) y[i] = y[i] * 0.5f + y[i - 1] / 3; // <i>
}";

fn sentences(list: &Value) -> String {
    list.as_array().unwrap().iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_slow_loop_gets_the_samples_and_the_compilers_remark() {
    let folder = Folder::new();
    folder.kernels("k", X_TO_Y, TWO_LOOPS, &["plain"]);
    let run = folder.json(&format!("run k.toml --explain --html r.html {QUICK}"), 0);
    let found = &rows(&run)[0]["explanation"];
    assert_eq!(found["lines"][0]["line"], 11, "{found}");
    assert!(found["lines"][0]["share"].as_f64().unwrap() > 0.8, "{found}");
    assert!(found["lines"][0]["file"].as_str().unwrap().ends_with("k.c"));
    assert_has(&column(&found["remarks"], "text"), "vectoriz");
    assert_has(&sentences(&found["notes"]), "[work]");
    assert_eq!(rows(&run)[0]["time"]["iterations"], 8, "the pass adds nothing to the timed ones");
    assert_has(&folder.read("r.html"), "/ 3; // &lt;i&gt;");

    folder.edit("k.toml", "bare.toml", "entry =", "flags = ['-g0']\nentry =");
    let run = folder.json(&format!("run bare.toml --explain {QUICK}"), 0);
    assert_eq!(rows(&run)[0]["explanation"]["lines"], json!([]));
    assert_has(&sentences(&rows(&run)[0]["explanation"]["notes"]), "take -g0");
}

/// A signal that comes during a system call is delivered at the next instruction, on any processor.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_sample_goes_to_the_instruction_that_took_the_time_and_not_to_the_next() {
    let folder = Folder::new();
    let code = r#"K(plain) { EACH { long number = 39;
        __asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
        __asm__ volatile("inc %0" : "+a"(number)); y[i] = x[i]; } }"#;
    folder.kernels("k", X_TO_Y, code, &["plain"]);
    let run = folder.json(&format!("run k.toml --explain {QUICK}"), 0);
    let found = &rows(&run)[0]["explanation"];
    assert_eq!(found["lines"][0]["line"], 10, "{found}");
}

#[test]
fn a_call_is_sampled_while_its_stack_is_switched() {
    let folder = Folder::new();
    folder.kernels("k", X_TO_Y, "K(plain) { EACH y[i] = x[i]; }", &["plain"]);
    let step = "[[variants.plain]]\nsource = { c = 'k.c' }\ncall = 'plain(n, x, y)'";
    folder.write("k.toml", format!("[axes]\nn = [1]\n[buffers]\n{X_TO_Y}\n{step}"));
    // On new values each batch is one iteration, so that much of the time goes to switching.
    let run = folder.json(&format!("run k.toml --explain --values new {QUICK}"), 0);
    let notes = sentences(&rows(&run)[0]["explanation"]["notes"]);
    assert!(!notes.contains("could not be looked into"), "{notes}");
}

#[test]
fn a_crash_names_its_signal_its_line_and_the_nearest_buffer() {
    let folder = Folder::new();
    let code = "K(plain) { EACH y[i] = x[i]; }
                K(runs_on) { for (size_t i = 0;; i++) ((volatile float *)y)[i] = 0; }
                K(in_a_library) { memset(y, 1, (size_t)n << 30); y[0] = 0; }
                K(null) { volatile float *volatile nowhere = 0; *nowhere = 1; }";
    folder.kernels("k", X_TO_Y, code, &["plain", "runs_on", "in_a_library", "null"]);
    let run = folder.json(&format!("run k.toml {QUICK}"), 1);
    for (variant, part) in [
        ("runs_on", "SIGSEGV"),
        ("runs_on", "k.c:10, on an address nearest to `y`"),
        ("in_a_library", "k.c:11"),
        ("null", "k.c:12, through a null pointer"),
    ] {
        assert_ended(&run, variant, "crashed", part);
    }
}

/// Stand-ins for the profilers, which keep their arguments, run the program and write `$ROWS`.
const NCU: &str = r#"#!/bin/sh
echo "$@" >>arguments
while [ "$1" != --log-file ]; do shift; done
file=$2 && shift 2 && "$@"
printf '"ID","Kernel Name","Metric Name","Metric Unit","Metric Value"\n%s\n' "$(cat rows)" >"$file""#;
/// As on gfx942, there is no `MemUnitBusy`, and `GRBM_GUI_ACTIVE` is summed over eight dies.
const ROCPROF: &str = r#"#!/bin/sh
rows=Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value
while shift && [ "$1" != --output-format ]; do
  value=$(sed -n "s/^$1=//p" counters | grep .) || exit 1
  rows="$rows 1,saxpy,$1,$value 2,__amd_rocclr_fillBufferAligned,$1,$value"
done
while [ "$1" != -d ]; do shift; done
folder=$2 && shift 3 && "$@"
printf '%s\n' $rows >"$folder/pass_counter_collection.csv""#;

#[test]
fn a_cards_counters_become_findings_and_their_absence_one_line() {
    let folder = standin::folder();
    let explained = |backend: &str| {
        let path = format!("{}:{}", folder.path("bin").display(), "/usr/bin:/bin");
        let line = format!(
            "run saxpy.toml --axis n=64 --backend {backend} --explain --json out.json {QUICK}"
        );
        assert!(folder.command(&line).env("PATH", path).output().unwrap().status.success());
        let run: Value = serde_json::from_str(&folder.read("out.json")).unwrap();
        let own = rows(&run).iter().find(|row| row["backend"] == backend && row["status"] == "ok");
        ["findings", "notes"].map(|key| sentences(&own.unwrap()["explanation"][key]))
    };
    assert_has(&explained("cuda")[1], "install Nsight Compute");

    for (name, script) in [("bin/ncu", NCU), ("bin/rocprofv3", ROCPROF)] {
        folder.write(name, script);
        std::fs::set_permissions(folder.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let memory = "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed";
    folder.write("rows", format!("0,kernmark_checks,{memory},%,70\n1,saxpy,{memory},%,88.2"));
    assert_has(
        &explained("cuda")[0],
        "`saxpy` is bound by memory: the busiest part of the memory system is at 88%",
    );
    assert!(!folder.read("out.json").contains("kernmark_checks"));
    assert_has(&folder.read("arguments"), "--clock-control none");

    folder.write("rows", format!("1,saxpy,{memory},%,0"));
    let [findings, notes] = explained("cuda");
    assert!(
        !findings.contains("bound by memory") && notes.contains("all zero"),
        "{findings}{notes}"
    );
    folder.write("rows", "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission");
    assert_has(&explained("cuda")[1], "NVreg_RestrictProfilingToAdminUsers=0");

    folder.write("counters", "VALUBusy=91\n");
    let [findings, _] = explained("rocm");
    assert_has(&findings, "`saxpy` is bound by arithmetic");
    assert!(!folder.read("out.json").contains("rocclr"), "{findings}");
    folder.write("counters", "VALUBusy=12\nTA_BUSY_max=850\nGRBM_GUI_ACTIVE=8000\n");
    assert_has(
        &explained("rocm")[0],
        "`saxpy` is bound by memory: the busiest part of the memory system is at 85%",
    );
}

#[test]
fn trace_summary_reads_counter_files() {
    let folder = Folder::new();
    let rows = "1,scale,MemUnitBusy,80\n2,scale,MemUnitBusy,90\n3,idle,MemUnitBusy,0\n\
                4,__amd_rocclr_copyBuffer,MemUnitBusy,77\n5,kernmark_checks,MemUnitBusy,77\n";
    folder.write("c.csv", format!("Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n{rows}"));
    let said = folder.kernmark("trace summary c.csv --html c.html");
    for shown in [&said.out, &folder.read("c.html")] {
        assert_has(shown, "the memory system is at 85% of its peak");
        assert_has(shown, "every counter of 1 of its kernels is zero");
        assert!(!shown.contains("77% of its peak"), "{shown}");
    }
}

/// Prints the warps that NVIDIA's calculator fits, given the major version, threads, registers and shared bytes.
const CALCULATOR: &str = r#"
#include <cstdio>
#include <cstdlib>
#include "cuda_occupancy.h"
int main(int, char **words) {
  cudaOccDeviceProp card; cudaOccFuncAttributes kernel; cudaOccDeviceState state; cudaOccResult found;
  card.computeMajor = atoi(words[1]); card.warpSize = 32; card.numSms = 100;
  card.maxThreadsPerBlock = 1024; card.maxThreadsPerMultiprocessor = 2048;
  card.regsPerBlock = card.regsPerMultiprocessor = 65536;
  card.sharedMemPerBlock = 48 << 10; card.reservedSharedMemPerBlock = 1024;
  card.sharedMemPerMultiprocessor = (card.computeMajor == 8 ? 164 : 228) << 10;
  card.sharedMemPerBlockOptin = card.sharedMemPerMultiprocessor - 1024;
  kernel.maxThreadsPerBlock = 1024; kernel.numBlockBarriers = 1;
  kernel.numRegs = atoi(words[3]); kernel.sharedSizeBytes = atoi(words[4]);
  int threads = atoi(words[2]);
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&found, &card, &kernel, &state, threads, 0)) return 1;
  printf("%d", found.activeBlocksPerMultiprocessor * ((threads + 31) / 32));
}"#;

/// Kernels that are short of registers or of shared memory, at sizes of block that divide unevenly.
fn hungry_kernels(folder: &Folder) {
    let variants =
        [(8, 1, 96), (60, 1, 256), (120, 1, 128), (40, 1, 640), (8, 5000, 64), (8, 12000, 256)];
    for (index, (values, shared, threads)) in variants.into_iter().enumerate() {
        let code = format!(
            "__launch_bounds__({threads}) K {{ __shared__ float s[{shared}]; float v[{values}];\n\
             _Pragma(\"unroll\") for (int k = 0; k < {values}; k++) v[k] = x[I + k * n];\n\
             for (unsigned r = 0; r < n; r++) {{ s[(I + r) % {shared}] = a; __syncthreads();\n\
             _Pragma(\"unroll\") for (int k = 0; k < {values}; k++) v[k] = v[k] * s[r % {shared}] + v[(k + 1) % {values}]; }}\n\
             _Pragma(\"unroll\") for (int k = 0; k < {values}; k++) y[I + k * n] = v[k]; }}"
        );
        let launch = format!("launch = {{ groups = [1], size = [{threads}] }}");
        crate::gpu::add(folder, &format!("hungry{index}"), "k", &code, &launch);
    }
}

#[test]
fn occupancy_is_that_of_nvidias_own_calculator() {
    let Some((folder, nvcc)) = real().zip(vendored("KERNMARK_NVCC")) else { return };
    folder.write("calculator.cpp", CALCULATOR);
    let mut compiler = folder.command_of("c++", "calculator.cpp -o calculator -I");
    assert!(compiler.arg(nvcc.with_file_name("../include")).status().unwrap().success());
    hungry_kernels(&folder);
    let mut line = String::from("check own.toml");
    for name in ["matmul", "reduction", "softmax", "stencil", "attention"] {
        folder.link(name, example(name));
        line += &format!(" {name}/{name}.toml");
    }
    let found = folder.json(&format!("{line} --backend cuda --arch sm_80,sm_90"), 0);
    let mut limits = String::new();
    for check in found["checks"].as_array().unwrap() {
        for kernel in check["kernels"].as_array().unwrap() {
            let (occupancy, major) = (&kernel["occupancy"], &check["arch"].as_str().unwrap()[3..4]);
            let needs =
                [&occupancy["block_threads"], &kernel["registers"], &kernel["shared_bytes"]];
            let words = format!("{major} {}", needs.map(Value::to_string).join(" "));
            let theirs =
                folder.command_of(folder.path("calculator"), &words).output().unwrap().stdout;
            assert_eq!(occupancy["warps"].to_string().as_bytes(), theirs, "{check}");
            limits += &occupancy["limited_by"].to_string();
        }
    }
    ["registers", "shared memory", "[]"].iter().for_each(|limit| assert_has(&limits, limit));
}

#[test]
fn with_no_card_a_kernel_is_explained_by_its_compiler() {
    let Some(folder) = real() else { return };
    let run = folder
        .json(&format!("run saxpy.toml --axis n=64 --explain --backend cpu-ref,cuda {QUICK}"), 1);
    let own = rows(&run).iter().find(|row| row["backend"] == "cuda").unwrap();
    assert_has(&sentences(&own["explanation"]["findings"]), "allows an occupancy of 100%");
    assert_has(&folder.kernmark("check saxpy.toml --backend rocm --arch gfx942").out, "100%");
}
