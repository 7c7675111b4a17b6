//! Ceilings, and results as shares of them. The figures themselves are held to likwid's in `benchmarks/peak`.

use serde_json::{Value, json};

use crate::support::*;

/// Replaces the cached ceilings' figures.
fn pretend(folder: &Folder, bytes_per_second: f64, flops_per_second: f64) {
    let store = folder.path("cache/peaks");
    let name = kernmark_host::entries(&store, "")[0].file_stem().unwrap().to_owned();
    let key = u128::from_str_radix(name.to_str().unwrap(), 16).unwrap();
    let entry = kernmark_host::Store::in_scratch(&store).entry(key, "json");
    let mut peaks: Value = serde_json::from_slice(&entry.read().unwrap()).unwrap();
    peaks[0]["bytes_per_second"] = json!(bytes_per_second);
    peaks[0]["flops_per_second"]["f32"] = json!(flops_per_second);
    peaks[0]["caches"] = json!([]);
    entry.write(peaks.to_string().as_bytes()).unwrap();
}

#[test]
fn a_result_is_held_to_the_cached_ceiling_that_bounds_it() {
    let folder = Folder::new();
    let run = || {
        row(
            &folder.json(&format!("run saxpy.toml --axis n=4096 --backend cpu-ref {QUICK}"), 0),
            "plain",
        )
        .clone()
    };
    assert_eq!(run()["ceiling"], Value::Null);
    let peak = &folder.json("peak --backend cpu-ref --threads 1", 0)["peaks"][0];
    for figure in [
        &peak["bytes_per_second"],
        &peak["flops_per_second"]["f32"],
        &peak["flops_per_second"]["f64"],
    ] {
        assert!(figure.as_f64().unwrap() > 0.0, "{peak}");
    }
    assert!(run()["ceiling"]["share"].is_number());

    for (bytes, flops, bound, rate) in
        [(1e15, 1e18, "memory", "bytes_per_second"), (1e18, 1e15, "arithmetic", "flops_per_second")]
    {
        pretend(&folder, bytes, flops);
        let row = run();
        assert_eq!(row["ceiling"]["bound"], bound);
        let share = row["throughput"][rate].as_f64().unwrap() / 1e15;
        assert!((row["ceiling"]["share"].as_f64().unwrap() / share - 1.0).abs() < 1e-9);
        assert!(!column(&row["warnings"], "code").contains("above-ceiling"));
    }
    pretend(&folder, 1.0, 1e15);
    assert_has(&column(&run()["warnings"], "message"), "more bytes than it moves");

    folder.link("encoder.onnx", example("model/encoder.onnx"));
    let model = folder
        .json(&format!("run encoder.onnx --backend cpu-ref --threads 1 --profile {QUICK}"), 0);
    let layers = rows(&model)[0]["layers"].as_array().unwrap();
    // 128 tokens by a square matrix of 48.
    let query = layers.iter().find(|layer| layer["name"] == "query").unwrap();
    assert_eq!(query["flops"], 2.0 * 128.0 * 48.0 * 48.0);
    assert!(query["bytes"].as_f64() >= Some(4.0 * (2.0 * 128.0 + 48.0) * 48.0), "{query}");
    assert!(query["ceiling"]["share"].is_number());
}

#[test]
#[cfg(feature = "wgpu")]
fn a_card_is_measured_by_verified_kernels_and_a_missing_one_is_named() {
    if vendored("VK_DRIVER_FILES").is_some() {
        let peak = &Folder::new().json("peak --backend wgpu", 0)["peaks"][0];
        assert!(
            peak["bytes_per_second"].as_f64() > Some(0.0)
                && peak["flops_per_second"]["f32"].as_f64() > Some(0.0)
        );
        assert_has(&column(&peak["warnings"], "code"), "software-device");
    }
    let said = Folder::new().kernmark("peak --device nowhere");
    assert_eq!(said.status, Some(1));
    assert_has(&said.err, "no device fits");
}

#[test]
fn the_threaded_kernels_verify() {
    let peak = &Folder::new().json("peak --backend cpu-ref --threads 2", 0)["peaks"][0];
    assert!(peak["threads"] == 2 && peak["bytes_per_second"].as_f64() > Some(0.0), "{peak}");
}
