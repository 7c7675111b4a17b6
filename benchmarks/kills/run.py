#!/usr/bin/env python3
"""Kills runs at random moments, and counts what is lost or left behind.

Run it after a release build. It prints a table of docs/benchmarks.md, and exits with 1 on any fault.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CASES = 12
FAULTS = ("Finished cases lost", "Earlier results lost", "Processes left", "Folders left")


def start(folder: Path, *options: str) -> "subprocess.Popen[bytes]":
    sizes = ",".join(str(size) for size in range(1, CASES + 1))
    command = [str(ROOT / "target/release/kernmark"), "run", f"--axis=n={sizes}", "--count=2"]
    command += [str(ROOT / "kernmark/tests/cases/saxpy.toml"), "--backend=cpu-ref", "--warmup=0"]
    command += ["--json=r.json", "--log-level=info", "--log-file=log", *options]
    environment = os.environ | {"TMPDIR": str(folder / "tmp"), "KERNMARK_CACHE": os.devnull}
    (folder / "log").write_text("")
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)


def cases_begun(folder: Path) -> int:
    return (folder / "log").read_text().count("measuring saxpy")


def processes_in(folder: Path) -> int:
    count = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            count += str(folder).encode() in (process / "cmdline").read_bytes()
    return count


def kill_once(folder: Path, kind: signal.Signals, share: float) -> Counter[str]:
    """Kills a run after a share of its time. It is to replace the result of an earlier one."""
    (folder / "tmp").mkdir()
    begun_at = time.monotonic()
    start(folder).wait()
    seconds, earlier = time.monotonic() - begun_at, (folder / "r.json").read_bytes()

    run = start(folder)
    time.sleep(share * seconds)
    run.send_signal(kind)
    run.wait()
    finished = max(cases_begun(folder) - 1, 0)
    files = [file.read_bytes() for file in folder.glob("r.json*") if file.suffix != ".journal"]
    is_replaced = not json.loads((folder / "r.json").read_text())["interrupted"]
    # A compiler that was at work may take a moment to end.
    time.sleep(0.3)
    processes = processes_in(folder)

    start(folder, "--resume").wait()
    rows = len(json.loads((folder / "r.json").read_text())["results"])
    lost = max(cases_begun(folder) + finished - CASES, 0) + CASES - rows
    left = len(list((folder / "tmp").iterdir()))
    counts = (lost, int(earlier not in files and not is_replaced), processes, left)
    return Counter(dict(zip(FAULTS, counts, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    runs, chance = parser.parse_args().runs, random.Random(1)
    kinds = (signal.SIGINT, signal.SIGHUP, signal.SIGKILL)
    faults: Counter[str] = Counter()
    for number in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            faults += kill_once(Path(folder), kinds[number % len(kinds)], chance.random())
    print(f"| In {runs} killed runs | Count |\n|---|---|")
    for fault in FAULTS:
        print(f"| {fault} | {faults[fault]} |")
    return int(faults.total() > 0)


if __name__ == "__main__":
    sys.exit(main())
