//! Models as they are downloaded: what is chosen for them, their accuracy, and serving.

use serde_json::{Value, json};

use crate::support::*;

fn folder() -> Option<Folder> {
    with_models("deployment.py")
}

fn run(folder: &Folder, line: &str, status: i32) -> Value {
    folder.json(&format!("run {line} {QUICK}"), status)
}

fn on<'a>(run: &'a Value, variant: &str, backend: &str) -> &'a Value {
    rows(run).iter().find(|row| row["variant"] == variant && row["backend"] == backend).unwrap()
}

fn warned(row: &Value, code: &str) -> String {
    let mut all = row["warnings"].as_array().unwrap().iter();
    all.find(|warning| warning["code"] == code)
        .map_or(String::new(), |own| own["message"].to_string())
}

#[test]
fn open_dimensions_follow_the_graph_whatever_their_names() {
    let Some(folder) = folder() else { return };
    for (line, axes) in [
        ("channels.onnx", json!({"batch": 1, "features": 80, "frames": 128})),
        ("cache.onnx", json!({"b": 1, "own": 128, "past": 128, "total": 256})),
        ("cache.onnx --dim own=1,past=9", json!({"b": 1, "own": 1, "past": 9, "total": 10})),
        ("line.onnx", json!({"b": 1, "h": 15, "w": 224})),
        ("detector.onnx", json!({"input.0": 1, "input.1": 512, "state.1": 1})),
        ("positions.onnx", json!({"batch": 1, "tokens": 77})),
    ] {
        let found = run(&folder, line, 0);
        assert_eq!(rows(&found)[0]["axes"], axes, "{line}");
        assert_eq!(column(&found["results"], "verification"), "reference passed", "{line}");
    }
}

#[test]
fn a_setting_is_chosen_and_a_failed_guess_says_what_to_try() {
    let Some(folder) = folder() else { return };
    assert_eq!(
        rows(&run(&folder, "voice.onnx", 0))[0]["chosen"],
        json!({"scales": [0.667, 1.0, 0.8]})
    );
    assert_has(
        &folder.kernmark(&format!("run voice.onnx {QUICK}")).out,
        "chosen: scales=0.667,1,0.8",
    );
    assert_has(&column(&run(&folder, "fussy.onnx", 1)["results"], "reason"), "--dim n=1");
    run(&folder, "fussy.onnx --dim n=14", 0);
}

#[test]
fn random_outputs_and_shapes_that_follow_the_data_are_timed() {
    let Some(folder) = folder() else { return };
    for row in rows(&run(&folder, "noise.onnx", 0)) {
        assert_eq!([&row["status"], &row["verification"]], ["ok", "unverified"]);
        assert_has(&warned(row, "non-deterministic"), "RandomNormalLike");
    }
    assert_eq!(on(&run(&folder, "found.onnx", 0), "model", "ort")["verification"], "passed");
}

#[test]
fn the_engines_agree_on_a_recurrent_state_and_on_a_sigmoid_near_zero() {
    let Some(folder) = folder() else { return };
    let verification = |model| column(&run(&folder, model, 0)["results"], "verification");
    assert_eq!(verification("recurrent.onnx"), "reference passed");
    // Zeros are as near to that answer as an engine must be.
    assert_eq!(verification("unlikely.onnx"), "reference unverified");
}

#[test]
fn a_model_that_only_another_engine_can_run_fails_only_where_this_one_was_asked_for() {
    let Some(folder) = folder() else { return };
    let found = run(&folder, "spoken.onnx", 0);
    assert_eq!(column(&found["results"], "status"), "skipped ok");
    assert_eq!(warned(on(&found, "model", "ort"), "no-baseline"), "");
    let asked = run(&folder, "spoken.onnx --backend cpu-ref,ort", 1);
    assert_eq!(column(&asked["results"], "status"), "failed ok");
}

#[test]
fn a_file_that_differs_from_the_first_is_approximate_by_an_error_that_sees_its_scale() {
    let Some(folder) = folder() else { return };
    let found = run(&folder, "dense.onnx quantised.onnx shrunk.onnx", 0);
    for backend in ["cpu-ref", "ort"] {
        let error = |variant| {
            let row = on(&found, variant, backend);
            assert_eq!(row["verification"], "approximate");
            row["accuracy"]["relative_error"].as_f64().unwrap()
        };
        assert!(error("quantised") < 0.02 && (0.38..0.42).contains(&error("shrunk")));
    }
    let bounded =
        run(&folder, "dense.onnx quantised.onnx shrunk.onnx --atol 0.05 --backend ort", 1);
    assert_eq!(column(&bounded["results"], "verification"), "passed passed failed");
}

