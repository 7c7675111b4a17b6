#!/usr/bin/env python3
"""Measures what a `call` costs beside an `entry`, and what the cache of compiled code saves.

Run it after a release build and `eval "$(scripts/vendor-env)"`. It prints a table of
docs/benchmarks.md.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def run(manifest: Path, cache: str, *options: str) -> tuple[Any, float]:
    command = [str(ROOT / "target/release/kernmark"), "run", str(manifest), "--json=-", *options]
    environment = os.environ | {"KERNMARK_CACHE": cache, "NVCC": os.environ["KERNMARK_NVCC"]}
    start = time.monotonic()
    done = subprocess.run(command, env=environment, capture_output=True, check=True)
    return json.loads(done.stdout)["results"], time.monotonic() - start


def main() -> None:
    print("| What | Measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as cache:
        entry, *calls = run(HERE / "tiny.toml", cache)[0]
        for row in calls:
            own_ns, entry_ns = row["time"]["median_ns"], entry["time"]["median_ns"]
            print(f"| `{row['variant']}` | {own_ns:.2f} ns; `entry` {entry_ns:.2f} ns |")
        for name, variants in (("blur", "direct,planned"), ("scale", "cpu")):
            manifest = ROOT / f"kernmark/tests/cases/{name}.toml"
            options = ("--backend=cpu-ref", f"--variant={variants}", "--count=1", "--warmup=0")
            first, second = (run(manifest, cache, *options)[1] for _ in range(2))
            print(f"| A whole run of `{name}.toml` | {first:.2f} s, and again {second:.2f} s |")


if __name__ == "__main__":
    main()
