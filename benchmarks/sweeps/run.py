#!/usr/bin/env python3
"""Measures what large sweeps cost: running, merging and reporting them.

Run it after `eval "$(scripts/vendor-env)"` and a release build, with $KERNMARK_PYTHON. It prints a
Markdown table of docs/benchmarks.md.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

KERNMARK = str(Path(__file__).resolve().parents[2] / "target/release/kernmark")
VARIANTS = 4
ONCE = ("--count=1", "--warmup=0")


def measure(*command: str) -> tuple[float, float]:
    """A command's seconds, and the megabytes of its largest process."""
    start = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6


def manifest(targets: int) -> str:
    """Kernels that take next to no time, so that all of a run is overhead."""
    Path("k.c").write_text("void k(unsigned n, const float *x, float *y) { *y = *x + n; }")
    lines = [f"axes.n = {list(range(targets // VARIANTS))}", "verify.reference = 'v0'"]
    for name, role in (("x", "in"), ("y", "out")):
        lines.append(f"buffers.{name} = {{ type = 'f32', shape = [1], role = '{role}' }}")
    step = "entry = 'k', source.c = 'k.c', args = [{ u32 = 'n' }, 'x', 'y']"
    lines += [f"variants.v{number} = [{{ {step} }}]" for number in range(VARIANTS)]
    Path("k.toml").write_text("\n".join(lines))
    return "k.toml"


def shards(count: int) -> list[str]:
    """The first shard of a plan is run. The others are copies of it, renumbered."""
    measure(KERNMARK, "run", manifest(1000 * count), *ONCE, f"--shard=1/{count}", "--json=s.json")
    text = Path("s.json").read_text()
    for shard in range(count):
        run = json.loads(text)
        moved = {}
        for row in run["results"]:
            n = row["axes"]["n"]
            moved[row["id"]] = row["id"].replace(f"n={n}]", f"n={n + shard}]")
            row["id"], row["axes"]["n"], row["shard"] = moved[row["id"]], n + shard, shard + 1
        for pair in run["comparisons"]:
            pair["baseline"], pair["candidate"] = moved[pair["baseline"]], moved[pair["candidate"]]
        for part in run["sweep"]["parts"]:
            part["shard"] = shard + 1
            part["cases"] = {
                f"k[n={place + shard}]": place + shard for place in part["cases"].values()
            }
        Path(f"{shard}.json").write_text(json.dumps(run))
    return [f"{shard}.json" for shard in range(count)]


def whole_results() -> None:
    """Writes 1,000 results with all their samples: ten copies of a run, under ten names."""
    measure(KERNMARK, "run", manifest(100), "--time=20ms", "--warmup=2ms", "--json=run.json")
    text = Path("run.json").read_text()
    copies = [
        json.loads(text.replace('"k[', f'"k{n}[').replace('"k"', f'"k{n}"')) for n in range(10)
    ]
    lists = {
        key: [each for copy in copies for each in copy[key]] for key in ("results", "comparisons")
    }
    Path("run.json").write_text(json.dumps(copies[0] | lists))


def opening_seconds(page: Path) -> float:
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=os.environ["KERNMARK_CHROMIUM"]).new_page()
        start = time.monotonic()
        tab.goto(page.resolve().as_uri())
        tab.screenshot()
        return time.monotonic() - start


def main() -> None:
    print("| What | Measured |\n|---|---|")
    bare = min(measure(KERNMARK, "--version")[0] for _ in range(20))
    for targets in (1000, 10_000):
        seconds, megabytes = measure(KERNMARK, "run", manifest(targets), *ONCE, "--json=run.json")
        each = (
            f"{seconds / targets * 1e3:.1f} ms each, or {seconds / targets / bare:.1f} bare starts"
        )
        print(f"| {targets:,} targets | {seconds:.1f} s, {megabytes:.0f} MB; {each} |", flush=True)

    files = shards(100)
    seconds, megabytes = measure(KERNMARK, "merge", *files, "--json=all.json")
    start = time.monotonic()
    for name in files:
        json.dumps(json.loads(Path(name).read_text()))
    share = f"{seconds / (time.monotonic() - start):.1f} times Python's reading and writing them"
    print(f"| Merging 100 shards of 1,000 | {seconds:.1f} s, {megabytes:.0f} MB; {share} |")

    whole_results()
    seconds, _ = measure(KERNMARK, "report", "run.json", "--html=run.html")
    page = Path("run.html")
    size = f"{page.stat().st_size / 1e6:.1f} MB, opened in {opening_seconds(page):.1f} s"
    print(f"| A page of 1,000 results | Written in {seconds:.2f} s, {size} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
