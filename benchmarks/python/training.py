"""Sets a backward pass's time beside a bare loop's, and a call's memory beside what it is known to allocate.

eval "$(scripts/vendor-env)"; "$KERNMARK_FRAMEWORKS" benchmarks/python/training.py
"""

import importlib
import os
import statistics
import sys
import time
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[2]
TURNS = 9

os.environ["KERNMARK_BINARY"] = str(ROOT / "target/release/kernmark")
sys.path.insert(0, str(ROOT / "backend-python/python"))
kernmark = importlib.import_module("kernmark")


def inputs(rows: int = 64) -> torch.Tensor:
    return torch.randn(rows, 1024, requires_grad=True)


def chain(x: torch.Tensor) -> torch.Tensor:
    """It holds two tensors of its input's size at once."""
    return x.sin().cos()


def bare_backward_ns(rows: int, calls: int = 100) -> float:
    x, incoming = inputs(rows), torch.randn(rows, 1024)
    times = []
    for _ in range(calls):
        x.grad, y = None, chain(x)
        begun = time.perf_counter_ns()
        y.backward(incoming)
        times.append(time.perf_counter_ns() - begun)
    return statistics.median(times)


def backward(rows: int) -> None:
    def ours_ns() -> float:
        results = kernmark.compare(chain, inputs=lambda: inputs(rows), passes="backward")
        return float(results[0].median_ns)

    turns = [(ours_ns(), bare_backward_ns(rows)) for _ in range(TURNS)]
    ratios, bare_us = sorted(ours / bare for ours, bare in turns), turns[-1][1] / 1e3
    figures = f"{statistics.median(ratios):.3f} ({ratios[0]:.3f} to {ratios[-1]:.3f})"
    print(f"| A backward pass of {bare_us:.0f} µs, over a bare loop's time | {figures} |")


def memory() -> None:
    found = kernmark.compare(chain, inputs=inputs, count=3)[0].call_memory_bytes
    print(f"| A call's memory over what it allocates | {found / (2 * inputs().nbytes):.3f} |")


def asserting() -> None:
    seconds = []
    for _ in range(TURNS):
        begun = time.monotonic()
        kernmark.assert_right(chain, lambda x: torch.cos(torch.sin(x)), inputs=inputs)
        seconds.append(time.monotonic() - begun)
    print(f"| `assert_right` | {statistics.median(seconds):.2f} s (most {max(seconds):.2f}) |")


if __name__ == "__main__":
    torch.set_num_threads(1)
    print("| What | Measured |\n|---|---|")
    asserting()
    backward(64)
    backward(1024)
    memory()