#[test]
fn samples_follow_the_batch_wherever_it_stands_and_a_rule_comes_before_a_name() {
    let Some(folder) = folder() else { return };
    let first = |line| rows(&run(&folder, line, 0))[0].clone();
    let rates = first("time_first.onnx --dim batch=5")["throughput"].clone();
    let [samples, inferences] =
        ["samples_per_second", "inferences_per_second"].map(|key| rates[key].as_f64().unwrap());
    assert!((samples / inferences - 5.0).abs() < 1e-9);
    assert!(first("one_image.onnx")["throughput"]["samples_per_second"].is_null());
    assert_has(
        first("prompt.onnx --dim own=32,past=4")["inputs"]["mask"].as_str().unwrap(),
        "[1, 36, 1]",
    );
}

#[test]
fn operations_are_those_of_the_graph_on_every_engine() {
    let Some(folder) = folder() else { return };
    for row in rows(&run(&folder, "turned.onnx --profile", 0)) {
        let counts = list(&row["layers"]).iter().filter_map(|layer| layer["flops"].as_f64());
        let expected = 2 * (2 * 256 * 32 * 8 + 18 * 18 * 16 * 9);
        assert_eq!(counts.sum::<f64>(), f64::from(expected), "{}", row["layers"]);
    }
}

#[test]
fn outputs_with_long_names_are_saved_apart() {
    let Some(folder) = folder() else { return };
    run(&folder, "long.onnx --backend ort --save-outputs out", 0);
    let only = |path: std::path::PathBuf| path.read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(only(only(folder.path("out"))).read_dir().unwrap().count(), 2);
}

#[test]
fn an_empty_output_proves_nothing() {
    let Some(folder) = folder() else { return };
    let found = run(&folder, "finds_nothing.onnx", 0);
    assert_eq!(on(&found, "model", "ort")["verification"], "unverified");
    assert_has(&warned(on(&found, "model", "ort"), "empty-output"), "`y`");
}

#[test]
fn a_branch_does_not_count_its_body_again() {
    let Some(folder) = folder() else { return };
    let found = run(&folder, "branch.onnx --profile", 0);
    let layers = on(&found, "model", "ort")["layers"].as_array().unwrap();
    let time = |operation| {
        let own = layers.iter().filter(|layer| layer["operation"] == operation);
        own.map(|layer| layer["mean_ns"].as_f64().unwrap()).sum::<f64>()
    };
    // An `If` that held its body could never be the shorter of the two.
    assert!(time("If") < time("MatMul"), "{layers:?}");
}

#[test]
fn divergence_names_the_first_node_an_overflow_and_denormal_weights() {
    let Some(folder) = folder() else { return };
    let found = run(&folder, "exact.onnx coarse.onnx --diverge --html r.html", 1);
    let coarse = &on(&found, "coarse", "ort")["divergence"];
    assert_eq!(coarse["first"], "make_c");
    assert_eq!(column(&coarse["tensors"], "node"), "make_a make_b make_c make_d make_y");
    assert_eq!(on(&found, "exact", "ort")["divergence"]["first"], Value::Null);
    assert_has(&folder.read("r.html"), "relative error");

    let found = run(&folder, "overflow.onnx --diverge", 1);
    let widened = on(&found, "model", "ort");
    assert_eq!(widened["divergence"]["first"], "make_square");
    assert_has(widened["divergence"]["cause"].as_str().unwrap(), "overflow of f16");
    assert_has(widened["reason"].as_str().unwrap(), "non-finite");

    assert_has(&warned(&rows(&run(&folder, "denormal.onnx", 0))[0], "denormal-weights"), "`w`");
}

#[test]
fn accuracy_is_over_every_set_of_a_shape_and_leaves_padding_out() {
    let Some(folder) = folder() else { return };
    let found = run(&folder, "plain.onnx padded.onnx flipped.onnx --input sets", 1);
    let output = |variant| on(&found, variant, "ort")["accuracy"]["outputs"][0].clone();
    assert_eq!(on(&found, "padded", "ort")["verification"], "passed");
    assert_eq!(json!([output("padded")["max_error"], output("padded")["top1"]]), json!([0.0, 1.0]));
    // One of the four rows that are not padding is negated, and it is in the second set.
    assert_has(on(&found, "flipped", "ort")["reason"].as_str().unwrap(), "b.npz");
    assert_eq!(
        json!([output("flipped")["max_error"], output("flipped")["top1"]]),
        json!([40.0, 0.75])
    );
    let cosine = output("flipped")["cosine"].as_f64().unwrap();
    assert!((cosine - (90.0 - 414.0) / (90.0 + 414.0)).abs() < 1e-6, "{cosine}");
}

