"""Tests a built kernmark on this machine's cards. It exits with 1 unless all checks pass in time."""

import argparse
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import kernel_checks as kernels
import python_checks as python
from card import ROOT, Card, Failed, Skipped

# One check may take no longer, so that a hang leaves time for the rest.
CHECK_SECONDS = 120

# So many checks that compare no times share the card.
AT_ONCE = min(8, os.cpu_count() or 1)

NATIVE = ("cuda", "rocm")
KERNELS = (*NATIVE, "wgpu")
PYTHON = ("python",)


class Check(NamedTuple):
    function: Callable[[Card], str]
    backends: tuple[str, ...]
    needs_the_card_alone: bool


def alone(function: Callable[[Card], str], backends: tuple[str, ...]) -> Check:
    return Check(function, backends, needs_the_card_alone=True)


def shared(function: Callable[[Card], str], backends: tuple[str, ...]) -> Check:
    return Check(function, backends, needs_the_card_alone=False)


# The most important come first: statuses, then times, then the rest.
CHECKS = [
    shared(kernels.examples, KERNELS),
    shared(kernels.conformance, (*KERNELS, "tensorrt")),
    shared(kernels.out_of_bounds, NATIVE),
    shared(python.triton_example, PYTHON),
    shared(python.weights, PYTHON),
    shared(python.large_output, PYTHON),
    shared(python.problem, PYTHON),
    shared(python.compare, PYTHON),
    shared(python.cupy, PYTHON),
    shared(python.jax, PYTHON),
    shared(python.numba, PYTHON),
    shared(kernels.model, ("tensorrt",)),
    alone(kernels.launchers, NATIVE),
    alone(kernels.short_launchers, NATIVE),
    alone(python.python_streams, PYTHON),
    alone(python.short_functions, PYTHON),
    alone(python.crowded_card, PYTHON),
    alone(python.cheats, PYTHON),
    shared(python.rounding, PYTHON),
    shared(python.ties, PYTHON),
    shared(python.small_step, PYTHON),
    shared(python.gradient, PYTHON),
    shared(python.other_ranges, PYTHON),
    shared(python.trivial_answer, PYTHON),
    alone(kernels.large_buffers, NATIVE),
    alone(python.python_do_bench, PYTHON),
    alone(python.python_graphs, PYTHON),
    alone(kernels.nvbench, ("cuda",)),
    alone(kernels.explain, NATIVE),
    alone(kernels.do_bench, ("cuda",)),
    alone(kernels.verdicts, NATIVE),
    alone(kernels.peak, KERNELS),
]
BY_NAME = {check.function.__name__: check for check in CHECKS}


class Job(NamedTuple):
    name: str
    backend: str


def run_here(job: Job, kernmark: Path) -> None:
    card = Card(kernmark, job.backend)
    try:
        outcome, finding = "ok", BY_NAME[job.name].function(card)
    except Skipped as why:
        outcome, finding = "skipped", str(why)
    except (Failed, OSError) as why:
        outcome, finding = "FAILED", str(why)
    print(json.dumps({"outcome": outcome, "finding": finding, "rows": card.seen}))


def run_apart(job: Job, kernmark: Path, seconds: float) -> dict[str, Any]:
    """In a process of its own, which leaves nothing on the card and can be stopped."""
    if seconds <= 0:
        return {"outcome": "unreached", "finding": "no time was left"}
    command = [sys.executable, __file__, f"--kernmark={kernmark}", "--job", *job]
    with tempfile.NamedTemporaryFile() as lock:
        variables = dict(os.environ)
        if not BY_NAME[job.name].needs_the_card_alone:
            variables["KERNMARK_LOCK"] = lock.name
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, env=variables, stdout=pipe, stderr=pipe, text=True, start_new_session=True
        ) as process:
            try:
                out, err = process.communicate(timeout=seconds)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                return {"outcome": "FAILED", "finding": f"it was stopped after {seconds:.0f} s"}
    if process.returncode != 0:
        return {"outcome": "FAILED", "finding": err.strip()}
    return dict(json.loads(out.splitlines()[-1]))


def backends_with_cards(kernmark: Path) -> list[str]:
    listed = subprocess.run([kernmark, "devices", "--json=-"], capture_output=True, check=True)
    found = []
    for backend in json.loads(listed.stdout)["backends"]:
        cards = [device["name"] for device in backend["devices"] if device["kind"] == "gpu"]
        print(f"{backend['name']}: {', '.join(cards) or backend['reason'] or 'no card'}")
        if cards:
            found.append(backend["name"])
    return found


def run_all(jobs: list[Job], kernmark: Path, deadline: float, kept: Path) -> list[str]:
    """Prints and keeps each result as it comes. Returns their outcomes."""

    def run(job: Job) -> str:
        start = time.monotonic()
        result = run_apart(job, kernmark, min(CHECK_SECONDS, deadline - start))
        seconds = round(time.monotonic() - start)
        with kept.open("a") as file:
            file.write(json.dumps({**job._asdict(), "seconds": seconds, **result}) + "\n")
        line = f"{job.name}@{job.backend}, {seconds} s: {result['outcome']}: {result['finding']}"
        print(line, flush=True)
        return str(result["outcome"])

    outcomes: list[str] = []
    for is_alone, some in itertools.groupby(jobs, lambda j: BY_NAME[j.name].needs_the_card_alone):
        with ThreadPoolExecutor(1 if is_alone else AT_ONCE) as pool:
            outcomes += pool.map(run, some)
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernmark", type=Path, default=ROOT / "target/release/kernmark")
    parser.add_argument("--only", default=",".join(BY_NAME), help="by default %(default)s")
    parser.add_argument("--seconds", type=float, default=470, help="by default %(default)s")
    parser.add_argument(
        "--keep",
        type=Path,
        default=Path("gpu-check.jsonl"),
        help="the file that each result is added to; by default %(default)s",
    )
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    names = args.only.split(",")
    if not args.kernmark.is_file() or not set(names) <= BY_NAME.keys():
        parser.error(f"--kernmark must be a file, and --only among {', '.join(BY_NAME)}")
    kernmark = args.kernmark.resolve()
    if args.job:
        run_here(Job(*args.job), kernmark)
        return 0

    deadline = time.monotonic() + args.seconds
    present = backends_with_cards(kernmark)
    jobs = [Job(name, own) for name in names for own in BY_NAME[name].backends if own in present]
    outcomes = run_all(jobs, kernmark, deadline, args.keep)
    passed, failed, unreached = map(outcomes.count, ("ok", "FAILED", "unreached"))
    print(f"{passed} passed, {failed} failed, {unreached} not reached")
    return int(failed > 0 or unreached > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main())
