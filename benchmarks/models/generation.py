#!/usr/bin/env python3
"""Puts --generate beside a bare loop over ONNX Runtime with I/O binding.

Give it folders that `optimum-cli export onnx` wrote. Run it after `eval "$(scripts/vendor-env)"` and a
release build, with $KERNMARK_PYTHON. It prints the Markdown table of docs/benchmarks.md.
"""

import argparse
import json
import os
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnxruntime
from run import kernmark, summary

WARMUP, COUNT = 1, 3


class Bare:
    """The loop that a user would write for one graph with a past, and for its encoder if it has one."""

    def __init__(self, folder: Path, threads: int, row: Any) -> None:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = threads, 3
        *self.encoders, self.decoder = (
            onnxruntime.InferenceSession(folder / name, settings, ["CPUExecutionProvider"])
            for name in row["generation"]["files"]
        )
        self.steps = row["axes"]["generate"]
        self.given = {name: values_like(described) for name, described in row["inputs"].items()}
        self.inputs = {own.name: own.shape for own in self.decoder.get_inputs()}
        self.presents = [own.name for own in self.decoder.get_outputs()[1:]]

    def encode(self) -> dict[str, Any]:
        for encoder in self.encoders:
            feeds = {own.name: self.given[own.name] for own in encoder.get_inputs()}
            hidden = encoder.run(None, feeds)[0]
            mask = self.given.get("attention_mask")
            return {"encoder_hidden_states": hidden, "encoder_attention_mask": mask}
        return {}

    def generate(self) -> list[int]:
        """The time at its start, and after each token."""
        stamps = [time.perf_counter_ns()]
        encoded, cache, length = self.encode(), {}, 0
        tokens = self.given["decoder_input_ids" if self.encoders else "input_ids"]
        for name, shape in self.inputs.items():
            if name.startswith("past_key_values"):
                empty = np.zeros((1, shape[1], 0, shape[3]), np.float32)
                cache[name] = onnxruntime.OrtValue.ortvalue_from_numpy(empty)
        for step in range(self.steps):
            cached, length = length, length + tokens.shape[1]
            feeds = encoded | {
                "input_ids": tokens,
                "attention_mask": np.ones((1, length), np.int64),
                "position_ids": np.arange(cached, length)[None],
                "use_cache_branch": np.array([step > 0]),
            }
            binding = self.decoder.io_binding()
            for name in feeds.keys() & self.inputs.keys():
                binding.bind_cpu_input(name, feeds[name])
            for name, value in cache.items():
                binding.bind_ortvalue_input(name, value)
            renewed = [name for name in self.presents if step == 0 or "encoder" not in name]
            for name in ["logits", *renewed]:
                binding.bind_output(name)
            self.decoder.run_with_iobinding(binding)
            logits, *presents = binding.get_outputs()
            for name, value in zip(renewed, presents, strict=True):
                cache[name.replace("present", "past_key_values")] = value
            tokens = logits.numpy()[:, -1:].argmax(-1)
            stamps.append(time.perf_counter_ns())
        return stamps

    def medians(self) -> tuple[float, float]:
        """The nanoseconds to the first token, and the tokens a second after it."""
        runs = [self.generate() for _ in range(WARMUP + COUNT)][WARMUP:]
        later_ns = median(stamps[-1] - stamps[1] for stamps in runs)
        return median(stamps[1] - stamps[0] for stamps in runs), 1e9 * (self.steps - 1) / later_ns


def values_like(described: str) -> Any:
    """An array of the shape and the range that a row gives for an input."""
    shape = json.loads(described[3 : described.index("]") + 1])
    ends = json.loads(f"[{described.rpartition('(')[2][:-1]}]") if "(" in described else [0]
    values = np.random.default_rng(1).uniform(ends[0], ends[-1], shape)
    return values.astype({"f32": np.float32, "i64": np.int64}[described[:3]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--generate", type=int, default=32)
    arguments = parser.parse_args()
    os.environ["ORT_DYLIB_PATH"] = os.environ["KERNMARK_ORT"]
    options = [f"--threads={arguments.threads}", f"--generate={arguments.generate}"]
    options += [f"--warmup={WARMUP}", f"--count={COUNT}", "--no-verify"]

    print(
        "| Model | Bare, tokens/s | Over it | Bare, first token | Over it |\n|---|---|---|---|---|"
    )
    for folder in arguments.folders:
        bare, rates, firsts = [], [], []
        for _ in range(arguments.turns):
            row = kernmark(folder, "ort", *options)
            bare.append(Bare(folder, arguments.threads, row).medians())
            firsts.append(row["generation"]["first_token_ns"] / bare[-1][0])
            rates.append(row["generation"]["tokens_per_second"] / bare[-1][1])
        first_ns, rate = (median(own) for own in zip(*bare, strict=True))
        cells = f"{rate:.1f} | {summary(rates)} | {first_ns / 1e6:.0f} ms | {summary(firsts)}"
        print(f"| {folder.name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
