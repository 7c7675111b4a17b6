#!/usr/bin/env python3
"""Puts cpu-ref and ort beside a bare loop over ONNX Runtime, and checks each profile.

Run it after `eval "$(scripts/vendor-env)"` and a release build, with $KERNMARK_PYTHON. It prints the
Markdown tables of docs/benchmarks.md.
"""

import argparse
import json
import math
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
PARTS = ["ort", "cpu-ref", "concurrency", "profiles"]
WARMUP, COUNT = 3, 8


def kernmark(model: Path, backend: str, *options: str) -> Any:
    command = [str(ROOT / "target/release/kernmark"), "run", str(model), f"--backend={backend}"]
    done = subprocess.run([*command, "--json=-", *options], capture_output=True, check=True)
    return json.loads(done.stdout)["results"][0]


class Bare:
    """A session of ONNX Runtime, with inputs of the shapes and ranges that kernmark chose."""

    def __init__(self, model: Path, threads: int, row: Any) -> None:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = threads, 3
        self.session = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
        random, self.feeds = np.random.default_rng(1), {}
        for name, described in row["inputs"].items():
            element, shape = described[:3], json.loads(described[3 : described.index("]") + 1])
            ends = json.loads(f"[{described.rpartition('(')[2][:-1]}]")
            values = random.uniform(ends[0], ends[-1], shape)
            self.feeds[name] = values.astype({"f32": np.float32, "i64": np.int64}[element])

    def times_ns(self, count: int) -> list[int]:
        times = []
        for _ in range(count):
            start = time.perf_counter_ns()
            self.session.run(None, self.feeds)
            times.append(time.perf_counter_ns() - start)
        return times

    def median_ns(self) -> float:
        return median(self.times_ns(WARMUP + COUNT)[WARMUP:])

    def rate_of_two_threads(self, count: int) -> float:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self.times_ns, [WARMUP] * 2))
            start = time.perf_counter()
            list(pool.map(self.times_ns, [count] * 2))
            return 2 * count / (time.perf_counter() - start)


def summary(ratios: list[float]) -> str:
    """The median, with the 95% interval that the ranks around it give."""
    ordered = sorted(ratios)
    outside = max(0, math.floor((len(ordered) - 1.96 * math.sqrt(len(ordered))) / 2) - 1)
    return f"{median(ordered):.3f} ({ordered[outside]:.3f} to {ordered[-1 - outside]:.3f})"


def against_bare(model: Path, backend: str, threads: int, turns: int) -> str:
    """Each turn has a new session on both sides, and the bare one runs straight after kernmark's."""
    options = (f"--threads={threads}", f"--warmup={WARMUP}", f"--count={COUNT}", "--no-verify")
    bare, ratios = [], []
    for _ in range(turns):
        row = kernmark(model, backend, *options)
        bare.append(Bare(model, threads, row).median_ns())
        ratios.append(row["time"]["median_ns"] / bare[-1])
    return f"{median(bare) / 1e6:.1f} ms | {summary(ratios)}"


def against_two_threads(model: Path, turns: int) -> str:
    options = ("--threads=1", "--concurrency=2", f"--warmup={WARMUP}", "--count=30", "--no-verify")
    bare, ratios = [], []
    for _ in range(turns):
        row = kernmark(model, "ort", *options)
        bare.append(Bare(model, 1, row).rate_of_two_threads(30))
        ratios.append(row["throughput"]["inferences_per_second"] / bare[-1])
    return f"{median(bare):.1f} a second | {summary(ratios)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=30, help="of ort; the others take a third")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    turns, few_turns = arguments.turns, max(1, arguments.turns // 3)
    os.environ["ORT_DYLIB_PATH"] = os.environ["KERNMARK_ORT"]
    light = Path(os.environ["KERNMARK_LIGHT_MODELS"])
    models = {
        "MiniLM": Path(os.environ["KERNMARK_MINILM"]),
        "ResNet-50": light / "light_resnet50.onnx",
        "SqueezeNet": light / "light_squeezenet.onnx",
        "VGG-19": light / "light_vgg19.onnx",
    }

    print("| Model | kernmark's | Threads | Bare | Over it |\n|---|---|---|---|---|")
    for name in ("MiniLM", "ResNet-50"):
        for backend, count in (("ort", turns), ("cpu-ref", few_turns)):
            for threads in (1, 2) if backend in arguments.only else ():
                cells = against_bare(models[name], backend, threads, count)
                print(f"| {name} | `{backend}`, time | {threads} | {cells} |", flush=True)
        if "concurrency" in arguments.only:
            cells = against_two_threads(models[name], few_turns)
            print(f"| {name} | `--concurrency 2`, throughput | 1 each | {cells} |", flush=True)
    if "profiles" in arguments.only:
        profiles(models)


def profiles(models: dict[str, Path]) -> None:
    print("\n| Model | Layers | Their sum | Unprofiled | Gap |\n|---|---|---|---|---|")
    for name, model in models.items():
        row = kernmark(model, "cpu-ref", "--profile", "--count=5")
        layers, plain = row["profile"]["layers_ns"], row["profile"]["plain_ns"]
        times = f"{layers / 1e6:.2f} ms | {plain / 1e6:.2f} ms"
        print(f"| {name} | {len(row['layers'])} | {times} | {layers / plain - 1:+.1%} |")


if __name__ == "__main__":
    main()
