#!/usr/bin/env python3
"""Puts cpu-ref and ort beside a bare loop over ONNX Runtime, and checks each profile.

Run it after `eval "$(scripts/vendor-env)"` and a release build, with $KERNMARK_PYTHON. It prints the
Markdown tables of docs/benchmarks.md.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]


def kernmark(model: Path, backend: str, *options: str) -> Any:
    command = [str(ROOT / "target/release/kernmark"), "run", str(model), f"--backend={backend}"]
    done = subprocess.run([*command, "--json=-", *options], capture_output=True, check=True)
    return json.loads(done.stdout)["results"][0]


def bare_loop_ns(model: Path, threads: int, row: Any) -> float:
    """ONNX Runtime's median, on inputs of the shapes and ranges that kernmark chose."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    random, feeds = np.random.default_rng(1), {}
    for name, described in row["inputs"].items():
        element, shape = described[:3], json.loads(described[3 : described.index("]") + 1])
        ends = json.loads(f"[{described.rpartition('(')[2][:-1]}]")
        values = random.uniform(ends[0], ends[-1], shape)
        feeds[name] = values.astype({"f32": np.float32, "i64": np.int64}[element])
    times = []
    for _ in range(13):
        start = time.perf_counter_ns()
        session.run(None, feeds)
        times.append(time.perf_counter_ns() - start)
    return median(times[3:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11, help="in which the engines alternate")
    rounds = parser.parse_args().rounds
    os.environ["ORT_DYLIB_PATH"] = os.environ["KERNMARK_ORT"]
    light = Path(os.environ["KERNMARK_LIGHT_MODELS"])
    models = {
        "MiniLM": Path(os.environ["KERNMARK_MINILM"]),
        "ResNet-50": light / "light_resnet50.onnx",
        "SqueezeNet": light / "light_squeezenet.onnx",
        "VGG-19": light / "light_vgg19.onnx",
    }

    print("| Model | Threads | Bare loop | ort over it | cpu-ref over it |\n|---|---|---|---|---|")
    for name in ("MiniLM", "ResNet-50"):
        for threads in (1, 2):
            options = (f"--threads={threads}", "--warmup=3", "--count=10")
            turns = []
            for _ in range(rounds):
                # The bare loop runs between the two, so that it is next to each.
                ort = kernmark(models[name], "ort", *options)
                bare_ns = bare_loop_ns(models[name], threads, ort)
                own = (ort, kernmark(models[name], "cpu-ref", *options))
                turns.append([bare_ns / 1e6, *(row["time"]["median_ns"] / bare_ns for row in own)])
            bare, *ratios = zip(*turns, strict=True)
            cells = [f"{median(each):.3f} ({min(each):.2f} to {max(each):.2f})" for each in ratios]
            print(
                f"| {name} | {threads} | {median(bare):.1f} ms | {' | '.join(cells)} |", flush=True
            )

    print("\n| Model | Layers | Their sum | Unprofiled | Gap |\n|---|---|---|---|---|")
    for name, model in models.items():
        row = kernmark(model, "cpu-ref", "--profile", "--count=5")
        layers, plain = row["profile"]["layers_ns"], row["profile"]["plain_ns"]
        times = f"{layers / 1e6:.2f} ms | {plain / 1e6:.2f} ms"
        print(f"| {name} | {len(row['layers'])} | {times} | {layers / plain - 1:+.1%} |")


if __name__ == "__main__":
    main()
