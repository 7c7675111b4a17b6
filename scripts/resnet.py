"""Writes timm's resnet50.a1_in1k as ONNX, with no PyTorch: resnet.py HUB_CACHE OUTPUT."""

import sys
from typing import Any

import huggingface_hub
import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

nodes: list[onnx.NodeProto] = []


def node(operation: str, name: str, inputs: list[str], **attributes: Any) -> str:
    output = f"/{name}/{operation}_output_0"
    nodes.append(
        helper.make_node(operation, inputs, [output], f"/{name}/{operation}", **attributes)
    )
    return output


def convolve(x: str, conv: str, norm: str, size: int, stride: int = 1) -> str:
    geometry = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
    x = node("Conv", conv, [x, f"{conv}.weight"], **geometry)
    parts = ["weight", "bias", "running_mean", "running_var"]
    return node("BatchNormalization", norm, [x] + [f"{norm}.{part}" for part in parts])


def bottleneck(x: str, name: str, stride: int, is_first: bool) -> str:
    y = node("Relu", f"{name}.act1", [convolve(x, f"{name}.conv1", f"{name}.bn1", 1)])
    y = node("Relu", f"{name}.act2", [convolve(y, f"{name}.conv2", f"{name}.bn2", 3, stride)])
    y = convolve(y, f"{name}.conv3", f"{name}.bn3", 1)
    if is_first:
        x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", 1, stride)
    return node("Relu", f"{name}.act3", [node("Add", name, [y, x])])


def main(cache: str, output: str) -> None:
    x = node("Relu", "act1", [convolve("pixels", "conv1", "bn1", 7, 2)])
    x = node("MaxPool", "maxpool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for layer, blocks in enumerate([3, 4, 6, 3], 1):
        for block in range(blocks):
            stride = 2 if block == 0 and layer > 1 else 1
            x = bottleneck(x, f"layer{layer}.{block}", stride, block == 0)
    x = node("Flatten", "flatten", [node("GlobalAveragePool", "pool", [x])])
    node("Gemm", "fc", [x, "fc.weight", "fc.bias"], transB=1)
    nodes[-1].output[0] = "logits"

    repository = "timm/resnet50.a1_in1k"
    file = huggingface_hub.hf_hub_download(repository, "model.safetensors", cache_dir=cache)
    used = {name for each in nodes for name in each.input}
    weights = [numpy_helper.from_array(v, k) for k, v in load_file(file).items() if k in used]
    pixels = helper.make_tensor_value_info("pixels", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])
    logits = helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch", 1000])
    graph = helper.make_graph(nodes, "resnet50", [pixels], [logits], weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), output)


if __name__ == "__main__":
    main(*sys.argv[1:])
