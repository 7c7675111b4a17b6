//! TensorRT: the real TensorRT-RTX as far as it works with no card, and the stand-in.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::support::*;
use crate::{engines, standin};

const RTX: &str = "TRT-RTX-1.7";
const ENTERPRISE: &str = "TRT-Enterprise-11.4";
const STAND_IN_NAMES: [&str; 2] = ["libnvinfer.so.11", "libnvonnxparser.so.11"];

fn headers(set: &str) -> Option<PathBuf> {
    Some(vendored("KERNMARK_TENSORRT_HEADERS")?.join(set))
}

fn real() -> Option<Folder> {
    Some(
        engines::folder()?
            .with("TENSORRT_ROOT", vendored("KERNMARK_TENSORRT_LIBS")?)
            .with("TENSORRT_INCLUDE", headers(RTX)?),
    )
}

/// The stand-in is built on the other set of headers, so the shim is compiled against both.
fn stand_in_root() -> Option<&'static PathBuf> {
    static ROOT: OnceLock<PathBuf> = OnceLock::new();
    let headers = headers(ENTERPRISE)?;
    let flags = [headers.join(".."), headers].map(|folder| format!("-I{}", folder.display()));
    Some(ROOT.get_or_init(|| standin::library("tensorrt.cpp", &flags, &STAND_IN_NAMES)))
}

fn stand_in() -> Option<Folder> {
    Some(
        standin::install(engines::folder()?)
            .with("TENSORRT_ROOT", stand_in_root()?)
            .with("TENSORRT_INCLUDE", headers(ENTERPRISE)?),
    )
}

#[test]
fn the_real_library_builds_minilm_and_its_fused_layers_name_their_sources() {
    let Some((folder, model)) = real().zip(vendored("KERNMARK_MINILM")) else { return };
    folder.link("model.onnx", model);
    let found =
        folder.json("check model.onnx --backend tensorrt --log-level verbose --log-file log", 0);
    let layers = found["checks"][0]["layers"].as_array().unwrap();
    let nodes = layers
        .iter()
        .flat_map(|layer| layer["nodes"].as_array().unwrap())
        .map(|name| name.as_str().unwrap());
    assert_eq!(nodes.filter(|name| name.contains("/MatMul")).collect::<BTreeSet<_>>().len(), 48);
    assert!((20..200).contains(&layers.len()), "{}", layers.len());
    ["verbose: TensorRT: ", "info: TensorRT: "]
        .iter()
        .for_each(|start| assert_has(&folder.read("log"), start));
}

#[test]
fn the_real_library_names_what_it_refuses() {
    let Some(folder) = real() else { return };
    let said = folder.kernmark("check contrib.onnx --backend tensorrt");
    assert_eq!(said.status, Some(1));
    assert_has(&said.out, "rejects the operator MurmurHash3 (node `odd`)");
    assert!(said.err.contains("error: TensorRT: ") && !said.err.contains("info: "), "{}", said.err);
    assert_has(
        &folder.kernmark("check f32.onnx --backend tensorrt --precision fp16").out,
        "takes its precision from the model",
    );
    let other = folder.with("TENSORRT_INCLUDE", headers("TRT-RTX-1.3").unwrap()).json("devices", 0);
    let reason = backend(&other, "tensorrt")["reason"].to_string();
    assert!(reason.contains("are of version 1.3") && reason.contains("is 1.7.1"), "{reason}");
}

