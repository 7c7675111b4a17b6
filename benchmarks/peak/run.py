#!/usr/bin/env python3
"""Puts `kernmark peak` beside likwid-bench, and the matrix multiply example beside the ceiling.

It needs Debian's likwid, NumPy and a release build, and prints the tables of docs/benchmarks.md.
"""

import ctypes
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
ROUNDS = 5
WIDTH = "avx512" if "avx512f" in Path("/proc/cpuinfo").read_text() else "avx"
# For each ceiling: likwid's kernels, their working set, and the line that has their rate. Both
# tools count the bytes that a kernel reads and writes, and not the lines that a write first fetches.
PEERS = {
    "Memory": (
        [f"{name}_{WIDTH}" for name in ("load", "update", "copy", "copy_mem")],
        "1GB",
        "MByte",
    ),
    "f32": ([f"peakflops_sp_{WIDTH}_fma"], "16kB", "MFlops"),
    "f64": ([f"peakflops_{WIDTH}_fma"], "16kB", "MFlops"),
}


def kernmark(*words: str) -> Any:
    command = [str(ROOT / "target/release/kernmark"), *words, "--backend=cpu-ref", "--json=-"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def likwid(kernel: str, size: str, unit: str, threads: int) -> float:
    command = ["likwid-bench", "-t", kernel, "-W", f"N:{size}:{threads}"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return 1e6 * float(re.findall(rf"{unit}/s:\s+(\S+)", text)[0])


def over_blas() -> float:
    """The speed of the example's `vectorised` over NumPy's BLAS, in turns, on one thread."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy as np

    library, source = Path(os.environ["KERNMARK_CACHE"], "k.so"), ROOT / "examples/matmul/matmul.c"
    subprocess.run(
        ["cc", "-O3", "-march=native", "-shared", "-fPIC", source, "-o", library], check=True
    )
    kernel = ctypes.CDLL(str(library)).vectorised
    values = np.random.default_rng(1).random((3 << 20) + 16, np.float32)
    aligned = values[-values.ctypes.data % 64 // 4 :][: 3 << 20]
    a, b, c = aligned.reshape(3, 1024, 1024)
    ratios = []
    for _ in range(200):
        start = time.perf_counter()
        kernel(1024, *(ctypes.c_void_p(each.ctypes.data) for each in (a, b, c)))
        between = time.perf_counter()
        np.matmul(a, b, out=c)
        ratios.append((time.perf_counter() - between) / (between - start))
    return median(ratios)


def spread(shares: tuple[float, ...]) -> str:
    return f"{median(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})"


def main() -> None:
    print("| Ceiling | Threads | kernmark | likwid-bench | Ratio |\n|---|---|---|---|---|")
    for threads in (1, 2):
        turns: dict[str, list[tuple[float, float]]] = {name: [] for name in PEERS}
        for _ in range(ROUNDS):
            peak = kernmark("peak", f"--threads={threads}")["peaks"][0]
            ours = {"Memory": peak["bytes_per_second"], **peak["flops_per_second"]}
            for name, (kernels, size, unit) in PEERS.items():
                best = max(likwid(kernel, size, unit, threads) for kernel in kernels)
                turns[name].append((ours[name], best))
        for name, pairs in turns.items():
            unit = "GB/s" if name == "Memory" else "GFLOP/s"
            rates = [f"{median(side) / 1e9:.1f} {unit}" for side in zip(*pairs, strict=True)]
            ratios = [own / theirs for own, theirs in pairs]
            ratio = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            print(f"| {name} | {threads} | {' | '.join(rates)} | {ratio} |", flush=True)

    seconds = []
    shares: dict[str, list[tuple[float, float]]] = {"vectorised": [], "threaded": []}
    for _ in range(ROUNDS):
        start = time.monotonic()
        kernmark("peak")
        seconds.append(time.monotonic() - start)
        for variant, own in shares.items():
            manifest = str(ROOT / "examples/matmul/matmul.toml")
            row = kernmark("run", manifest, "--axis=n=1024", f"--variant={variant}")["results"][0]
            share, times = row["ceiling"]["share"], row["time"]
            own.append((share, share * times["median_ns"] / times["min_ns"]))
    print(f"\nThe whole command: {median(seconds):.1f} s (most {max(seconds):.1f})")
    print("\n| Variant | Its median | Its best iteration |\n|---|---|---|")
    for variant, own in shares.items():
        print(f"| `{variant}` | {' | '.join(map(spread, zip(*own, strict=True)))} |")
    print(f"\n`vectorised` has {over_blas():.2f} times the speed of NumPy's BLAS")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["KERNMARK_CACHE"] = cache
        main()
