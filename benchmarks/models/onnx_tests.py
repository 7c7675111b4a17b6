#!/usr/bin/env python3
"""Runs the `onnx` package's own test folders through --input, beside ONNX Runtime by itself.

Run it after `eval "$(scripts/vendor-env)"` and a release build, with $KERNMARK_PYTHON. It prints the
counts of docs/benchmarks.md, and each folder on which the two disagree.
"""

import argparse
import json
import os
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from run import ROOT

# Those of ONNX's own test runner.
RTOL, ATOL = 1e-3, 1e-7

# ONNX Runtime's own run of these folders allows this for Fourier transforms, whose terms cancel.
ROUNDING_ATOL = 1e-3


def load(path: Path, value: onnx.ValueInfoProto) -> Any:
    kind = value.type.WhichOneof("value")
    if kind == "sequence_type":
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if kind == "optional_type":
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.TensorProto.FromString(path.read_bytes()))


def is_foreign(value: Any) -> bool:
    """Whether it is an array of a type that NumPy itself lacks, such as bf16."""
    return isinstance(value, np.ndarray) and value.dtype.type.__module__ == "ml_dtypes"


def widened(model: onnx.ModelProto, feeds: dict[str, Any]) -> None:
    """ONNX Runtime's Python takes and gives no such arrays, so they become constants, and casts."""
    graph = model.graph
    for value in [own for own in graph.input if is_foreign(feeds.get(own.name))]:
        graph.initializer.append(numpy_helper.from_array(feeds.pop(value.name), value.name))
    for value in graph.output:
        of = value.type.tensor_type
        if of.elem_type >= onnx.TensorProto.BFLOAT16:
            cast = onnx.helper.make_node("Cast", [value.name], [f"{value.name} as f32"], to=1)
            graph.node.append(cast)
            value.name, of.elem_type = cast.output[0], onnx.TensorProto.FLOAT


def is_right(got: Any, want: Any, atol: float) -> bool:
    if isinstance(want, list):
        pairs = zip(got, want, strict=False)
        return len(got) == len(want) and all(is_right(*pair, atol) for pair in pairs)
    if want is None or got is None or np.shape(got) != want.shape:
        return want is None and got is None
    if want.dtype.kind in "OUbiu" and not is_foreign(want):
        return bool(np.array_equal(got, want))
    # The runner allows for bf16's last two bits.
    rtol = 2**-6 if want.dtype.name == "bfloat16" else RTOL
    return np.allclose(got.astype("f8"), want.astype("f8"), rtol, atol, equal_nan=True)


def by_itself(folder: Path) -> str:
    """What ONNX Runtime makes of a folder: passes, within 1e-3, wrong or refuses."""
    for data in sorted(folder.glob("test_data_set_*")):
        model = onnx.load(folder / "model.onnx")
        weights = {own.name for own in model.graph.initializer}
        inputs = [own for own in model.graph.input if own.name not in weights]
        feeds = {own.name: load(data / f"input_{n}.pb", own) for n, own in enumerate(inputs)}
        wanted = [load(data / f"output_{n}.pb", own) for n, own in enumerate(model.graph.output)]
        widened(model, feeds)
        try:
            got = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
        except Exception:  # noqa: BLE001, since the library's errors share no other class
            return "refuses"
        if not is_right(got, wanted, ATOL):
            return "within 1e-3" if is_right(got, wanted, ROUNDING_ATOL) else "wrong"
    return "passes"


def through_kernmark(folder: Path) -> tuple[str, str]:
    """The outcome, and the reason."""
    command = [str(ROOT / "target/release/kernmark"), "run", str(folder / "model.onnx")]
    command += [f"--input={folder}", "--backend=ort", "--verify-only", "--threads=1", "--json=-"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if not done.stdout:
        return "refused", done.stderr.strip()
    for row in json.loads(done.stdout)["results"]:
        if row["verification"] != "passed":
            warnings = " ".join(own["code"] for own in row["warnings"])
            return row["verification" if row["status"] == "ok" else "status"], row[
                "reason"
            ] or warnings
    return "passed", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="*", help="a pattern for the folders' names")
    pattern = parser.parse_args().only
    os.environ["ORT_DYLIB_PATH"] = os.environ["KERNMARK_ORT"]
    onnxruntime.set_default_logger_severity(4)
    data = Path(onnx.__file__).parent / "backend/test/data"
    counts: Counter[tuple[str, str]] = Counter()
    for folder in sorted(path.parent for path in data.glob(f"*/{pattern}/model.onnx")):
        own, (outcome, reason) = by_itself(folder), through_kernmark(folder)
        counts[own, outcome] += 1
        if (own == "passes") != (outcome == "passed"):
            print(f"{folder.name}: {own}, and {outcome}: {reason[-200:]}", flush=True)
    print("\n| ONNX Runtime by itself | Through kernmark | Folders |\n|---|---|---|")
    for (own, outcome), count in sorted(counts.items()):
        print(f"| {own} | {outcome} | {count} |")


if __name__ == "__main__":
    main()