#[test]
fn the_stand_in_conforms_and_its_phases_and_layers_are_reported() {
    let Some(folder) = stand_in() else { return };
    folder.json("conformance --backend tensorrt", 0);
    let line = format!(
        "STANDIN_COSTS=0,100,0,0 run double.onnx --backend cpu-ref,tensorrt --profile {QUICK}"
    );
    let run = folder.json(&format!("STANDIN_ENQUEUE=200 {line}"), 0);
    let row = &rows(&run)[1];
    assert_eq!(
        (&row["verification"], column(&row["phases"], "name")),
        (&"passed".into(), "enqueue copy in compute copy out".into())
    );
    assert_eq!(row["phases"][2]["mean_ns"].as_f64().map(|ns| (ns / 1e3).round()), Some(100.0));
    assert_eq!(column(&row["layers"], "nodes"), r#"[] ["double"]"#);
    // The layers sum to 80 of 102 µs, and neither figure is scaled to the other.
    assert_eq!(row["profile"]["layers_ns"].as_f64().map(f64::round), Some(80_000.0));
    ["enqueue-bound", "profile-gap"]
        .iter()
        .for_each(|code| assert_has(&column(&row["warnings"], "code"), code));
    assert_has(&column(&run["aligned"][0]["rows"], "name"), "double");
}

#[test]
fn an_engine_is_built_once_and_a_ready_one_must_be_of_this_version() {
    let Some(folder) = stand_in() else { return };
    let line = format!("run double.onnx --backend tensorrt --log-level info {QUICK}");
    let builds = |options: &str| {
        folder.kernmark(&format!("{line} {options}")).err.contains("building the stand-in's engine")
    };
    assert_eq!([builds(""), builds(""), builds("--precision f32")], [true, false, true]);
    folder.link("ready.engine", rows(&folder.json(&line, 0))[0]["build"]["plan"].as_str().unwrap());
    folder.json(&format!("{line} --engine ready.engine"), 0);
    folder.write("old.engine", "stand-in plan 8");
    let run = folder.json(&format!("{line} --engine old.engine"), 1);
    assert_ended(&run, "model", "failed", "old.engine, which must be from TensorRT 11.4.0");
    assert_ended(
        &folder.json(&format!("{line} --plugin saxpy.c"), 1),
        "model",
        "failed",
        "saxpy.c does not load",
    );
    let refused =
        folder.json(&format!("run unplaced.onnx --backend cpu-ref,ort,tensorrt {QUICK}"), 1);
    assert_eq!(column(&refused["results"], "status"), "ok ok failed");
}

#[test]
fn a_damaged_shim_or_engine_is_built_again() {
    let Some(folder) = stand_in() else { return };
    let line = format!("run double.onnx --backend tensorrt {QUICK}");
    let cached = || -> Vec<_> {
        let entries = std::fs::read_dir(folder.path("cache/tensorrt")).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    };
    folder.json(&line, 0);
    for file in cached() {
        let bytes = std::fs::read(&file).unwrap();
        std::fs::write(file, &bytes[..bytes.len() / 2]).unwrap();
    }
    assert_eq!(column(&folder.json(&line, 0)["results"], "status"), "ok");
    // The shim and the engine, each with its checksum.
    assert_eq!(cached().len(), 4);
}

#[test]
fn each_override_of_tf32_has_its_own_engine_and_the_row_says_what_ran() {
    let Some(folder) = stand_in() else { return };
    for (variable, precision) in
        [("NVIDIA_TF32_OVERRIDE=0", "f32"), ("", "tf32"), ("NVIDIA_TF32_OVERRIDE=1", "tf32")]
    {
        let run = folder.json(&format!("{variable} run double.onnx --backend tensorrt {QUICK}"), 0);
        assert_eq!(rows(&run)[0]["build"]["precision"], precision);
    }
}

#[test]
fn int8_is_built_only_from_a_model_with_scales() {
    let Some(folder) = real() else { return };
    let refused = folder.kernmark("check f32.onnx --backend tensorrt --precision i8");
    assert_eq!(refused.status, Some(1));
    assert_has(&refused.out, "needs scales");
    let built = folder.json("check int8.onnx --backend tensorrt --precision i8", 0);
    assert_has(&column(&built["checks"][0]["layers"], "nodes"), "quantise");
}

#[test]
fn the_builder_finds_its_resources_off_the_loaders_path() {
    const RESOURCE: &str = "libnvinfer_builder_resource_sm90.so.11.4.0";
    let Some((folder, root)) = stand_in().zip(stand_in_root()) else { return };
    for name in STAND_IN_NAMES {
        folder.link(&format!("un,packed/lib/{name}"), root.join("lib").join(name));
    }
    let line = format!(
        "TENSORRT_ROOT=un,packed STANDIN_RESOURCE={RESOURCE} check double.onnx --backend tensorrt"
    );
    assert_has(&folder.kernmark(&line).out, &format!("Unable to load library: {RESOURCE}"));

    // NVIDIA's have such a SONAME, so that loading one by its path does not make its name known.
    let mut compiler = std::process::Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-Wl,-soname,do_not_link_against_nvinfer_builder_resource"]);
    compiler.arg(folder.path("saxpy.c")).arg("-o").arg(folder.path("un,packed/lib").join(RESOURCE));
    assert!(compiler.status().unwrap().success());
    assert_eq!(column(&folder.json(&line, 0)["checks"], "status"), "ok");
}

#[test]
fn with_no_library_each_that_would_do_is_named() {
    let folder = Folder::new();
    let reason = |variables: &str| {
        backend(&folder.json(&format!("{variables} devices"), 0), "tensorrt")["reason"].to_string()
    };
    let absent = reason("TENSORRT_ROOT= LD_LIBRARY_PATH= CONDA_PREFIX=");
    if !absent.contains("no library") {
        return skip("TensorRT is in the system's own folders, where it cannot be hidden");
    }
    for name in ["libnvinfer.so.10", "libnvinfer.so.11", "libtensorrt_rtx.so.1"] {
        assert_has(&absent, name);
    }
    folder.write("broken/libnvinfer.so.10", "text");
    let broken = reason("TENSORRT_ROOT=broken LD_LIBRARY_PATH= CONDA_PREFIX=");
    assert_has(&broken, "no library that works: broken/libnvinfer.so.10 does not load");
}
