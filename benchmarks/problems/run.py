"""Judges an exact copy of each of some problems, and a candidate that returns zeros.

"$KERNMARK_FRAMEWORKS" benchmarks/problems/run.py FOLDER...    # of problems in KernelBench's format
"$KERNMARK_FRAMEWORKS" benchmarks/problems/run.py --many 100   # so many candidates for one problem
"""

import argparse
import ast
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

KERNMARK = Path(__file__).resolve().parents[2] / "target/release/kernmark"

# A problem's sizes are halved until no tensor of it has more elements.
MOST_ELEMENTS = 1 << 16

ZEROS = """
class ModelNew(Model):
    def forward(self, *inputs):
        return torch.zeros_like(super().forward(*inputs))
"""

SMALL = """import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(256, 256)
    def forward(self, x):
        return self.layer(x).relu()
def get_inputs(): return [torch.rand(64, 256)]
def get_init_inputs(): return []
"""


def largest_tensor(tree: ast.Module) -> int | None:
    """`None` where the problem does not hold together at these sizes."""
    names: dict[str, Any] = {"__name__": "problem"}
    try:
        with torch.device("meta"), torch.no_grad():
            exec(compile(tree, "problem", "exec"), names)
            model, inputs = names["Model"](*names["get_init_inputs"]()), names["get_inputs"]()
            tensors = [*inputs, *model.parameters(), model(*inputs)]
    except Exception:
        return None
    counts = [own.numel() for own in tensors if isinstance(own, torch.Tensor)]
    return max(counts) if min(counts) > 0 else None


def cut_down(text: str) -> str:
    """Halves the largest top-level number, with its equals if need be, for as long as that works."""
    tree = ast.parse(text)
    statements = [own for own in tree.body if isinstance(own, ast.Assign)]
    constants = [n for own in statements for n in ast.walk(own) if isinstance(n, ast.Constant)]
    numbers: list[Any] = [own for own in constants if type(own.value) is int]
    while (largest_tensor(tree) or MOST_ELEMENTS + 1) > MOST_ELEMENTS:
        sizes = sorted((own for own in numbers if own.value > 4), key=lambda own: -own.value)
        together = [[own for own in sizes if own.value == size.value] for size in sizes]
        if not any(
            halved(tree, some) for some in [*together, *([own] for own in sizes), sizes] if some
        ):
            break
    return ast.unparse(tree) + "\n"


def halved(tree: ast.Module, numbers: list[Any]) -> bool:
    before = [own.value for own in numbers]
    for own in numbers:
        own.value //= 2
    if largest_tensor(tree):
        return True
    for own, value in zip(numbers, before, strict=True):
        own.value = value
    return False


def judge(folder: Path, problems: str) -> tuple[dict[str, Any], float, int]:
    """With the seconds that it took, and the command's largest resident size in MB."""
    words = ["run", problems, "--candidate=candidates", "--json=r.json", "--log-level=none"]
    begun = time.monotonic()
    command = subprocess.Popen(
        [KERNMARK, *words, f"--python={sys.executable}"], cwd=folder, stdout=subprocess.DEVNULL
    )
    peak_kb = 0
    while command.poll() is None:
        status = Path(f"/proc/{command.pid}/status").read_text().partition("VmHWM:")[2]
        peak_kb = int(status.split()[0]) if status else peak_kb
        time.sleep(1)
    return json.loads((folder / "r.json").read_text()), time.monotonic() - begun, peak_kb >> 10


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def copies_and_zeros(folder: Path, sources: list[Path]) -> None:
    for level, source in enumerate(sources, 1):
        for path in source.glob("*.py"):
            text, number = cut_down(path.read_text()), path.name.partition("_")[0]
            write(folder / f"problems/level{level}" / path.name, text)
            for sample, added in [("copy", "ModelNew = Model\n"), ("zeros", ZEROS)]:
                write(
                    folder / f"candidates/level_{level}_problem_{number}_{sample}.py", text + added
                )
    run, seconds, _ = judge(folder, "problems")
    rows = run["results"]
    copies = [row for row in rows if row["variant"].endswith("_copy")]
    zeros = [row for row in rows if row["variant"].endswith("_zeros")]
    faster = sum(
        own["verdict"] == "faster" for own in run["comparisons"] if "_copy@" in own["candidate"]
    )
    passed = sum(row["status"] == "ok" for row in copies)
    print(
        f"{len(copies)} problems in {seconds:.0f} s. Copies: {passed} pass, {faster} are called faster."
    )
    for row in copies:
        if row["verification"] != "passed":
            why = row["reason"] or [own["message"] for own in row["warnings"]]
            print(f"  the copy of {row['workload']} is {row['verification']}: {why}")
    for row in zeros:
        if row["status"] == "ok":
            print(f"  zeros are {row['verification']} on {row['workload']}")


def many(folder: Path, count: int) -> None:
    write(folder / "small.py", SMALL)
    for number in range(count):
        write(folder / f"candidates/c{number}.py", SMALL + "ModelNew = Model\n")
    run, seconds, megabytes = judge(folder, "small.py")
    verdicts = [own["verdict"] for own in run["comparisons"]]
    print(
        f"{len(verdicts)} candidates in {seconds:.0f} s and {megabytes} MB; {verdicts.count('faster')} called faster."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--many", type=int)
    parser.add_argument("--keep", type=Path, help="a folder for the files and the result")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(os.path.abspath(args.keep or name))
        if args.many:
            many(folder, args.many)
        else:
            copies_and_zeros(folder, args.folders)


if __name__ == "__main__":
    main()
