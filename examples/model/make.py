"""Writes encoder.onnx: one transformer block with seeded random weights, as a text classifier.

It has what trips up benchmark tools: token ids that index a table, a mask, and open dimensions.
Needs the `onnx` package.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

WORDS, WIDTH, HIDDEN, CLASSES = 200, 48, 96, 4


class Graph:
    """Nodes and weights, each named after its output."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.random = np.random.default_rng(1)

    def constant(self, name: str, values: NDArray[Any]) -> str:
        self.weights.append(numpy_helper.from_array(values, name))
        return name

    def matrix(self, name: str, rows: int, columns: int) -> str:
        values = self.random.normal(0, rows**-0.5, (rows, columns))
        return self.constant(name, values.astype(np.float32))

    def node(self, operation: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operation, inputs, [name], name, **attributes))
        return name

    def linear(self, name: str, x: str, rows: int, columns: int) -> str:
        return self.node("MatMul", name, x, self.matrix(f"{name}_weight", rows, columns))


def build() -> onnx.ModelProto:
    g = Graph()
    x = g.node("Gather", "embed", g.matrix("words", WORDS, WIDTH), "input_ids")
    query, key, value = (g.linear(name, x, WIDTH, WIDTH) for name in ("query", "key", "value"))
    scores = g.node("MatMul", "scores", query, g.node("Transpose", "keys", key, perm=[0, 2, 1]))
    mask = g.node("Cast", "mask", "attention_mask", to=TensorProto.FLOAT)
    bias = g.node("Unsqueeze", "bias", g.node("Log", "log", mask), g.constant("at", np.array([1])))
    weights = g.node("Softmax", "weights", g.node("Add", "masked", scores, bias))
    x = g.node("Add", "attended", x, g.node("MatMul", "mix", weights, value))
    x = g.node("LayerNormalization", "norm", x, g.constant("gain", np.ones(WIDTH, np.float32)))
    hidden = g.node("Relu", "activate", g.linear("expand", x, WIDTH, HIDDEN))
    x = g.node("Add", "encoded", x, g.linear("contract", hidden, HIDDEN, WIDTH))
    g.linear("logits", g.node("ReduceMean", "pool", x, axes=[1], keepdims=0), WIDTH, CLASSES)

    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "sequence"])
        for name in ("input_ids", "attention_mask")
    ]
    output = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", CLASSES])
    graph = helper.make_graph(g.nodes, "encoder", inputs, [output], g.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


if __name__ == "__main__":
    model = build()
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, Path(__file__).with_name("encoder.onnx"))
