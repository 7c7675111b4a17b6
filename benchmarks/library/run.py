#!/usr/bin/env python3
"""Puts criterion's estimate through the adapter beside kernmark's own, and builds the core cold.

It prints a Markdown table of docs/benchmarks.md, and needs only Rust and Python.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[2]
CHAIN = str(ROOT / "benchmarks/verdicts/cases/chain.toml")
ROUNDS = 21


def output(*command: str, **variables: str) -> str:
    environment = os.environ | variables
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True)


def ratio(bench: str, home: str) -> float:
    """Both are brief, so that the machine's speed has little time to change between them."""
    brief = ("--warm-up-time=0.1", "--measurement-time=0.5", "--nresamples=1001", "--noplot")
    output(bench, "--bench", *brief, "/base@", CRITERION_HOME=home, MANIFEST=CHAIN)
    estimates = json.loads(next(Path(home).rglob("new/estimates.json")).read_text())
    run = output("target/release/kernmark", "run", CHAIN, "--variant=base", "--json=-")
    own_ns = json.loads(run)["results"][0]["time"]["median_ns"]
    return float(estimates["median"]["point_estimate"] / own_ns)


def core_seconds(folder: Path) -> float:
    (folder / "src").mkdir()
    (folder / "src/lib.rs").write_text((ROOT / "core/examples/minimal.rs").read_text())
    (folder / "Cargo.lock").write_text((ROOT / "Cargo.lock").read_text())
    package = "package = { name = 'plugin', edition = '2024' }"
    core = f"dependencies.kernmark-core.path = {json.dumps(str(ROOT / 'core'))}"
    (folder / "Cargo.toml").write_text(f"{package}\n{core}\n")
    start = time.monotonic()
    subprocess.run(["cargo", "build", "-q", "--release"], cwd=folder, check=True)
    return time.monotonic() - start


def main() -> None:
    build = "cargo build -q --release --locked --workspace --all-targets --message-format=json"
    built = map(json.loads, output(*build.split()).splitlines())
    programs = {
        each["target"]["name"]: each["executable"] for each in built if each.get("executable")
    }
    with tempfile.TemporaryDirectory() as folder:
        ratios = [ratio(programs["criterion"], folder) for _ in range(ROUNDS)]
        spread = f"{median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"
        print("| What | Measured |\n|---|---|")
        print(f"| criterion's median over kernmark's, for `chain` | {spread} |", flush=True)
        print(f"| A cold release build of a minimal plugin | {core_seconds(Path(folder)):.0f} s |")


if __name__ == "__main__":
    main()
