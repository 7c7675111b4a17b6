"""Writes the small models that the tests of engines use into a folder."""

import os
import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node

FLOAT = TensorProto.FLOAT


def save(name, nodes, inputs, outputs, weights=()):
    values = [[helper.make_tensor_value_info(*each) for each in side] for side in (inputs, outputs)]
    tensors = [numpy_helper.from_array(array, key) for key, array in dict(weights).items()]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, name, *values, tensors)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), f"{name}.onnx")


def perceptron(name, seed=1, dtype=np.float32, output="y", middle="Relu", quantised=False):
    random = np.random.default_rng(seed)
    shapes = {"w1": (64, 128), "bias": (128,), "w2": (128, 64)}
    weights = {key: random.normal(0, 0.1, shape).astype(dtype) for key, shape in shapes.items()}
    nodes = [
        node("MatMul", ["rounded" if quantised else "x", "w1"], ["a"], "up"),
        node("Add", ["a", "bias"], ["b"], "shift"),
        node(middle, ["b"], ["c"], "odd"),
        node("MatMul", ["c", "w2"], [output], "down"),
    ]
    if quantised:
        weights |= {"scale": np.array(1 / 127, np.float32), "zero": np.array(0, np.int8)}
        nodes[:0] = [
            node("QuantizeLinear", ["x", "scale", "zero"], ["q"], "quantise"),
            node("DequantizeLinear", ["q", "scale", "zero"], ["rounded"], "restore"),
        ]
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    save(name, nodes, [("x", kind, ["batch", 64])], [(output, kind, ["batch", 64])], weights)
    return weights


def single(name, made):
    save(name, [made], [("x", FLOAT, [250])], [("y", FLOAT, [250])])


os.chdir(sys.argv[1])
w = perceptron("f32")
perceptron("f16", dtype=np.float16, output="renamed")
perceptron("int8", quantised=True)
perceptron("other", seed=2)
perceptron("partly", middle="Softsign")
x = np.linspace(-1, 1, 64, dtype=np.float32)[None]
np.save("x.npy", x)
np.save("y.npy", np.maximum(x @ w["w1"] + w["bias"], 0) @ w["w2"])

single("double", node("Add", ["x", "x"], ["y"], "double"))
single("unplaced", node("Softsign", ["x"], ["y"], "odd"))
# Too many inputs for one WebGPU kernel, so the node queues the same one several times.
joining = node("Concat", ["x"] * 400, ["a"], "join", axis=0)
negating = node("Neg", ["a"], ["y"], "negate")
save("joined", [joining, negating], [("x", FLOAT, [250])], [("y", FLOAT, [100000])])
hashing = node("MurmurHash3", ["x"], ["y"], "odd", domain="com.microsoft")
save("contrib", [hashing], [("x", FLOAT, [250])], [("y", TensorProto.UINT32, [250])])
save(
    "mixed",
    [node("Where", ["keep", "a", "b"], ["chosen"]), node("Less", ["a", "b"], ["less"])],
    [("keep", TensorProto.BOOL, ["n"])] + [(name, TensorProto.INT32, ["n"]) for name in "ab"],
    [("chosen", TensorProto.INT32, ["n"]), ("less", TensorProto.BOOL, ["n"])],
)
