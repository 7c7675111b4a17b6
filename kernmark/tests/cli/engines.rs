//! One model on ONNX Runtime and the reference.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::*;

const ONCE: &str = "--count 1 --warmup 0";

/// A folder with the small models of `tests/models.py`, whose commands find ONNX Runtime.
pub fn folder() -> Option<Folder> {
    with_models("models.py")
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Checks that every engine has every product and convolution, and that next to no time is left over.
fn assert_aligned(run: &Value, is_heavy: fn(&str) -> bool, heavy: usize) {
    let aligned = &run["aligned"][0];
    assert_eq!(list(&aligned["targets"]).len(), rows(run).len());
    for (column, row) in rows(run).iter().enumerate() {
        assert!(
            row["verification"] == "reference" || number(&row["accuracy"]["cosine"]) > 0.99999,
            "{}",
            row["reason"]
        );
        let own = list(&aligned["rows"]).iter().filter(|line| line["mean_ns"][column].is_number());
        let nodes = own.clone().flat_map(|line| list(&line["nodes"])).filter_map(Value::as_str);
        assert_eq!(
            nodes.filter(|name| is_heavy(name)).collect::<BTreeSet<_>>().len(),
            heavy,
            "{}",
            row["id"]
        );
        let is_layout = |line: &Value| {
            ["Reorder", "Reshape", "Transpose"]
                .iter()
                .any(|part| line["operation"].to_string().contains(part))
        };
        // The positions' embeddings follow from the inputs' shapes alone, so they have no source node.
        let is_fixed = |line: &Value| {
            let names = ["Shape", "Gather", "Slice", "position_embeddings/Gather"];
            names.iter().any(|name| line["name"] == format!("/embeddings/{name}"))
        };
        let held: f64 = own
            .filter(|line| line["nodes"][0].is_string() || is_layout(line) || is_fixed(line))
            .map(|line| number(&line["mean_ns"][column]))
            .sum();
        assert!(held > 0.99 * number(&row["profile"]["layers_ns"]), "{}", row["id"]);
    }
    let in_one_row = list(&aligned["rows"]).iter().map(|line| {
        list(&line["nodes"]).iter().filter(|name| is_heavy(name.as_str().unwrap())).count()
    });
    assert_eq!(in_one_row.max(), Some(1));
}

fn assert_real_model_aligns(
    variable: &str,
    options: &str,
    is_heavy: fn(&str) -> bool,
    heavy: usize,
) {
    let [Some(model), Some(cpu), Some(webgpu), Some(_)] =
        [variable, "KERNMARK_ORT", "KERNMARK_ORT_WEBGPU", "VK_DRIVER_FILES"].map(vendored)
    else {
        return;
    };
    for (library, targets) in [(cpu, 2), (webgpu, 3)] {
        let folder = Folder::new().with("ORT_DYLIB_PATH", library);
        folder.link("model.onnx", &model);
        let run =
            folder.json(&format!("run model.onnx --profile --timeout 5min {options} {ONCE}"), 0);
        assert_eq!(rows(&run).len(), targets);
        assert_aligned(&run, is_heavy, heavy);
        assert!(targets == 2 || rows(&run)[2]["device"] == "WebGpu provider [software]");
    }
}

#[test]
fn minilm_verifies_and_aligns_on_every_engine() {
    assert_real_model_aligns(
        "KERNMARK_MINILM",
        "--dim sequence_length=16",
        |name| name.contains("/MatMul"),
        48,
    );
}

#[test]
fn each_product_of_a_quantised_model_stands_beside_its_original() {
    let Some((model, library)) = vendored("KERNMARK_MINILM").zip(vendored("KERNMARK_ORT")) else {
        return;
    };
    let folder = Folder::new().with("ORT_DYLIB_PATH", library);
    folder.link("f32.onnx", &model);
    folder.link("int8.onnx", model.with_file_name("model_quantized.onnx"));
    let options = "--backend ort --profile --no-verify --dim sequence_length=16";
    let run = folder.json(&format!("run f32.onnx int8.onnx {options} {ONCE}"), 0);
    let products = |line: &&Value| {
        let names = list(&line["nodes"]).iter().filter_map(Value::as_str);
        names.filter(|name| name.ends_with("/MatMul") || name.ends_with("/MatMul_1")).count()
    };
    let lines: Vec<_> =
        list(&run["aligned"][0]["rows"]).iter().filter(|line| products(line) > 0).collect();
    assert_eq!(lines.iter().map(products).collect::<Vec<_>>(), [1; 48]);
    assert!(lines.iter().all(|line| list(&line["mean_ns"]).iter().all(Value::is_number)));

    // What is charged adds up both to the table by operation and to the engine's own layers.
    let aligned = &run["aligned"][0];
    let sum_ns = |all: &Value, key: &str, name: &str, time: &str| -> f64 {
        let own = list(all).iter().filter(|line| line[key] == name);
        own.filter_map(|line| line.pointer(time)?.as_f64()).sum()
    };
    for (key, name, whole_ns) in [
        ("operation", "MatMul", sum_ns(&aligned["operations"], "name", "MatMul", "/mean_ns/1")),
        (
            "name",
            "DynamicQuantizeLinear",
            sum_ns(&rows(&run)[1]["layers"], "operation", "DynamicQuantizeLinear", "/mean_ns"),
        ),
    ] {
        assert!(
            (sum_ns(&aligned["charged"], key, name, "/mean_ns/1") / whole_ns - 1.0).abs() < 1e-9,
            "{name}"
        );
    }
}

#[test]
fn resnet_verifies_and_aligns_on_every_engine() {
    assert_real_model_aligns(
        "KERNMARK_RESNET",
        "",
        |name| name.ends_with("/Conv") || name.ends_with("/Gemm"),
        54,
    );
}

#[test]
fn the_backends_of_models_conform() {
    let Some(folder) = folder() else { return };
    assert_eq!(list(&folder.json("conformance --backend cpu-ref,ort", 0)["findings"]).len(), 15);
}

#[test]
fn models_are_variants_with_speed_and_accuracy_side_by_side() {
    let Some(folder) = folder() else { return };
    let run = folder.json(
        &format!("run f32.onnx f16.onnx int8.onnx other.onnx --backend ort --dim batch=4 {QUICK}"),
        1,
    );
    assert_eq!(column(&run["results"], "status"), "ok ok ok wrong");
    assert_eq!(
        column(&run["comparisons"], "baseline"),
        "f32[batch=4]/f32@ort f32[batch=4]/f32@ort"
    );
    let errors = ["f32", "f16", "int8", "other"]
        .map(|name| number(&row(&run, name)["accuracy"]["max_error"]));
    assert!(errors.is_sorted() && errors[0] < 1e-4, "{errors:?}");
    let first = row(&run, "f32");
    assert!(
        (number(&first["throughput"]["samples_per_second"]) * number(&first["time"]["median_ns"])
            - 4e9)
            .abs()
            < 1.0
    );
    assert!(first["peak_memory_bytes"].as_u64() > Some(1 << 20) && first["compile_ns"].is_number());
    assert_ended(
        &folder.json(&format!("run f32.onnx int8.onnx --backend ort --rtol 1e-4 {ONCE}"), 1),
        "int8",
        "wrong",
        "elements of",
    );
    let apart = folder.json(&format!("run f32.onnx mixed.onnx {ONCE}"), 0);
    assert_has(&apart["results"].to_string(), "not-a-variant");
}

#[test]
fn a_layers_work_follows_from_its_shapes_on_each_engine() {
    let Some(folder) = folder() else { return };
    let run = folder.json(&format!("run f32.onnx --dim batch=4 --profile {ONCE}"), 0);
    for row in rows(&run) {
        let flops: f64 =
            list(&row["layers"]).iter().filter_map(|layer| layer["flops"].as_f64()).sum();
        assert_eq!(flops, f64::from(2 * 4 * 64 * (128 + 128)), "{}", row["id"]);
    }
    assert_has(
        &folder.kernmark(&format!("run f32.onnx --profile {ONCE}")).out,
        "MatMul, fused: 3 nodes",
    );
}

#[test]
fn an_operator_that_the_reference_lacks_costs_only_its_column() {
    let Some(folder) = folder() else { return };
    let run = folder.json(&format!("run contrib.onnx {ONCE}"), 0);
    assert_eq!(
        (column(&run["results"], "status"), &rows(&run)[1]["verification"]),
        ("skipped ok".into(), &"reference".into())
    );
    folder.json(&format!("run contrib.onnx --backend cpu-ref,ort {ONCE}"), 1);
    folder.json(&format!("run contrib.onnx --backend ort {ONCE}"), 0);
}

#[test]
fn outputs_can_be_held_to_the_users_files() {
    let Some(folder) = folder() else { return };
    let line = format!("run f32.onnx {ONCE} --expected y=y.npy");
    folder.refuses(&line, &["while `x` is random"]);
    assert_eq!(
        column(&folder.json(&format!("{line} --input x=x.npy"), 0)["results"], "verification"),
        "passed passed"
    );
    assert_eq!(
        column(&folder.json(&format!("{line} --input x=y.npy"), 1)["results"], "status"),
        "wrong wrong"
    );
    folder.refuses("run f32.onnx --expected z=y.npy", &["no model output `z`"]);
}

#[test]
fn what_is_missing_is_named_and_has_no_time() {
    let Some(folder) = folder() else { return };
    let said = folder.kernmark("run f32.onnx --backend ort --device cuda");
    assert_eq!((said.status, &*said.out), (Some(1), ""));
    assert_has(&said.err, "onnxruntime-gpu");
    assert_has(
        &folder.kernmark("ORT_DYLIB_PATH=saxpy.c run f32.onnx --backend ort").err,
        "saxpy.c",
    );
    assert_ended(
        &folder.json("run f32.onnx --backend ort --set ort.optimization=most", 1),
        "model",
        "failed",
        "not `most`",
    );
    let environment = vendored("KERNMARK_PYTHON")
        .unwrap()
        .components()
        .take_while(|part| part.as_os_str() != "bin")
        .collect::<std::path::PathBuf>();
    let found = folder.with("VIRTUAL_ENV", environment).json("ORT_DYLIB_PATH= devices", 0);
    assert_eq!(column(&backend(&found, "ort")["devices"], "name"), "CPU provider");
}

#[test]
fn no_time_of_the_cpu_passes_for_a_providers() {
    let (Some(folder), Some(library), Some(_)) =
        (folder(), vendored("KERNMARK_ORT_WEBGPU"), vendored("VK_DRIVER_FILES"))
    else {
        return;
    };
    let folder = folder.with("ORT_DYLIB_PATH", library);
    let run = |nodes: &str, status| {
        folder.json(&format!("run {nodes} --backend ort --device webgpu --profile {ONCE}"), status)
    };
    assert_ended(&run("unplaced.onnx", 1), "model", "failed", "left the work to the CPU");
    let partly = run("partly.onnx", 0);
    assert_has(
        &rows(&partly)[0]["warnings"].to_string(),
        "fell back to the CPU, such as odd (Softsign)",
    );
    assert_has(&column(&rows(&partly)[0]["layers"], "operation"), "Softsign on the CPU");
}

#[test]
fn a_node_that_repeats_a_kernel_is_one_layer_in_each_iteration() {
    let (Some(folder), Some(library), Some(_)) =
        (folder(), vendored("KERNMARK_ORT_WEBGPU"), vendored("VK_DRIVER_FILES"))
    else {
        return;
    };
    let line = format!("run joined.onnx --backend ort --device webgpu --trace t.json {ONCE}");
    let run = folder.with("ORT_DYLIB_PATH", library).json(&line, 0);
    // The timeline is one whole iteration.
    assert_eq!(column(&rows(&run)[0]["timeline"], "name"), "join negate");
}

#[test]
fn the_oldest_version_runs_verifies_and_profiles() {
    let Some((folder, library)) = folder().zip(vendored("KERNMARK_ORT_OLDEST")) else { return };
    let line = format!("run f32.onnx --set ort.optimization=all --profile {ONCE}");
    let run = folder.with("ORT_DYLIB_PATH", library).json(&line, 0);
    let row = &rows(&run)[1];
    assert_eq!(row["build"]["engine"], "ONNX Runtime 1.22.0");
    assert_eq!(row["verification"], "passed");
    assert_has(&column(&row["layers"], "nodes"), "down");
}
