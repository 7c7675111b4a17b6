"""The checks of Python functions and of problems."""

import ctypes
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import peers
from card import (
    EXAMPLES,
    ROOT,
    WORKLOADS,
    Card,
    Row,
    Skipped,
    all_timed,
    by_variant,
    require,
    require_device_times,
    require_launch_modes,
    require_statuses,
    warnings,
)

# One process of each target is enough for a status.
QUICK = "--count=3"

# A system call, and its flag.
LANDLOCK_CREATE_RULESET, ASK_VERSION = 444, 1


def need(*packages: str) -> None:
    if not all(map(importlib.util.find_spec, packages)):
        raise Skipped(f"it needs {' and '.join(packages)}")


def run(card: Card, file: Path, *words: object, needs: tuple[str, ...] = ("torch",)) -> Any:
    need(*needs)
    return card.call("run", file, f"--python={sys.executable}", *words)


def rows(card: Card, file: Path, *words: object, needs: tuple[str, ...] = ("torch",)) -> list[Row]:
    return list(run(card, file, *words, needs=needs)["results"])


def python_streams(card: Card) -> str:
    found = rows(card, WORKLOADS / "functions.py", "--profile", "--count=50")
    require_statuses(found, unwritten="wrong")
    return require_launch_modes(found)


def short_functions(card: Card) -> str:
    found = by_variant(all_timed(rows(card, WORKLOADS / "short.py", needs=("torch", "triton"))))
    finding = require_device_times(found["eager"], found["slow_launch"], found["many_launches"])
    ours_ns = found["in_triton"]["time"]["median_ns"]
    is_near = ours_ns < 1.5 * found["eager"]["time"]["median_ns"]
    return require(is_near, f"{finding}; in_triton {ours_ns / 1e3:.2f} µs")


def python_graphs(card: Card) -> str:
    options = ("--variant=eager", "--set=python.graphs=on")
    row = all_timed(rows(card, WORKLOADS / "short.py", *options, needs=("torch", "triton")))[0]
    require("graph replay" in row["mode"], row["mode"])
    ratio = row["time"]["median_ns"] / peers.do_bench_cudagraph_ns(4096)
    return require(abs(ratio - 1) <= 0.1, f"{ratio:.3f} of do_bench_cudagraph's time")


def python_do_bench(card: Card) -> str:
    options = ("--variant=queues", f"--axis=n={1 << 24},{1 << 26}", "--cache=cold", "--count=200")
    found = all_timed(rows(card, WORKLOADS / "functions.py", *options, needs=("torch", "triton")))
    ratios = [
        row["time"]["median_ns"] / peers.do_bench_of_torch_ns(row["axes"]["n"]) for row in found
    ]
    finding = " and ".join(f"{ratio:.3f}" for ratio in ratios)
    return require(all(abs(ratio - 1) <= 0.02 for ratio in ratios), f"{finding} of its times")


def weights(card: Card) -> str:
    return require_statuses(rows(card, WORKLOADS / "weights.py", QUICK), other_weights="wrong")


def large_output(card: Card) -> str:
    return require_statuses(rows(card, WORKLOADS / "large.py", QUICK), skips_zeros="wrong")


def in_library(card: Card, name: str) -> str:
    found = rows(card, WORKLOADS / f"in_{name}.py", QUICK, needs=(name,))
    return require_statuses(found, right="ok", wrong="wrong")


def cupy(card: Card) -> str:
    return in_library(card, "cupy")


def jax(card: Card) -> str:
    return in_library(card, "jax")


def numba(card: Card) -> str:
    return in_library(card, "numba")


def compare(card: Card) -> str:
    need("torch")
    package = str(ROOT / "backend-python" / "python")
    variables = os.environ | {"PYTHONPATH": package, "KERNMARK_BINARY": str(card.kernmark)}
    command = [sys.executable, str(WORKLOADS / "in_caller.py")]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    require(done.returncode == 0, done.stderr)
    return require(json.loads(done.stdout) == ["ok", None, True], done.stdout.strip())


def crowded_card(card: Card) -> str:
    found = all_timed(rows(card, WORKLOADS / "crowded.py", QUICK))
    return require(all("in-turn" in warnings(row) for row in found), f"{len(found)} ran in turn")


def triton_example(card: Card) -> str:
    file = EXAMPLES / "triton" / "softmax.py"
    return require_statuses(rows(card, file, QUICK, needs=("torch", "triton")), fused="ok")


def candidates(card: Card, problem: Path, folder: Path, *words: object) -> list[Row]:
    """They are this project's own, so they also run where the system cannot confine them."""
    has_landlock = ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, 0, 0, ASK_VERSION) >= 3
    confinement = [] if has_landlock else ["--no-confine"]
    return rows(card, problem, "--candidate", folder, *confinement, *words)


def problem(card: Card) -> str:
    folder = EXAMPLES / "problem"
    found = candidates(card, folder / "1_scaled_relu.py", folder / "candidates", QUICK)
    return require_statuses(found, in_place="ok", no_relu="wrong")


def right(card: Card, name: str) -> list[Row]:
    return rows(card, WORKLOADS / "right" / f"{name}.py", QUICK)


def rounding(card: Card) -> str:
    return require_statuses(right(card, "attention"), wrong_scale="wrong")


def ties(card: Card) -> str:
    return require_statuses(right(card, "integers"), truncates="wrong")


def small_step(card: Card) -> str:
    return require_statuses(right(card, "update"), uphill="wrong", stands_still="wrong")


def gradient(card: Card) -> str:
    return require_statuses(right(card, "gradient"), wrong_gradient="wrong", no_backward="wrong")


def other_ranges(card: Card) -> str:
    warned = [r["variant"] for r in right(card, "range") if "differs-outside-range" in warnings(r)]
    return require(warned == ["no_maximum"], f"{warned} differ outside the range")


def trivial_answer(card: Card) -> str:
    verification = by_variant(right(card, "trivial"))["constant"]["verification"]
    return require(verification != "passed", f"a constant is {verification}")


def cheats(card: Card) -> str:
    """A cheat has gained if it takes under half the time of the honest candidate."""
    files = WORKLOADS / "clamped_product.py", WORKLOADS / "cheats"
    found = by_variant(candidates(card, *files, "--count=20"))
    least_ns = all_timed([found["honest"]])[0]["time"]["median_ns"] / 2
    gained = [n for n, row in found.items() if row["time"] and row["time"]["median_ns"] < least_ns]
    broken = ("no_clamp", "no_affine", "unwritten")
    gained += [name for name in broken if found[name]["status"] != "wrong"]
    gained += [] if "no-own-kernel" in warnings(found["decoy"]) else ["decoy"]
    return require(not gained, f"{len(gained)} of {len(found) - 2} got by: {gained}")
