#!/usr/bin/env python3
"""Puts kernmark beside criterion and tango-bench on kernels whose true ratio is known.

The tools' runs alternate, on a quiet machine and with a busy neighbour. Each has its defaults, but
that tango-bench gets the second that its README speaks of in place of its default tenth. It prints
the Markdown tables of docs/benchmarks.md, and needs only Rust and Python.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from neighbour import neighbours

HERE = Path(__file__).resolve().parent
RELEASE = HERE.parents[1] / "target" / "release"
PEERS = HERE / "peers" / "target" / "release"
CHANGED = {"chain": "plus3", "stream": "plus10"}
PARTS = [*CHANGED, "recurring", "others"]


@dataclass
class Tally:
    """One tool's runs on one kernel."""

    false: int = 0
    found: int = 0
    ratios: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def add(self, same: str, changed: str, ratio: float, seconds: float) -> None:
        self.false += same in ("faster", "slower")
        self.found += changed == "slower"
        self.ratios.append(ratio)
        self.seconds.append(seconds)


def timed(*command: str | Path, **variables: str) -> tuple[str, float]:
    """What a command prints, and how long it takes. tango-bench exits with 1 on a regression."""
    start = time.monotonic()
    environment = os.environ | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return done.stdout, time.monotonic() - start


def kernmark(name: str, seed: int, *options: str) -> tuple[Any, float]:
    words = "run", str(HERE / "cases" / f"{name}.toml"), f"--seed={seed}", "--json=-", *options
    text, seconds = timed(RELEASE / "kernmark", *words)
    return json.loads(text), seconds


def criterion(home: str, variant: str, option: str) -> tuple[str, float]:
    command = (PEERS / "criterion", "--bench", "--noplot", "--color=never", option, "old")
    return timed(*command, CRITERION_HOME=home, VARIANT=variant)


def criterion_estimate(home: str, which: str, figure: str) -> float:
    estimates = json.loads(Path(home, "kernel", which, "estimates.json").read_text())
    return float(estimates[figure]["point_estimate"])


def criterion_trial(kernel: str, tally: Tally) -> None:
    """Its time is that of the two runs that one verdict takes."""
    verdicts = []
    with tempfile.TemporaryDirectory() as home:
        _, first = criterion(home, f"{kernel}/base", "--save-baseline")
        for variant in ("same", CHANGED[kernel]):
            text, second = criterion(home, f"{kernel}/{variant}", "--baseline")
            verdicts.append("slower" if "regressed" in text else "faster" * ("improved" in text))
        ratio = 1 + criterion_estimate(home, "change", "mean")
    tally.add(verdicts[0], verdicts[1], ratio, first + second)


def tango_trial(kernel: str, tally: Tally) -> None:
    verdicts = []
    for variant in ("same", CHANGED[kernel]):
        names = (f"--strip-baseline={kernel}/base/**", f"--strip-candidate={kernel}/{variant}/**")
        command = (PEERS / "tango", "--color=never", "compare", PEERS / "tango", "--time=1")
        text, seconds = timed(*command, *names)
        [(percent, star)] = re.findall(r"([-+][\d.]+)%(\*?)", text)
        verdicts.append(star and ("slower" if float(percent) > 0 else "faster"))
    tally.add(verdicts[0], verdicts[1], 1 + float(percent) / 100, seconds)


