"""Times `kernmark trace summary` beside Python's json.load and pandas, on 100 MB and 1 GB.

Needs Linux, pandas, 1 GB of temporary disk and, for json.load, 6 GB of memory.
Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import generate

MEMORY_LIMIT_MB = 200
# The time for each byte of the large file, over that of the small one.
GROWTH_LIMIT = 1.25

# Each peer prints the time of its work alone, without Python's start, imports and exit.
JSON_LOAD = """
import json, os, sys, time
start = time.perf_counter()
trace = json.load(open(sys.argv[1]))
print(time.perf_counter() - start, flush=True)
os._exit(0)
"""
PANDAS = """
import sys, time, pandas
start = time.perf_counter()
rows = pandas.read_csv(sys.argv[1])
rows["ns"] = rows.End_Timestamp - rows.Start_Timestamp
rows.groupby("Kernel_Name").ns.agg(["count", "sum", "mean", "min", "max"])
print(time.perf_counter() - start)
"""


@dataclass
class Contest:
    write: Callable[[Path, int], generate.Totals]
    peer_name: str
    peer: str
    ratio_limit: float


CONTESTS = {
    "chrome": Contest(generate.chrome_trace, "json.load", JSON_LOAD, 1 / 5),
    "csv": Contest(generate.kernel_csv, "pandas", PANDAS, 1 / 2),
}


@dataclass
class Run:
    seconds: float
    peak_mb: float
    output: bytes


def run(command: list[str]) -> Run:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            sys.exit(f"{command[0]} ended with status {child.returncode}")
        output.seek(0)
        return Run(seconds, usage.ru_maxrss * 1024 / 1e6, output.read())


def summarise(kernmark: str, path: Path, expected: generate.Totals) -> Run:
    result = run([kernmark, "trace", "summary", str(path), "--json", "-", "--log-level", "none"])
    kernels = [g for g in json.loads(result.output)["groups"] if g["kind"] == "dispatch"]
    found = generate.Totals(sum(g["count"] for g in kernels), sum(g["total_ns"] for g in kernels))
    if found != expected:
        sys.exit(f"the summary has {found}, but the file has {expected}")
    return result


def measure(kernmark: str, name: str, megabytes: int, rounds: int) -> tuple[float, bool]:
    """Prints one row. Gives kernmark's time, and whether it met the targets at this size."""
    contest = CONTESTS[name]
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace"
        expected = contest.write(path, megabytes * 10**6)
        # Writing the file back to disk would compete with the first rounds.
        with path.open() as written:
            os.fsync(written.fileno())
        for _ in range(rounds):
            ours.append(summarise(kernmark, path, expected))
            theirs.append(run([sys.executable, "-c", contest.peer, str(path)]))
    seconds = statistics.median(each.seconds for each in ours)
    peer_seconds = statistics.median(float(each.output) for each in theirs)
    peak_mb, ratio = max(each.peak_mb for each in ours), seconds / peer_seconds
    print(
        f"{name} {megabytes} MB: kernmark {seconds:.2f} s in {peak_mb:.0f} MB;"
        f" {contest.peer_name} {peer_seconds:.2f} s in {theirs[0].peak_mb:.0f} MB;"
        f" ratio {ratio:.3f} (at most {contest.ratio_limit})",
        flush=True,
    )
    return seconds, ratio <= contest.ratio_limit and peak_mb < MEMORY_LIMIT_MB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernmark", help="a release build of the program")
    parser.add_argument("--only", choices=list(CONTESTS))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    all_met = True
    for name in [options.only] if options.only else CONTESTS:
        small, _ = measure(options.kernmark, name, 100, options.rounds)
        large, met = measure(options.kernmark, name, 1000, options.rounds)
        met = met and large / small <= 10 * GROWTH_LIMIT
        verdict = "targets met" if met else "TARGET MISSED"
        print(f"{name}: 10 times the bytes take {large / small:.1f} times as long; {verdict}")
        all_met = all_met and met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
