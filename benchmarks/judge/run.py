"""Measures what a judge that stays takes for a candidate, and what a thousand of them leave behind.

eval "$(scripts/vendor-env)"; "$KERNMARK_FRAMEWORKS" benchmarks/judge/run.py [--earlier BINARY]
"""

import argparse
import collections
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TURNS = 9

os.environ["KERNMARK_BINARY"] = str(ROOT / "target/release/kernmark")
sys.path.insert(0, str(ROOT / "backend-python/python"))
kernmark = importlib.import_module("kernmark")

PROBLEM = """import torch
class Model(torch.nn.Module):
    def forward(self, x): return torch.relu(x) * 2
def get_inputs(): return [torch.randn(64, 1024)]
def get_init_inputs(): return []
"""
CANDIDATE = """import os, torch
class ModelNew(torch.nn.Module):
    calls = 0
    def forward(self, x):
        {}
"""
RIGHT = CANDIDATE.format("return (x + x).clamp_(min=0)")
WRONG = CANDIDATE.format("return x + x")
UNPARSED = CANDIDATE.format("return (x + x")
CRASHES = CANDIDATE.format("os.abort()")
HANGS = CANDIDATE.format(
    "self.calls += 1\n        while self.calls > 1: pass\n        return 2 * x.relu()"
)


def seconds_of(work: Callable[[], object]) -> float:
    begun = time.monotonic()
    work()
    return time.monotonic() - begun


def one_candidate(problem: Path) -> None:
    with kernmark.Judge() as judge:
        judge(problem, source=RIGHT)
        works: dict[str, Callable[[], object]] = {
            "`import torch`": lambda: subprocess.call([sys.executable, "-c", "import torch"]),
            "A right candidate": lambda: judge(problem, source=RIGHT),
            "A wrong one": lambda: judge(problem, source=WRONG),
            "A syntax error": lambda: judge(problem, source=UNPARSED),
        }
        turns = [[seconds_of(work) for work in works.values()] for _ in range(TURNS)]
    medians = [statistics.median(own) for own in zip(*turns, strict=True)]
    for name, seconds in zip(works, medians, strict=True):
        print(f"| {name} | {seconds:.3f} s, {seconds / medians[0]:.3f} of an import |")


def a_hundred(problem: Path, earlier: Path) -> None:
    """The earlier build judges a candidate a call, as its `kernmark.judge` did. Every tenth is tried on it."""
    sources = [RIGHT, RIGHT, WRONG, RIGHT, UNPARSED] * 20
    file = problem.with_name("candidate.py")
    command = [
        str(earlier),
        "run",
        str(problem),
        f"--candidate={file}",
        f"--python={sys.executable}",
    ]

    def before(source: str) -> float:
        file.write_text(source)
        return seconds_of(lambda: subprocess.run(command, capture_output=True, check=False))

    before_seconds = 10 * sum(map(before, sources[:10]))
    with kernmark.Judge() as judge:
        seconds = seconds_of(lambda: [judge(problem, source=own) for own in sources])
    print(
        f"| 100 candidates | {seconds:.0f} s, {seconds / before_seconds:.2f} of the earlier build's |"
    )


def held(folder: str) -> str:
    """By the processes that have the folder in their environment: the judge's, and all that they start."""
    processes = descriptors = kilobytes = 0
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.fsencode(folder) in (process / "environ").read_bytes():
                processes += 1
                descriptors += len(os.listdir(process / "fd"))
                lines = (process / "smaps_rollup").read_text().splitlines()
                kilobytes += next(
                    int(own.split()[1]) for own in lines if own.startswith("Anonymous:")
                )
        except OSError:
            continue
    return f"{processes} processes, {descriptors} descriptors, {kilobytes / 1e3:.0f} MB"


def a_thousand(problem: Path) -> None:
    os.environ["TMPDIR"] = folder = str(problem.parent)
    ten = [RIGHT, WRONG, WRONG, CRASHES, WRONG, RIGHT, WRONG, HANGS, WRONG, WRONG]
    statuses: collections.Counter[Any] = collections.Counter()
    with kernmark.Judge(count=4, warmup=1, timeout="500ms") as judge:
        for turn in range(1, 101):
            statuses.update(judge(problem, source=own).status for own in ten)
            if turn in (1, 100):
                print(f"| After {statuses.total()} candidates | {held(folder)} |", flush=True)
    print(f"\n{dict(statuses)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", type=Path, help="a build to set 100 candidates beside")
    parser.add_argument("--only", choices=["speed", "leaks"])
    args = parser.parse_args()
    print("| What | Measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as name:
        problem = Path(name, "doubled.py")
        problem.write_text(PROBLEM)
        if args.only != "leaks":
            one_candidate(problem)
            if args.earlier:
                a_hundred(problem, args.earlier)
        if args.only != "speed":
            a_thousand(problem)


if __name__ == "__main__":
    main()
