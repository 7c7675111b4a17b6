#!/usr/bin/env python3
"""Measures what `--explain` adds to a run, and holds its findings to the examples' rooflines.

Run it after a release build. It prints a table of docs/benchmarks.md.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ("matmul", "reduction", "softmax", "stencil", "attention")
TURNS = 3


def kernmark(*words: str) -> tuple[Any, float]:
    command = [str(ROOT / "target/release/kernmark"), *words, "--backend=cpu-ref", "--json=-"]
    start = time.monotonic()
    done = subprocess.run(command, capture_output=True, check=True)
    return json.loads(done.stdout), time.monotonic() - start


def agrees(row: Any) -> bool:
    """Whether its findings name the ceiling that its work would take longer under."""
    rates, roof = row["throughput"], row["ceiling"]
    kinds = {"memory": "bytes_per_second", "arithmetic": "flops_per_second"}
    bound = max(kinds, key=lambda kind: (rates[kinds[kind]] or 0) / (roof[kinds[kind]] or 1e99))
    said = " ".join(row["explanation"]["findings"])
    return f"bound by {bound}" in said or f"ceiling is {bound}" in said


def main() -> None:
    print("| Example | Targets | Added for each | Findings that agree |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["KERNMARK_CACHE"] = cache
        kernmark("peak")
        for name in EXAMPLES:
            words = ("run", str(ROOT / f"examples/{name}/{name}.toml"), "--count=20", "--warmup=3")
            kernmark(*words)
            added = []
            for _ in range(TURNS):
                run, seconds = kernmark(*words, "--explain")
                added.append(seconds - kernmark(*words)[1])
            rows = [row for row in run["results"] if row["explanation"]]
            each, agreeing = median(added) / len(rows), sum(map(agrees, rows))
            print(f"| {name} | {len(rows)} | {each:.2f} s | {agreeing} |", flush=True)


if __name__ == "__main__":
    main()
