//! Decoders under `--generate`.

use serde_json::{Value, json};

use crate::support::*;

fn folder() -> Option<Folder> {
    with_models("decoders.py")
}

fn run(folder: &Folder, line: &str, status: i32) -> Value {
    folder.json(&format!("run {line} --count 3 --warmup 1"), status)
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// The right logits are NumPy's, which has no cache and no padding.
#[test]
fn every_usual_export_gives_the_logits_of_a_pass_over_the_whole_sequence() {
    let Some(folder) = folder() else { return };
    let alone = "--input prompt.npz --expected logits=logits.npy";
    let behind = "--input source.npz --expected logits=translated.npy";
    let pair = ["decoder_model.onnx", "decoder_with_past_model.onnx"];
    for (paths, inputs, files) in [
        ("model.onnx", alone, json!(["model.onnx"])),
        ("pair", alone, json!(["decoder_model_merged.onnx"])),
        ("pair/decoder_model.onnx", alone, json!(pair)),
        ("pair/decoder_with_past_model.onnx pair/decoder_model.onnx", alone, json!(pair)),
        ("text", behind, json!(["encoder_model.onnx", "decoder_model_merged.onnx"])),
        (
            "text/encoder_model.onnx text/decoder_model.onnx",
            behind,
            json!(["encoder_model.onnx", pair[0], pair[1]]),
        ),
    ] {
        let found = run(&folder, &format!("{paths} --generate 6 {inputs}"), 0);
        assert_eq!(column(&found["results"], "verification"), "passed passed", "{paths}");
        assert_eq!(rows(&found)[1]["generation"]["files"], files);
    }
}

#[test]
fn both_lengths_are_axes_and_each_row_has_its_time_by_the_token() {
    let Some(folder) = folder() else { return };
    let line = "model.onnx --prompt 2,9 --generate 1,5 --dim batch=3 --threads 1 --html r.html";
    let found = run(&folder, line, 0);
    assert_eq!(column(&found["results"], "verification"), ["reference passed"; 4].join(" "));
    for row in rows(&found) {
        let (times, steps) = (&row["generation"], &row["axes"]["generate"]);
        assert_eq!(json!(list(&times["steps_ns"]).len()), *steps);
        assert_eq!(times["first_token_ns"], times["steps_ns"][0]);
        if steps == 1 {
            assert_eq!([&times["token_ns"], &times["tokens_per_second"]], [&Value::Null; 2]);
        } else {
            let batch = number(&times["tokens_per_second"]) * number(&times["token_ns"]) / 1e9;
            assert!((batch - 3.0).abs() < 1e-9, "{batch}");
        }
    }
    assert_has(&folder.read("r.html"), "a token's time");
    let table = folder.kernmark(&format!("run speech --generate 4 {QUICK}")).out;
    for part in ["first token", "tokens/s", "encoder_model.onnx, then decoder_model_merged.onnx"] {
        assert_has(&table, part);
    }
}

#[test]
fn a_prompt_that_nobody_set_leaves_room_and_an_encoder_of_text_takes_it() {
    let Some(folder) = folder() else { return };
    let first = |line: &str| rows(&run(&folder, &format!("{line} --backend ort"), 0))[0].clone();
    assert_eq!(first("model.onnx --generate 30")["axes"]["prompt"], 10);
    assert_has(
        first("text --generate 2 --prompt 70")["inputs"]["input_ids"].as_str().unwrap(),
        "[1, 70]",
    );
    let spoken = first("speech --generate 2 --prompt 4");
    assert_has(spoken["inputs"]["decoder_input_ids"].as_str().unwrap(), "[1, 4]");
}

/// On its own tokens the coarse decoder would part from the first for good, and be far off.
#[test]
fn variants_are_fed_the_references_tokens_and_say_how_often_their_own_would_agree() {
    let Some(folder) = folder() else { return };
    let line =
        "pair/decoder_model.onnx pair/decoder_model_merged_coarse.onnx --generate 30 --dim batch=4";
    let found = run(&folder, line, 0);
    assert_eq!(
        column(&found["results"], "verification"),
        "reference passed approximate approximate"
    );
    let logits = &rows(&found)[3]["accuracy"]["outputs"][0];
    assert!((0.5..1.0).contains(&number(&logits["top1"])), "{logits}");
    assert!(number(&logits["relative_error"]) < 0.25, "{logits}");
    let said = folder.kernmark(&format!("run {line} --backend ort --p99-under 10s {QUICK}")).out;
    assert_has(&said, &format!("same top token in {:.0}% of", 100.0 * number(&logits["top1"])));

    let found = run(&folder, "model.onnx quantised.onnx --generate 8 --input prompts", 0);
    let each_shape = "reference passed unverified approximate";
    assert_eq!(column(&found["results"], "verification"), [each_shape; 2].join(" "));
    assert_ended(&found, "quantised", "skipped", "too slow at MatMulInteger");
}

#[test]
fn a_cache_that_is_kept_wrongly_shows_only_in_the_later_steps() {
    let Some(folder) = folder() else { return };
    let line = "model.onnx mixed_up.onnx --backend ort --rtol 1e-3 --prompt 5 --generate";
    assert_eq!(column(&run(&folder, &format!("{line} 1"), 0)["results"], "status"), "ok ok");
    assert_ended(&run(&folder, &format!("{line} 4"), 1), "mixed_up", "wrong", "`logits`");
}

#[test]
fn a_generation_is_profiled_and_served_as_any_model_is() {
    let Some(folder) = folder() else { return };
    let found =
        run(&folder, "text/decoder_model.onnx --generate 4 --prompt 3 --backend ort --profile", 0);
    let names = column(&rows(&found)[0]["layers"], "name");
    for file in ["encoder_model: ", "decoder_model: ", "decoder_with_past_model: "] {
        assert_has(&names, file);
    }
    let served = run(&folder, "pair --generate 4 --prompt 3 --concurrency 2", 0);
    assert_eq!(column(&served["results"], "verification"), "reference passed");
}

#[test]
fn the_cache_stays_on_a_device_that_has_its_own_memory() {
    let Some((folder, library)) = folder().zip(vendored("KERNMARK_ORT_WEBGPU")) else { return };
    let folder = folder.with("ORT_DYLIB_PATH", library);
    let inputs = "--input prompt.npz --expected logits=logits.npy";
    let line = format!("pair/decoder_model.onnx --generate 6 --device webgpu {inputs}");
    let row = rows(&run(&folder, &line, 0))[0].clone();
    assert_eq!([&row["verification"], &row["build"]["cache"]], ["passed", "on the device"]);
}

#[test]
fn what_cannot_generate_says_why_before_anything_runs() {
    let Some(folder) = folder() else { return };
    folder.link("encoder.onnx", example("model/encoder.onnx"));
    for name in ["decoder_model.onnx", "decoder_model_merged.onnx"] {
        folder.link(&format!("{name}.d/{name}"), folder.path(&format!("text/{name}")));
    }
    for (line, part) in [
        ("encoder.onnx --generate 4", "it is no decoder"),
        ("no_cache.onnx --generate 4", "no cache of earlier tokens"),
        ("model.onnx --prompt 30 --generate 11", "beyond its 40 positions"),
        ("model.onnx --generate 40", "beyond its 40 positions"),
        ("text --generate 40", "beyond its 40 positions"),
        ("text/decoder_model.onnx --generate 40", "beyond its 40 positions"),
        ("decoder_model.onnx.d --generate 4", "name the decoder with a past too"),
        ("decoder_model_merged.onnx.d --generate 4", "name the encoder's file too"),
        ("model.onnx --generate 4 --input on_the_right.npz", "row 1 of the prompt ends in padding"),
        ("odd.onnx --generate 4", "the input `mood`"),
        ("prompts --generate 4", "has none of"),
        ("saxpy.toml --generate 4", "is for ONNX decoders"),
        ("model.onnx --generate 0", "from 1 to"),
        ("model.onnx --prompt 4", "needs --generate"),
        ("model.onnx --generate 4 --diverge", "one step"),
        ("model.onnx --generate 4 --values new", "--values new"),
    ] {
        folder.refuses(&format!("run {line}"), &[part]);
    }
    run(&folder, "model.onnx --prompt 30 --generate 10", 0);
}
