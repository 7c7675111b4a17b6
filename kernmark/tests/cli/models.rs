use serde_json::json;

use crate::support::*;

fn with_encoder() -> Folder {
    let folder = Folder::new();
    folder.link("encoder.onnx", example("model/encoder.onnx"));
    folder
}

#[test]
fn a_model_runs_with_no_other_argument_and_says_what_was_chosen() {
    let folder = with_encoder();
    let found = folder.json("run encoder.onnx --profile", 0);
    let row = &rows(&found)[0];
    assert_eq!(
        (&row["axes"], &row["pinned"]),
        (&json!({"batch": 1, "sequence": 128}), &json!(["batch", "sequence"]))
    );
    let inputs = json!({"input_ids": "i64[1, 128] uniform(0, 200)", "attention_mask": "i64[1, 128] constant(1)"});
    assert_eq!(row["inputs"], inputs);
    assert_has(&column(&row["layers"], "nodes"), "[\"embed\"]");
    assert_has(
        &folder.kernmark(&format!("run encoder.onnx {QUICK}")).out,
        "pinned: batch=1 sequence=128",
    );
}

#[test]
fn dimensions_come_from_dim_shapes_input_files_and_manifests() {
    let folder = with_encoder();
    let ids =
        |line: &str| column(&folder.json(&format!("run {line} {QUICK}"), 0)["results"], "axes");
    folder.write("ids.npy", npy("<i4", "1, 3", &[5, 0, 199].map(i32::to_le_bytes).concat()));
    folder.write("m.toml", "model = 'encoder.onnx'\n[axes]\nsequence = [4, 6]");
    assert_eq!(ids("encoder.onnx --dim batch=2 --threads 1"), r#"{"batch":2,"sequence":128}"#);
    assert_eq!(ids("encoder.onnx --shapes input_ids:3x9"), r#"{"batch":3,"sequence":9}"#);
    assert_eq!(ids("encoder.onnx --input input_ids=ids.npy"), r#"{"batch":1,"sequence":3}"#);
    assert_eq!(ids("m.toml"), r#"{"batch":1,"sequence":4} {"batch":1,"sequence":6}"#);

    folder.write("far.npy", npy("<i8", "1, 1", &200_i64.to_le_bytes()));
    for (options, part) in [
        ("--dim bacth=2", "did you mean `batch`?"),
        ("--dim batch=0", "at least 1"),
        ("--dim batch=99999999999", "of memory"),
        ("--shapes input_ids:3", "takes the shape [batch, sequence]"),
        ("--shapes input_ids:1x2,attention_mask:1x3", "both 2 and 3"),
        ("--shapes input_id:1x2", "did you mean `input_ids`?"),
        ("--shapes input_ids:1x2 --dim batch=4", "leave one out"),
        ("--input input_ids=far.npy", "a table of 200 rows"),
        ("--input input_ids=saxpy.c", "not a .npy file"),
    ] {
        folder.refuses(&format!("run encoder.onnx {options}"), &[part]);
    }
}

/// A protobuf field that holds bytes, or a message of these fields.
fn field(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let (body, mut bytes) = (parts.concat(), vec![tag << 3 | 2]);
    prost::encode_length_delimiter(body.len(), &mut bytes).unwrap();
    [bytes, body].concat()
}

/// `y = OPERATOR(x, w)` on four floats, with `w` listed as an input but kept in another file.
fn model_with_weights_in(location: &str, operator: &str) -> Vec<u8> {
    let text = |tag, text: &str| field(tag, &[text.as_bytes()]);
    let four_floats = field(2, &[&field(1, &[&[8, 1], &field(2, &[&field(1, &[&[8, 4]])])])]);
    let value = |tag, name| field(tag, &[&text(1, name), &four_floats]);
    let node = field(
        1,
        &[&text(1, "x"), &text(1, "w"), &text(2, "y"), &text(3, "first"), &text(4, operator)],
    );
    let elsewhere = field(13, &[&text(1, "location"), &text(2, location)]);
    let weights = field(5, &[&[8, 4, 16, 1], &text(8, "w"), &elsewhere, &[14 << 3, 1]]);
    let graph = field(7, &[&node, &weights, &value(11, "x"), &value(11, "w"), &value(12, "y")]);
    [&[8, 8][..], &graph, &field(8, &[&[16, 13]])].concat()
}

#[test]
fn weights_in_a_second_file_are_found_through_the_links_of_a_hub_cache() {
    let folder = Folder::new();
    folder.write("blobs/1a", model_with_weights_in("model.onnx_data", "Add"));
    folder.write("blobs/2b", [1.0, 2.0, 3.0, 4.0].map(f32::to_le_bytes).concat());
    folder.link("snapshot/model.onnx", "../blobs/1a");
    folder.refuses("run snapshot/model.onnx", &["snapshot/model.onnx_data", "beside it"]);
    folder.link("snapshot/model.onnx_data", "../blobs/2b");
    let found = folder.json(&format!("run snapshot/model.onnx {QUICK}"), 0);
    assert_eq!(rows(&found)[0]["inputs"], json!({"x": "f32[4] uniform(-1, 1)"}));
    folder.write("snapshot/out.onnx", model_with_weights_in("../blobs/2b", "Add"));
    folder.refuses("run snapshot/out.onnx", &["outside its folder"]);
}

#[test]
fn a_missing_operator_is_named_and_costs_only_that_model() {
    let folder = with_encoder();
    folder.write("odd.onnx", model_with_weights_in("w", "Frobnicate"));
    folder.write("w", [0; 16]);
    folder.refuses("run odd.onnx --json w", &["would replace"]);
    let found = folder.json(&format!("run odd.onnx encoder.onnx {QUICK}"), 1);
    assert_ended(&found, "model", "failed", "lacks the operator Frobnicate (node `first`)");
    assert_eq!(rows(&found)[1]["status"], "ok");
}

#[test]
fn a_file_that_is_no_model_is_refused_as_what_it_is() {
    let folder = Folder::new();
    let whole = std::fs::read(example("model/encoder.onnx")).unwrap();
    for (contents, part) in [
        (&whole[..whole.len() / 2], "cut short"),
        (b"", "not an ONNX model"),
        (b"<html>Not found</html>", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ] {
        folder.write("bad.onnx", contents);
        folder.refuses("run bad.onnx", &["bad.onnx", part]);
    }
}

fn assert_profiles(path: std::path::PathBuf, inputs: usize) {
    let folder = Folder::new();
    folder.link("model.onnx", path);
    let found = folder.json("run model.onnx --profile --count 1 --warmup 0", 0);
    let row = &rows(&found)[0];
    assert_eq!(row["inputs"].as_object().unwrap().len(), inputs);
    let layers = row["layers"].as_array().unwrap();
    let named = layers.iter().filter(|layer| layer["nodes"][0].is_string()).count();
    assert!(layers.len() > 20 && 10 * named > 9 * layers.len(), "{named} of {}", layers.len());
}

#[test]
fn minilm_is_profiled() {
    vendored("KERNMARK_MINILM").into_iter().for_each(|path| assert_profiles(path, 3));
}

#[test]
fn the_light_models_have_one_true_input_and_are_profiled() {
    let Some(folder) = vendored("KERNMARK_LIGHT_MODELS") else { return };
    for name in ["resnet50", "squeezenet", "vgg19"] {
        assert_profiles(folder.join(format!("light_{name}.onnx")), 1);
    }
}
