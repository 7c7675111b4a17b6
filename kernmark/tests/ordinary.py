"""Writes models whose values are no plain tensors, and test data in ONNX's layout, into a folder."""

import os
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper, parser

HEADER = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 2]> g '
WEIGHTS = np.random.default_rng(1).normal(0, 1, (4, 3)).astype("f4")


def save(name: str, text: str, weights: NDArray[np.float32] = WEIGHTS) -> None:
    model = parser.parse_model(HEADER + text)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    onnx.save(model, f"{name}.onnx")


def data_set(folder: str, inputs: list[TensorProto], outputs: list[TensorProto]) -> None:
    os.makedirs(folder)
    for side, tensors in (("input", inputs), ("output", outputs)):
        for number, tensor in enumerate(tensors):
            Path(folder, f"{side}_{number}.pb").write_bytes(tensor.SerializeToString())


os.chdir(sys.argv[1])
dense = "(float[n,4] x) => (float[n,3] y) { a = MatMul(x, w) y = Tanh(a) }"
save("dense", dense)
settings = onnxruntime.SessionOptions()
settings.optimized_model_filepath, settings.log_severity_level = "converted.ort", 3
onnxruntime.InferenceSession("dense.onnx", settings, ["CPUExecutionProvider"])

for name, wrong_set in (("zoo", None), ("stale", 10)):
    for number, rows in ((0, 2), (2, 2), (10, 2), (3, 5)):
        x = np.random.default_rng(number).normal(0, 0.3, (rows, 4)).astype("f4")
        y = np.tanh(x @ WEIGHTS) * (1.1 if number == wrong_set else 1)
        # Older files list their floats, and have no names.
        listed = helper.make_tensor("", TensorProto.FLOAT, x.shape, x.ravel().tolist())
        data_set(f"{name}/test_data_set_{number}", [listed], [numpy_helper.from_array(y, "y")])
data_set("surplus/test_data_set_0", [listed, listed], [])
os.mkdir("many")
for rows in range(1, 21):
    np.save(f"many/{rows}", np.random.default_rng(rows).normal(0, 0.3, (rows, 4)))

classifier = """(float[n,4] x) => (string[n] label, seq(map(string, float)) chances) {
    a = MatMul(x, w) p = Softmax(a) top = ArgMax<axis = 1, keepdims = 0>(p)
    label = ai.onnx.ml.LabelEncoder<keys_int64s = [0, 1, 2], values_strings = ["b", "ccc", "a"]>(top)
    chances = ai.onnx.ml.ZipMap<classlabels_strings = ["b", "ccc", "a"]>(p) }"""
save("classifier", classifier)
save("sharper", classifier, 1.2 * WEIGHTS)
x = np.random.default_rng(2).normal(0, 1, (5, 4)).astype("f4")
chances = np.exp(x @ WEIGHTS) / np.exp(x @ WEIGHTS).sum(1, keepdims=True)
np.save("x", x)
np.save("chances", chances[:, [2, 0, 1]])
np.save("label", np.array(["b", "ccc", "a"])[chances.argmax(1)])

save("split", "(float[5,4] x) => (seq(float[1,4]) parts) { parts = SplitToSequence(x) }")
np.save("parts", x[:, None])

save(
    "colours",
    """(string[n] colour) => (float[n,3] y) {
    hot = ai.onnx.ml.OneHotEncoder<cats_strings = ["red", "grün", "", "yellow"], zeros = 0>(colour)
    y = MatMul(hot, w) }""",
)
np.save("colour", ["grün", "", "yellow"])
np.save("rows", WEIGHTS[1:])
os.mkdir("words")
np.savez("words/a", colour=["red", "red"])
np.savez("words/b", colour=np.array([b"yellow", b"red"]))

save("nibbles", "(int4[3] x) => (float8e4m3fnuz[3] y) { a = Cast<to = 1>(x) y = Cast<to = 18>(a) }")
values = [-8, 7, 3]
data_set(
    "nibbles/test_data_set_0",
    [helper.make_tensor("x", TensorProto.INT4, [3], values)],
    [helper.make_tensor("y", TensorProto.FLOAT8E4M3FNUZ, [3], values)],
)
save("shapeless", "(float[] x) => (float[] y) { y = Tanh(x) }")

save("joins", "(seq(float[n]) parts) => (float[m] y) { y = ConcatFromSequence<axis = 0>(parts) }")
data_set("ragged", [], [numpy_helper.from_array(np.arange(5, dtype="f4"))])
parts = numpy_helper.from_list([np.array([0, 1], "f4"), np.array([2, 3, 4], "f4")])
Path("ragged/input_0.pb").write_bytes(parts.SerializeToString())
