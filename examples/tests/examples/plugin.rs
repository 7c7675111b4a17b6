use std::io::Write;
use std::process::Command;

use serde_json::Value;

/// The rows of a run on OpenCL, unless PoCL is not installed.
fn run(words: &[&str], status: i32) -> Option<Vec<Value>> {
    if std::env::var_os("KERNMARK_POCL").is_none() {
        assert!(std::env::var_os("CI").is_none(), "KERNMARK_POCL is not set");
        // Past the test harness's capture, so that it shows although the test passes.
        std::io::stderr().write_all(b"SKIP the plugin: KERNMARK_POCL is not set\n").unwrap();
        return None;
    }
    let own = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernmark-opencl"));
    command.args("run --backend opencl --count 4 --warmup 1 --json -".split(' ')).args(words);
    let done = command.env("KERNMARK_LOCK", own.path().join("lock")).output().unwrap();
    assert_eq!(done.status.code(), Some(status), "{}", String::from_utf8_lossy(&done.stderr));
    let document: Value = serde_json::from_slice(&done.stdout).unwrap();
    Some(
        document["results"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["status"] != "skipped")
            .cloned()
            .collect(),
    )
}

#[test]
fn the_examples_are_verified_timed_by_the_device_and_profiled() {
    let words = ["matmul/matmul.toml", "stencil/stencil.toml", "--axis", "n=70", "--profile"];
    let Some(rows) = run(&words, 0) else { return };
    assert_eq!(
        rows.iter().map(|row| &row["variant"]).collect::<Vec<_>>(),
        ["naive", "tiled", "plain"]
    );
    for row in rows {
        assert_eq!([&row["verification"], &row["time"]["clock"]], ["passed", "device"]);
        assert_eq!(row["layers"][0]["name"], row["variant"]);
    }
}

#[test]
fn each_mistake_fails_its_own_target_and_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("good.cl", "kernel void fill(ulong n, global float *y) { y[get_global_id(0)] = VALUE; }");
    write("bad.cl", "\nkernel void fill(ulong n, global float *y) { y[0] = nowhere; }");
    let mistakes = [
        ("fill", "bad.cl", "{ u64 = 8 }, 'y'", "bad.cl:2"),
        ("absent", "good.cl", "{ u64 = 8 }, 'y'", "CL_INVALID_KERNEL_NAME"),
        ("fill", "good.cl", "{ u64 = 8 }, { u64 = 8 }", "takes a buffer"),
        ("fill", "good.cl", "'y', 'y'", "takes a number"),
        ("fill", "good.cl", "{ u32 = 8 }, 'y'", "CL_INVALID_ARG_SIZE"),
        ("fill", "good.cl", "{ u64 = 8 }", "more arguments"),
        ("fill", "good.cl", "{ u64 = 8 }, 'y'", ""),
    ];
    let mut manifest = "[buffers]\ny = { type = 'f32', shape = [8], role = 'out' }\n".to_owned();
    for (number, (entry, file, args, _)) in mistakes.iter().enumerate() {
        manifest += &format!(
            "[[variants.v{number}]]\nentry = '{entry}'\nsource = {{ opencl = '{file}' }}\nargs = [{args}]\n"
        );
        manifest += "defines = { VALUE = 1.5 }\nlaunch = { groups = [1], size = [8] }\n";
    }
    write("fill.toml", &manifest);
    let Some(rows) = run(&[folder.path().join("fill.toml").to_str().unwrap()], 1) else { return };
    assert_eq!(rows.len(), mistakes.len());
    for (row, (.., reason)) in rows.iter().zip(mistakes) {
        assert_eq!(row["status"], if reason.is_empty() { "ok" } else { "failed" }, "{row}");
        assert!(row["reason"].as_str().unwrap_or_default().contains(reason), "{}", row["reason"]);
    }
}