#[test]
fn a_set_that_does_not_fit_names_the_array_and_what_the_model_wants() {
    let Some(folder) = folder() else { return };
    folder.write("junk.npz", "no archive");
    for (file, parts) in [
        ("missing.npz", ["no array `attention_mask`", "i64 [b, t]"]),
        ("extra.npz", ["`labels`", "f32 [b, t, 4]"]),
        ("misshapen.npz", ["`x`", "[b, t, 4]"]),
        ("junk.npz", ["junk.npz", "npz"]),
    ] {
        folder.refuses(&format!("run plain.onnx --input {file}"), &parts);
    }
}

#[test]
fn outputs_are_saved_and_the_reference_can_be_left_out() {
    let Some(folder) = folder() else { return };
    let found = run(
        &folder,
        "plain.onnx --backend ort --input sets/a.npz --no-verify --save-outputs out",
        0,
    );
    assert_eq!(column(&found["results"], "verification"), "unverified");
    let only = |path: std::path::PathBuf| path.read_dir().unwrap().next().unwrap().unwrap().path();
    let saved = only(only(only(folder.path("out"))));
    assert!(saved.ends_with("y.npy"), "{saved:?}");
    let row = [4.0, 3.0, 2.0, 1.0].map(f32::to_le_bytes).concat();
    assert!(std::fs::read(saved).unwrap().ends_with(&row.repeat(4)));
}

#[test]
fn settings_and_concurrency_are_axes_and_a_limit_picks_one() {
    let Some(folder) = folder() else { return };
    let serve = |options: &str| {
        folder.json(&format!("run exact.onnx --backend ort --warmup 1 {options}"), 0)
    };
    let found = serve(
        "--dim batch=1,4 --threads 1,2 --concurrency 1,2 --sweep ort.optimization=basic,all --count 120 \
         --p99-under 1h --exhaustive --html r.html",
    );
    assert_eq!(rows(&found).len(), 16);
    let rate = |row: &Value, what: &str| row["throughput"][what].as_f64().unwrap();
    for row in rows(&found) {
        let batch = rate(row, "samples_per_second") / rate(row, "inferences_per_second");
        assert!((batch - row["axes"]["batch"].as_f64().unwrap()).abs() < 1e-9);
    }
    let by_rate = |a: &&Value, b: &&Value| {
        rate(a, "samples_per_second").total_cmp(&rate(b, "samples_per_second"))
    };
    assert_eq!(found["sweep"]["under_limit"], rows(&found).iter().max_by(by_rate).unwrap()["id"]);
    assert_has(&folder.read("r.html"), "Throughput against p99");

    let built_in = run(&folder, "exact.onnx --backend cpu-ref --concurrency 1,3", 0);
    assert_eq!(column(&built_in["results"], "status"), "ok ok");

    let none = serve("--count 120 --p99-under 1ns");
    assert_eq!(none["sweep"]["under_limit"], Value::Null);
    assert_eq!(none["sweep"]["nearest_to_limit"], rows(&none)[0]["id"]);
    let few = serve("--count 20 --p99-under 1h");
    assert_eq!(few["sweep"]["under_limit"], Value::Null);
    assert_has(&warned(&rows(&few)[0], "few-samples"), "too few for a p99");
}

#[test]
fn a_key_that_the_library_ignores_is_named_with_the_nearest_known_one() {
    let Some(folder) = folder() else { return };
    let warning = |key: &str| {
        let found = run(&folder, &format!("exact.onnx --backend ort --set ort.session.{key}=1"), 0);
        warned(on(&found, "model", "ort"), "unknown-setting")
    };
    assert_has(&warning("set_denormals_as_zero"), "`session.set_denormal_as_zero`");
    assert_eq!(warning("set_denormal_as_zero"), "");
}

#[test]
fn slow_answers_are_kept_for_the_same_inputs_only() {
    let Some((folder, model)) = folder().zip(vendored("KERNMARK_RESNET")) else { return };
    folder.link("resnet.onnx", model);
    let is_recalled = |seed| {
        let options = "--backend ort --count 1 --warmup 0 --log-level info";
        let said = folder.kernmark(&format!("run resnet.onnx {options} --seed {seed}"));
        assert_has(&said.out, "passed");
        said.err.contains("the right answers are those of an earlier run")
    };
    assert_eq!([1, 1, 2].map(is_recalled), [false, true, false]);
}
