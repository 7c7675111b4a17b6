"""Counts the honest kernels that kernmark's check refuses, and the broken ones that it passes.

eval "$(scripts/vendor-env)"; "$KERNMARK_FRAMEWORKS" benchmarks/checks/run.py [--seeds 20] [NAME...]

Each file in operations/ has a reference, variants `honest_*` that differ from it only by rounding,
and variants `broken_*` with a fault. A row is one variant in one type under one seed. The Python
rows are also judged by fixed tolerances, on the same inputs and on every output, gradients and
changed arguments included. KernelBench's is 1e-4 in f32 and 1e-2 in 16 bits; its first releases
had 1e-2 in f32 too.

A fault's size is that of its worst element on the declared inputs, in spreads: how far the
reference moves when its inputs are nudged by a unit in their last place. Some faults are no larger
than rounding in 16 bits, and some show only on other inputs or weights.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
KERNMARK = HERE.parents[1] / "target/release/kernmark"
FILES = {
    path.stem: path
    for pattern in ("[!_]*.py", "*.toml")
    for path in sorted((HERE / "operations").glob(pattern))
}
TYPES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}

# A fault is large beyond so many spreads, or so many integers or fp8 values that no nudge moves.
LARGE = 10


class Key(NamedTuple):
    operation: str
    type: str
    variant: str
    seed: int


@dataclass
class Row:
    key: Key
    result: dict[str, Any]
    # What peers.py found. A row in C has none.
    peer: dict[str, Any] | None

    @property
    def is_honest(self) -> bool:
        return self.key.variant.startswith("honest_")

    @property
    def outcome(self) -> str:
        """`passed`, `warned`, `unverified`, `refused`, or `unjudged` for a row that did not run."""
        if any(own["code"] == "differs-outside-range" for own in self.result.get("warnings", [])):
            return "warned"
        if self.result["status"] == "ok":
            return "passed" if self.result["verification"] == "passed" else "unverified"
        return "refused" if self.result["status"] == "wrong" else "unjudged"

    @property
    def size(self) -> float:
        return max(self.peer["spreads"], self.peer["codes"]) if self.peer else 0

    def account(self) -> str:
        parts = []
        if self.peer:
            parts.append(f"{self.peer['spreads']:.3g} spreads")
            if self.peer["codes"]:
                parts.append(f"{self.peer['codes']} stable elements differ")
        if (spreads := (self.result.get("accuracy") or {}).get("spreads")) is not None:
            parts.append(f"{spreads:.3g} spreads by kernmark")
        if reason := self.result.get("reason"):
            parts.append(reason)
        parts += [f"{own['code']}: {own['message']}" for own in self.result.get("warnings") or []]
        return "; ".join(parts) or "no reason given"


def verify(kernmark: str, python: str, names: list[str], seed: int) -> dict[Key, dict[str, Any]]:
    options = ["--verify-only", "--seed", str(seed), "--python", python, "--json", "-"]
    command = [kernmark, "run", *(str(FILES[name]) for name in names), *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    # The broken rows make the status 1.
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"kernmark ended with status {done.returncode}:\n{done.stderr}")
    found = {}
    for result in json.loads(done.stdout)["results"]:
        (word,) = result["text_axes"].values()
        found[Key(result["workload"], TYPES.get(word, word), result["variant"], seed)] = result
    if missing := set(names) - {key.operation for key in found}:
        sys.exit(f"kernmark gave no rows for {', '.join(sorted(missing))}:\n{done.stderr}")
    return found


def measure(kernmark: str, python: str, names: list[str], seeds: int) -> list[Row]:
    in_python = [name for name in names if FILES[name].suffix == ".py"]
    results: dict[Key, dict[str, Any]] = {}
    with tempfile.TemporaryFile() as output:
        command = [python, str(HERE / "peers.py"), f"--seeds={seeds}", *in_python]
        with subprocess.Popen(command, stdout=output) as process:
            for seed in range(1, seeds + 1):
                if process.poll():
                    break
                print(f"Seed {seed} of {seeds}", file=sys.stderr)
                results |= verify(kernmark, python, names, seed)
        if process.returncode:
            sys.exit(f"peers.py failed; does {python} have torch? --python names another")
        output.seek(0)
        peers = {
            Key(own["operation"], TYPES[own["type"]], own["variant"], own["seed"]): own
            for own in json.load(output)
        }
    absent = {"status": "missing", "reason": "kernmark gave no such row"}
    return [
        Row(key, results.get(key, absent), peers.get(key))
        for key in sorted(results.keys() | peers.keys())
        if key.variant.startswith(("honest_", "broken_"))
    ]


def by_kernmark(row: Row) -> str:
    return row.outcome


def by_peer(name: str) -> Callable[[Row], str]:
    return lambda row: "passed" if row.peer and row.peer["passes"][name] else "refused"


def print_table(rows: list[Row]) -> None:
    python = [row for row in rows if row.peer]
    checks: list[tuple[str, list[Row], Callable[[Row], str]]] = [
        ("kernmark, C", [row for row in rows if not row.peer], by_kernmark),
        ("kernmark, Python", python, by_kernmark),
    ]
    peers = dict.fromkeys(name for row in rows if row.peer for name in row.peer["passes"])
    checks += [(name, python, by_peer(name)) for name in peers]

    def share(among: list[Row], judge: Callable[[Row], str], outcome: str) -> str:
        return f"{sum(judge(row) == outcome for row in among)} of {len(among)}" if among else ""

    print("| Type | Check | Honest refused | Broken passed | Large passed | Broken warned of |")
    print("|---|---|---|---|---|---|")
    for word in TYPES.values():
        for name, judged, judge in checks:
            honest = [row for row in judged if row.key.type == word and row.is_honest]
            broken = [row for row in judged if row.key.type == word and not row.is_honest]
            cells = [
                share(honest, judge, "refused"),
                share(broken, judge, "passed"),
                share([row for row in broken if row.size > LARGE], judge, "passed"),
                share(broken, judge, "warned") if judge is by_kernmark else "",
            ]
            if judged:
                print(f"| {word} | {name} | {' | '.join(cells)} |")
    print(f"\nA large fault is one of over {LARGE} spreads, or over {LARGE} stable elements.")


def print_list(title: str, rows: Iterable[Row]) -> None:
    """A line for each variant and type, with its seeds and the account of the furthest of them."""
    groups = defaultdict(list)
    for row in rows:
        groups[f"{row.key.operation}[{row.key.type}]/{row.key.variant}"].append(row)
    print(f"\n{title}: {sum(map(len, groups.values())) or 'none'}")
    for name, group in groups.items():
        seeds = ",".join(str(row.key.seed) for row in group)
        worst = max(group, key=lambda row: row.size)
        print(f"- {name}, seeds {seeds}. Under seed {worst.key.seed}: {worst.account()}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="operations; by default all")
    parser.add_argument("--kernmark", default=str(KERNMARK), help="the command")
    parser.add_argument("--seeds", type=int, default=20, help="run under the seeds 1 to SEEDS")
    parser.add_argument("--python", default=sys.executable, help="an interpreter with torch")
    options = parser.parse_args()
    if unknown := set(options.names) - FILES.keys():
        parser.error(f"no operation {', '.join(sorted(unknown))}; there are {', '.join(FILES)}")
    rows = measure(options.kernmark, options.python, options.names or list(FILES), options.seeds)

    def having(outcome: str, is_honest: bool) -> list[Row]:
        return [row for row in rows if row.outcome == outcome and row.is_honest == is_honest]

    print_table(rows)
    unjudged = [row for row in rows if row.outcome == "unjudged"]
    passed = having("passed", is_honest=False)
    print_list("Rows that did not run", unjudged)
    print_list("Honest rows unverified", having("unverified", is_honest=True))
    print_list("Broken rows unverified", having("unverified", is_honest=False))
    print_list("Honest rows warned of", having("warned", is_honest=True))
    print_list("Honest rows refused", having("refused", is_honest=True))
    print_list("Large faults passed", (row for row in passed if row.size > LARGE))
    print_list("Other broken rows passed", (row for row in passed if row.size <= LARGE))
    if unjudged:
        sys.exit("Some rows did not run, so the counts are incomplete.")


if __name__ == "__main__":
    main()