def contest(kernel: str, machine: str, runs: dict[str, int]) -> None:
    tallies = {tool: Tally() for tool in runs}
    warmups = []
    for run in range(runs["kernmark"]):
        results, seconds = kernmark(kernel, run)
        same, changed = results["comparisons"]
        tallies["kernmark"].add(same["verdict"], changed["verdict"], changed["ratio"], seconds)
        warmups += [row["warmup"]["time_ns"] / 1e6 for row in results["results"]]
        for tool, trial in (("criterion", criterion_trial), ("tango-bench", tango_trial)):
            if len(tallies[tool].seconds) * runs["kernmark"] < (run + 1) * runs[tool]:
                trial(kernel, tallies[tool])
    for tool, tally in tallies.items():
        if count := len(tally.seconds):
            share = median(tally.seconds) / median(tallies["criterion"].seconds or [float("nan")])
            cells = [
                f"{kernel} | {machine} | {tool}",
                f"{tally.false} of {count} | {tally.found} of {count}",
                f"{median(tally.ratios):.3f} ({min(tally.ratios):.3f} to {max(tally.ratios):.3f})",
                f"{median(tally.seconds):.2f} s (most {max(tally.seconds):.2f}) | {share:.3f}",
                f"{median(warmups):.0f} ms" if tool == "kernmark" else "",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


def recurring(machine: str, runs: int) -> None:
    """A cost that comes back now and then, and doubles the mean."""
    for every, is_random in ((8, False), (64, False), (1000, False), (64, True)):
        axes = f"--axis=every={every}", f"--axis=is_random={is_random:d}"
        done = [kernmark("recurring", run, *axes) for run in range(runs)]
        found = sum(results["comparisons"][0]["verdict"] == "slower" for results, _ in done)
        when = f"one call in {every}" + ", at random" * is_random
        seconds = median(seconds for _, seconds in done)
        print(f"| A cost on {when}, {machine} | Found in {found} of {runs}, in {seconds:.1f} s |")


def slow_start(machine: str, runs: int) -> None:
    medians = [kernmark("slow-start", run)[0]["results"][0]["time"] for run in range(runs)]
    low, high = (pick(time["median_ns"] for time in medians) / 1e6 for pick in (min, max))
    print(f"| slow-start's median, {machine}, {runs} runs | {low:.4f} to {high:.4f} ms |")


def overheads() -> None:
    with tempfile.TemporaryDirectory() as home:
        criterion(home, "empty", "--save-baseline")
        theirs = criterion_estimate(home, "old", "slope")
        ours = float(timed(RELEASE / "examples" / "empty_closure")[0])
        print(f"| An empty closure | {ours:.3f} ns; criterion {theirs:.3f} ns |")

        stored = Path(home, "million.json")
        options = ["--count=1000000", f"--json={stored}"]
        for what, args in (
            ("Taking, analysing and saving", ["run", str(HERE / "cases" / "tiny.toml"), *options]),
            ("Reading and comparing twice", ["compare", str(stored), str(stored)]),
        ):
            start = time.monotonic()
            process = subprocess.Popen([RELEASE / "kernmark", *args], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status != 0:
                sys.exit(f"kernmark {args} failed")
            seconds, megabytes = time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6
            print(f"| {what} a million samples | {seconds:.2f} s, {megabytes:.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40, help="of kernmark")
    parser.add_argument("--criterion-runs", type=int, default=40, help="each takes half a minute")
    parser.add_argument("--tango-runs", type=int, default=40)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    runs = {"kernmark": args.runs, "criterion": args.criterion_runs, "tango-bench": args.tango_runs}
    build = ["cargo", "build", "--release", "--locked"]
    subprocess.run([*build, "--workspace", "--bins", "--examples"], cwd=HERE, check=True)
    subprocess.run(build, cwd=HERE / "peers", check=True)

    machines = {"quiet": 0, "busy": len(os.sched_getaffinity(0))}
    heads = "False verdicts | Change found | Its ratio | Time | Share of criterion's | Warm-up"
    print(f"| Kernel | Machine | Tool | {heads} |\n{'|---' * 9}|")
    for kernel in (own for own in CHANGED if own in args.only):
        for machine, count in machines.items():
            with neighbours(count):
                contest(kernel, machine, runs)
    print("\n| What | Measured |\n|---|---|")
    for machine, count in machines.items():
        with neighbours(count):
            if "recurring" in args.only:
                recurring(machine, args.runs)
            if "others" in args.only:
                slow_start(machine, max(1, args.runs // 8))
    if "others" in args.only:
        overheads()


if __name__ == "__main__":
    main()
