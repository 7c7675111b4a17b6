"""Measures what the checks cost, and what judging a candidate from outside does to its ratio.

eval "$(scripts/vendor-env)"; "$KERNMARK_FRAMEWORKS" benchmarks/checks/speed.py [--earlier BINARY]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
KERNMARK = ROOT / "target/release/kernmark"

MANIFESTS = {
    "chain": "benchmarks/verdicts/cases/chain.toml",
    "The matrix multiply example": "examples/matmul/matmul.toml",
    "400 MB": "benchmarks/repeats/large.toml",
}

MANY_OUTPUTS = """import kernmark, numpy
@kernmark.inputs
def inputs(): return numpy.random.rand(1000, 16)
@kernmark.reference
def plain(x): return [2 * row for row in x]
@kernmark.variant
def adds(x): return [row + row for row in x]
"""

# One file is the problem and its candidate, and another makes the two ordinary functions.
PROBLEM = """import torch
class Model(torch.nn.Module):
    def forward(self, x): return x.sin().exp().cos()
class ModelNew(torch.nn.Module):
    def forward(self, x): return x.sin().exp_().cos_().mul_(2).div_(2)
def get_inputs(): return [torch.rand({count})]
def get_init_inputs(): return []
"""
AS_FUNCTIONS = """import kernmark, problem
kernmark.inputs(lambda: problem.get_inputs()[0])
old, new = problem.Model(), problem.ModelNew()
@kernmark.reference
def plain(x): return old(x)
@kernmark.variant
def mine(x): return new(x)
"""


def run(binary: Path, *words: object) -> tuple[Any, float]:
    """The result, and the seconds that it took."""
    command = [str(binary), "run", *map(str, words), f"--python={sys.executable}", "--json=-"]
    begun = time.monotonic()
    done = subprocess.run(command, capture_output=True, check=True)
    return json.loads(done.stdout), time.monotonic() - begun


def beside(earlier: Path, turns: int) -> None:
    for name, manifest in MANIFESTS.items():
        words = ROOT / manifest, "--backend=cpu-ref"
        pairs = [[run(own, *words)[1] for own in (earlier, KERNMARK)] for _ in range(turns)]
        ratios = sorted(now / before for before, now in pairs)
        seconds = statistics.median(now for _, now in pairs)
        print(f"{name}: {seconds:.1f} s, {', '.join(f'{own:.2f}' for own in ratios)} times as long")


def many_outputs(folder: Path) -> None:
    (folder / "many.py").write_text(MANY_OUTPUTS)
    print(
        f"1,000 outputs: verified in {run(KERNMARK, folder / 'many.py', '--verify-only')[1]:.2f} s"
    )


def as_candidate(folder: Path, count: int, turns: int) -> None:
    problem, functions = folder / "problem.py", folder / "functions.py"
    problem.write_text(PROBLEM.format(count=count))
    functions.write_text(AS_FUNCTIONS)
    options = "--threads=1", "--time=1s"
    quotients = []
    for _ in range(turns):
        judged, _ = run(KERNMARK, problem, "--candidate", problem, *options)
        trusted, _ = run(KERNMARK, functions, "--values=new", *options)
        ours, theirs = (own["comparisons"][0]["ratio"] for own in (judged, trusted))
        quotients.append(ours / theirs)
    reference, candidate = judged["results"]
    print(
        f"A call of {reference['time']['median_ns'] / 1e3:.0f} µs: its ratio as a candidate is "
        f"{statistics.median(quotients):.3f} ({min(quotients):.3f} to {max(quotients):.3f}) of "
        f"that as a variant; the hand-over is {candidate['hand_over_ns'] / 1e3:.0f} µs"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", type=Path, help="a build to set whole runs beside")
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        many_outputs(Path(name))
        for count in (1 << 14, 1 << 16, 1 << 18, 1 << 20):
            as_candidate(Path(name), count, args.turns)
    if args.earlier:
        beside(args.earlier, args.turns)


if __name__ == "__main__":
    main()
