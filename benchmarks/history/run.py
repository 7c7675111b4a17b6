#!/usr/bin/env python3
"""Sets `kernmark history` beside Apache Otava, on 200 commits whose steps are known.

Otava gets one stored run of each commit. Run this after a release build, with an interpreter that
has `apache-otava`. It prints a Markdown table of docs/benchmarks.md.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from otava.series import Metric, Series  # type: ignore[import-not-found, import-untyped, unused-ignore]

KERNMARK = str(Path(__file__).resolve().parents[2] / "target/release/kernmark")
COMMITS = 200
HISTORIES = {"steps": {37: 1.03, 101: 1.10, 166: 0.95}, "flat": {}}

MANIFEST = """
buffers.x = { type = "u32", shape = [64], role = "in" }
buffers.y = { type = "u32", shape = [64], role = "out" }
variants.chain = [{ source.c = "chain.c", call = "chain(x, y)" }]
"""

# Each link waits for the one before, so the time follows their number. The answer does not.
SOURCE = """
volatile unsigned sink = VERSION;
void chain(const unsigned *x, unsigned *y) {
  unsigned state = x[0];
  for (int i = 0; i < LINKS; i++) state = state * 1664525u + (state >> 7);
  sink = state;
  for (int i = 0; i < 64; i++) y[i] = 3 * x[i];
}
"""


@dataclass
class Outcome:
    named: set[int]
    seconds: float


def git(folder: Path, *args: str) -> str:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org"]
    return subprocess.check_output(["git", *identity, *args], cwd=folder, text=True)


def make_commits(folder: Path, steps: dict[int, float], every: int) -> list[str]:
    """One commit in `every` changes the compiled code, and so does each step."""
    git(folder, "init", "-q")
    (folder / "chain.toml").write_text(MANIFEST)
    links, version = 20_000.0, 0
    for number in range(COMMITS):
        links *= steps.get(number, 1.0)
        version += number % every == 0
        source = SOURCE.replace("LINKS", str(round(links))).replace("VERSION", str(version))
        (folder / "chain.c").write_text(source)
        (folder / "NEWS").write_text(f"Commit {number}\n")
        git(folder, "add", ".")
        git(folder, "commit", "-qm", f"Commit {number}")
    return git(folder, "rev-list", "--reverse", "HEAD").split()


def kernmark(folder: Path, cache: str, *args: str) -> str:
    environment = {**os.environ, "KERNMARK_CACHE": cache}
    command = [KERNMARK, *args, "chain.toml", "--json=-", "--log-level=none"]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


def search(folder: Path, hashes: list[str]) -> Outcome:
    """A slow change counts as a named commit too."""
    with tempfile.TemporaryDirectory() as cache:
        start = time.monotonic()
        found = json.loads(kernmark(folder, cache, "history", f"--range={hashes[0]}..{hashes[-1]}"))
        changes = found["steps"] + found["creeps"]
        named = {-1 if own["range"] else hashes.index(own["commit"]) for own in changes}
        return Outcome(named, time.monotonic() - start)


def run_every_commit(folder: Path, hashes: list[str]) -> Outcome:
    """What Otava names, with its defaults, and how long its runs took."""
    times = []
    with tempfile.TemporaryDirectory() as cache:
        start = time.monotonic()
        for commit in hashes:
            git(folder, "checkout", "-q", commit)
            times.append(
                json.loads(kernmark(folder, cache, "run"))["results"][0]["time"]["median_ns"]
            )
        seconds = time.monotonic() - start
    series = Series("chain", None, list(range(COMMITS)), {"ns": Metric(-1)}, {"ns": times}, {})
    return Outcome({point.index for point in series.analyze().change_points["ns"]}, seconds)


def print_row(history: str, tool: str, outcomes: list[Outcome]) -> None:
    if not outcomes:
        return
    truth = set(HISTORIES[history])
    exact = sum(own.named == truth for own in outcomes)
    found = sum(len(own.named & truth) for own in outcomes)
    false = sum(len(own.named - truth) for own in outcomes)
    seconds = statistics.median(own.seconds for own in outcomes)
    cells = [f"{exact} of {len(outcomes)}", f"{found} of {len(truth) * len(outcomes)}", false]
    print(f"| {history} | {tool} | {' | '.join(map(str, cells))} | {seconds:.0f} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=20, help="runs of `kernmark history`")
    parser.add_argument("--series", type=int, default=1, help="runs of every commit, for Otava")
    parser.add_argument("--every", type=int, default=1, help="one commit in so many changes code")
    parser.add_argument("--only", choices=list(HISTORIES))
    args = parser.parse_args()
    print("| History | Tool | Exactly right | Steps named | False | Median time |")
    print("|---|---|---|---|---|---|")
    for name in [args.only] if args.only else HISTORIES:
        with tempfile.TemporaryDirectory() as path:
            folder = Path(path)
            hashes = make_commits(folder, HISTORIES[name], args.every)
            print_row(name, "kernmark", [search(folder, hashes) for _ in range(args.searches)])
            print_row(name, "Otava", [run_every_commit(folder, hashes) for _ in range(args.series)])


if __name__ == "__main__":
    main()
