"""Sets kernmark's verdicts on Python functions beside those of torch.utils.benchmark and timeit.

eval "$(scripts/vendor-env)"; "$KERNMARK_FRAMEWORKS" benchmarks/python/run.py [--runs 40]
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
KERNMARK = ROOT / "target/release/kernmark"
MARGIN = 0.01

os.environ["KERNMARK_BINARY"] = str(KERNMARK)
sys.path.insert(0, str(ROOT / "backend-python/python"))
kernmark = importlib.import_module("kernmark")
sys.path.append(str(HERE.with_name("verdicts")))
neighbours = importlib.import_module("neighbour").neighbours
functions = importlib.import_module("functions")


# The verdicts on the same function, and on the one with more work.
Verdicts = list[str]


def from_command(seed: int) -> Verdicts:
    words = ["run", str(HERE / "functions.py"), f"--seed={seed}", f"--python={sys.executable}"]
    said = subprocess.check_output([str(KERNMARK), *words, "--json=-", "--log-level=none"])
    return [own["verdict"] for own in json.loads(said)["comparisons"]]


def beside_a_neighbour(seed: int) -> Verdicts:
    with neighbours(len(os.sched_getaffinity(0))):
        return from_command(seed)


def from_compare(seed: int) -> Verdicts:
    three = functions.plain, functions.same, functions.more
    return [row.verdict for row in kernmark.compare(*three, inputs=functions.inputs, seed=seed)][1:]


def of_peer(measure: Callable[[dict[str, Any]], float]) -> Callable[[int], Verdicts]:
    """The peers give no verdict, so theirs is any ratio past kernmark's margin."""

    def verdicts(_: int) -> Verdicts:
        x = functions.inputs()
        old, *others = (
            measure({"f": getattr(functions, own), "x": x}) for own in ("plain", "same", "more")
        )
        return [
            "slower" if new > old * (1 + MARGIN) else "faster" if new < old * (1 - MARGIN) else ""
            for new in others
        ]

    return verdicts


def by_torch(names: dict[str, Any]) -> float:
    timer = importlib.import_module("torch.utils.benchmark").Timer("f(x)", globals=names)
    return float(timer.blocked_autorange().median)


def by_timeit(names: dict[str, Any]) -> float:
    return min(timeit.repeat("f(x)", globals=names, number=500))


TOOLS: dict[str, Callable[[int], Verdicts]] = {
    "kernmark run": from_command,
    "kernmark run, busy": beside_a_neighbour,
    "kernmark.compare": from_compare,
    "torch.utils.benchmark": of_peer(by_torch),
    "timeit": of_peer(by_timeit),
}


def loop_cost() -> str:
    def nothing(x: float) -> float:
        return x

    ours = kernmark.compare(nothing, inputs=1.0)[0].median_ns
    names = {"nothing": nothing}
    theirs = min(timeit.repeat("f(1.0)", "f = nothing", number=1_000_000, globals=names)) * 1e3
    return f"An empty function: {ours:.1f} ns, and {theirs:.1f} ns under timeit."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    runs = parser.parse_args().runs
    found: dict[str, list[tuple[str, str, float]]] = {tool: [] for tool in TOOLS}
    importing = []
    for seed in range(runs):
        for tool, verdicts in TOOLS.items():
            begun = time.monotonic()
            same, more = verdicts(seed)
            found[tool].append((same, more, time.monotonic() - begun))
        if seed % 8 == 0:
            importing.append(
                timeit.timeit(lambda: os.system(f"{sys.executable} -c 'import torch'"), number=1)
            )

    print("| | False verdicts | +5% found | Seconds for both |\n|---|---|---|---|")
    for tool, rows in found.items():
        false = sum(same in ("faster", "slower") for same, _, _ in rows)
        slower = sum(more == "slower" for _, more, _ in rows)
        seconds = statistics.median(took for _, _, took in rows)
        print(f"| `{tool}` | {false} of {runs} | {slower} of {runs} | {seconds:.1f} |")
    print(f"\n`python -c 'import torch'` takes {statistics.median(importing):.1f} s. {loop_cost()}")


if __name__ == "__main__":
    main()
