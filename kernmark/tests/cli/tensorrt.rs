//! TensorRT: the real TensorRT-RTX as far as it works with no card, and the stand-in.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::support::*;
use crate::{engines, standin};

const RTX: &str = "TRT-RTX-1.7";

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
fn stand_in() -> Option<Folder> {
    static ROOT: OnceLock<PathBuf> = OnceLock::new();
    let headers = headers("TRT-Enterprise-11.4")?;
    let flags =
        [headers.join(".."), headers.clone()].map(|folder| format!("-I{}", folder.display()));
    let root = ROOT.get_or_init(|| {
        standin::library("tensorrt.cpp", &flags, &["libnvinfer.so.11", "libnvonnxparser.so.11"])
    });
    Some(
        standin::install(engines::folder()?)
            .with("TENSORRT_ROOT", root)
            .with("TENSORRT_INCLUDE", headers),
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
