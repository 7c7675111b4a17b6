//! Models whose values are no plain tensors, ONNX's test data, and inputs of several shapes.

use serde_json::{Value, json};

use crate::support::*;

fn folder() -> Option<Folder> {
    with_models("ordinary.py")
}

fn run(folder: &Folder, line: &str, status: i32) -> Value {
    folder.json(&format!("run {line} --count 2 --warmup 1"), status)
}

/// Each row's verification, or its status where it has not run.
fn checks(folder: &Folder, line: &str, status: i32) -> String {
    let check = |row: &Value| {
        row[if row["status"] == "ok" { "verification" } else { "status" }]
            .as_str()
            .unwrap()
            .to_owned()
    };
    Vec::from_iter(rows(&run(folder, line, status)).iter().map(check)).join(" ")
}

#[test]
fn a_folder_of_test_data_gives_the_inputs_and_the_right_answers_of_every_set() {
    let Some(folder) = folder() else { return };
    assert_eq!(checks(&folder, "dense.onnx --input zoo", 0), "passed passed passed passed");
    assert_eq!(checks(&folder, "dense.onnx --input stale/test_data_set_3", 0), "passed passed");
    let stale = run(&folder, "dense.onnx --input stale --backend ort", 1);
    assert_eq!(column(&stale["results"], "status"), "wrong ok");
    assert_has(&column(&stale["results"], "reason"), "test_data_set_10");

    folder.write("junk/input_0.pb", "no tensor");
    folder.refuses("run dense.onnx --input junk", &["input_0.pb", "ONNX's format"]);
    folder.refuses("run dense.onnx --input surplus", &["input_1.pb", "1 input"]);
}

#[test]
fn floats_and_integers_of_few_bits_are_passed_as_their_values() {
    let Some(folder) = folder() else { return };
    assert_eq!(checks(&folder, "nibbles.onnx --input nibbles", 0), "skipped passed");
}

#[test]
fn maps_sequences_and_strings_are_computed_and_verified() {
    let Some(folder) = folder() else { return };
    assert_eq!(checks(&folder, "classifier.onnx", 0), "skipped reference");
    let given = "--input x=x.npy --expected chances=chances.npy --expected label=label.npy";
    assert_eq!(checks(&folder, &format!("classifier.onnx {given}"), 0), "skipped passed");
    // Its labels are the same.
    let sharper = run(&folder, &format!("sharper.onnx --backend ort {given}"), 1);
    assert_ended(&sharper, "model", "wrong", "`chances`");
    let split = "split.onnx --input x=x.npy --expected parts=parts.npy";
    assert_eq!(checks(&folder, split, 0), "skipped passed");
    assert_eq!(checks(&folder, "joins.onnx --input ragged --concurrency 2", 0), "skipped passed");
    folder.refuses("run joins.onnx", &["`parts` is a sequence", "test_data_set"]);
}

#[test]
fn strings_come_from_the_graph_or_from_files() {
    let Some(folder) = folder() else { return };
    // It fails on a colour that it does not know.
    assert_eq!(checks(&folder, "colours.onnx --dim n=9", 0), "skipped reference");
    let given = "colours.onnx --input colour=colour.npy --expected y=rows.npy";
    assert_eq!(checks(&folder, given, 0), "skipped passed");
    assert_eq!(checks(&folder, "colours.onnx --input words --backend ort", 0), "reference");
    folder.refuses("run colours.onnx --input colour=rows.npy", &["takes strings"]);
    folder.refuses("run dense.onnx --input x=colour.npy", &["of strings"]);
}

#[test]
fn an_ort_file_runs_on_onnx_runtime_beside_its_source() {
    let Some(folder) = folder() else { return };
    let both = checks(&folder, "dense.onnx converted.ort --dim n=7 --profile", 0);
    assert_eq!(both, "reference passed skipped passed");
    assert_eq!(checks(&folder, "converted.ort --input zoo --dim n=5", 0), "skipped passed");
    assert_eq!(checks(&folder, "converted.ort --backend cpu-ref,ort", 1), "failed reference");
    let whole = std::fs::read(folder.path("converted.ort")).unwrap();
    folder.write("short.ort", &whole[..40]);
    folder.refuses("run short.ort", &["cut short"]);
}

#[test]
fn each_shape_is_a_case() {
    let Some(folder) = folder() else { return };
    let cases = |line: &str| run(&folder, &format!("{line} --backend ort"), 0)["results"].clone();
    let ids = |line: &str| column(&cases(line), "id").replace("/model@ort", "");
    assert_eq!(ids("dense.onnx --input zoo"), "dense[n=2] dense[n=5]");
    assert_eq!(ids("dense.onnx --input many --dim n=3,17"), "dense[n=3] dense[n=17]");
    assert_eq!(ids("dense.onnx --shapes x:1x4 --shapes x:9x4"), "dense[n=1] dense[n=9]");
    assert_eq!(
        ids("shapeless.onnx --shapes x:3,x:2x5"),
        "shapeless[shapes=3] shapeless[shapes=2x5]"
    );
    folder.refuses("run dense.onnx --input many --dim n=30", &["none of the given shapes"]);

    let some = cases("dense.onnx --input many");
    let ends = [0, 15].map(|index| some[index]["axes"]["n"].clone());
    assert_eq!((list(&some).len(), ends), (16, [json!(1), json!(20)]));
    assert_has(&column(&some[0]["warnings"], "code"), "untimed-shapes");
}
