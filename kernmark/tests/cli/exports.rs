//! A Python file beside the models that were exported from it.

use serde_json::Value;

use crate::support::*;

/// The layers of `f32.onnx` in `tests/models.py`, with its weights.
const NUMPY: &str = "
import kernmark
import numpy as np

random = np.random.default_rng(1)
w1, bias, w2 = (random.normal(0, 0.1, shape).astype('f4') for shape in [(64, 128), 128, (128, 64)])

@kernmark.inputs(rows=[3])
def inputs(rows):
    return np.random.uniform(-1, 1, (rows, 64)).astype('f4')

@kernmark.reference
def eager(features):
    return np.maximum(features @ w1 + bias, 0) @ w2
";

const TORCH: &str = "
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w1, self.bias, self.w2 = (torch.nn.Parameter(torch.from_numpy(own)) for own in (w1, bias, w2))

    def forward(self, x):
        return torch.relu(x @ self.w1 + self.bias) @ self.w2

@kernmark.inputs()
def inputs():
    return torch.randn(3, 64)

eager = kernmark.reference(Net().eval().requires_grad_(False))
";

fn folder() -> Option<Folder> {
    let python = vendored("KERNMARK_FRAMEWORKS")?;
    let folder = with_models("models.py")?.with("VIRTUAL_ENV", python.parent()?.parent()?);
    folder.write("net.py", NUMPY);
    Some(folder.with("OMP_NUM_THREADS", "1"))
}

fn run(folder: &Folder, line: &str, status: i32) -> Value {
    folder.json(&format!("run {line} {QUICK}"), status)
}

#[test]
fn a_module_its_export_and_torch_compile_stand_in_one_table() {
    let Some(folder) = folder() else { return };
    folder.write("module.py", NUMPY.split("@kernmark").next().unwrap().to_owned() + TORCH);
    let found = run(&folder, "module.py f32.onnx --profile", 0);
    assert_eq!(column(&found["results"], "variant"), "eager f32 f32 compiled");
    assert_eq!(column(&found["results"], "verification"), "reference passed passed passed");
    for export in &rows(&found)[1..3] {
        assert_has(&column(&export["layers"], "nodes"), "down");
        assert!(export["accuracy"]["relative_error"].as_f64().unwrap() < 1e-5);
    }
}

#[test]
fn an_export_with_other_weights_is_wrong_and_a_quantised_one_is_approximate() {
    let Some(folder) = folder() else { return };
    let found =
        run(&folder, "net.py f32.onnx f16.onnx int8.onnx other.onnx --backend python,ort", 1);
    assert_eq!(
        column(&found["results"], "verification"),
        "reference passed passed approximate failed"
    );
    assert!(row(&found, "f16")["accuracy"]["relative_error"].as_f64().unwrap() < 0.01);
    assert_ended(&found, "other", "wrong", "the reference's weights");
}

#[test]
fn a_branch_that_the_export_has_lost_shows_on_other_inputs() {
    let Some(folder) = folder() else { return };
    folder.edit(
        "net.py",
        "branch.py",
        "(features @",
        "((features if features.max() < 2 else 0 * features) @",
    );
    let found = run(&folder, "branch.py f32.onnx --backend python,ort", 0);
    assert_has(&warnings_of(&found, "f32"), "differs-outside-range");
}

#[test]
fn a_module_that_does_not_match_its_graph_is_refused() {
    let Some(folder) = folder() else { return };
    folder.refuses(
        "run net.py double.onnx",
        &["double.onnx", "do not match", "f32 [3, 64]", "f32 [250]"],
    );
    folder.refuses("run net.py mixed.onnx", &["inputs do not match", "`keep`"]);
    folder.edit("net.py", "two.py", "@ w2\n", "@ w2, features + 1\n");
    folder.refuses("run two.py f32.onnx", &["outputs do not match"]);
    folder.edit("net.py", "none.py", "@kernmark.reference", "@kernmark.variant");
    folder.refuses("run none.py f32.onnx", &["@kernmark.reference"]);
    folder.refuses("run net.py f32.onnx --no-verify", &["leave out --no-verify"]);
}
