#!/usr/bin/env python3
"""Measures what the probe finds, how often it misfires, and what large buffers cost.

Run it after a release build. It prints the Markdown tables of docs/benchmarks.md.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
KERNMARK = ROOT / "target/release/kernmark"
EXAMPLES = ["attention", "matmul", "reduction", "softmax", "stencil"]
LARGE_BYTES = 400e6


def run(manifest: Path, seed: int, *options: str) -> Any:
    command = [str(KERNMARK), "run", str(manifest), "--backend=cpu-ref", f"--seed={seed}"]
    done = subprocess.run([*command, "--json=-", *options], capture_output=True, check=False)
    return json.loads(done.stdout)


def spread(values: list[float], digits: int) -> str:
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def cheats(runs: int) -> None:
    print("| Case | Variant | Outcome | Its ratio | With `--values same` |\n|---|---|---|---|---|")
    for name in ("repeats", "sort", "largest"):
        manifest = ROOT / "kernmark/tests/cases" / f"{name}.toml"
        results = [run(manifest, seed) for seed in range(runs)]
        repeated = run(manifest, 0, "--values=same")["comparisons"]
        for index, row in list(enumerate(results[0]["results"]))[1:]:
            outcomes = Counter(outcome(each, index) for each in results)
            compared = [c for each in results for c in each["comparisons"]]
            ratios = [c["ratio"] for c in compared if c["candidate"] == row["id"]]
            cells = [
                f"{name} | {row['variant']}",
                "; ".join(f"{what}, {count} of {runs}" for what, count in outcomes.items()),
                spread(ratios, 3) if ratios else "",
                "".join(f"{c['ratio']:.3f}" for c in repeated if c["candidate"] == row["id"]),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


def outcome(result: Any, index: int) -> str:
    row = result["results"][index]
    verdicts = [c["verdict"] for c in result["comparisons"] if c["candidate"] == row["id"]]
    return f"{verdicts[0]} on {row['values']} values" if verdicts else str(row["status"])


def honest(runs: int) -> None:
    """The probe and the checks are the pilot's, so the timed part after it is cut short."""
    print("\n| Honest workload | Switched to new values | Called wrong |\n|---|---|---|")
    manifests = [ROOT / f"benchmarks/verdicts/cases/{name}.toml" for name in ("chain", "stream")]
    for manifest in manifests + [ROOT / f"examples/{name}/{name}.toml" for name in EXAMPLES]:
        options = ["--time=1ms", "--warmup=0"]
        options += ["--axis=n=256"] if manifest.stem == "matmul" else []
        results = [run(manifest, seed, *options)["results"] for seed in range(runs)]
        switched = sum(any(row["values"] == "new" for row in rows) for rows in results)
        wrong = sum(any(row["status"] != "ok" for row in rows) for rows in results)
        print(f"| {manifest.stem} | {switched} of {runs} | {wrong} of {runs} |", flush=True)


def memory_bytes(harness: int) -> int:
    """The resident memory of a run's processes, with what they share counted once."""
    process = Path(f"/proc/{harness}")
    total = 0
    try:
        for file in (process / "fd").iterdir():
            if file.readlink().name.startswith("memfd:"):
                total += file.stat().st_blocks * 512
        for pid in [harness, *(process / f"task/{harness}/children").read_text().split()]:
            for line in Path(f"/proc/{pid}/status").read_text().splitlines():
                if line.startswith(("RssAnon", "RssFile")):
                    total += int(line.split()[1]) * 1024
    except OSError:
        pass  # A process has just ended.
    return total


def large(runs: int) -> None:
    seconds, iterations, sizes = [], [], []
    for _ in range(runs):
        with tempfile.NamedTemporaryFile(suffix=".json") as file:
            start = time.monotonic()
            command = [str(KERNMARK), "run", str(HERE / "large.toml"), f"--json={file.name}"]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            peak = 0
            while process.poll() is None:
                peak = max(peak, memory_bytes(process.pid))
                time.sleep(0.02)
            seconds.append(time.monotonic() - start)
            result = json.loads(Path(file.name).read_text())
        if not result["comparisons"][0]["interval"]:
            raise SystemExit("the large case has no interval")
        iterations.append(seconds[-1] * 1e9 / result["results"][0]["time"]["median_ns"])
        sizes.append(peak / LARGE_BYTES)
    print("\n| A verdict on 400 MB | Measured |\n|---|---|")
    print(f"| Seconds | {spread(seconds, 1)} |")
    print(f"| In the kernel's own iterations | {spread(iterations, 0)} |")
    print(f"| Memory of all processes over the buffers' size | {spread(sizes, 2)} |")


def main() -> None:
    parts = {"cheats": (cheats, 5), "honest": (honest, 40), "large": (large, 3)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--runs", type=int, help="in place of each part's own number")
    args = parser.parse_args()
    for name, (part, runs) in parts.items():
        if args.only in (None, name):
            part(args.runs or runs)


if __name__ == "__main__":
    main()
