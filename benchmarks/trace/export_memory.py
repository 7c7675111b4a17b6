"""Measures the peak memory of `kernmark trace export` on traces of 1 GB.

Needs Linux and 3 GB of temporary disk. Exits with 1 if the target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import generate
from speed import MEMORY_LIMIT_MB, run


@dataclass
class Layout:
    write: Callable[[Path, int], generate.Totals]
    spans_per_kernel: int


LAYOUTS = {
    "chrome": Layout(generate.chrome_trace, 2),
    "kernels": Layout(generate.kernel_csv, 1),
    "calls": Layout(generate.call_csv, 1),
}


def export_peak_mb(kernmark: str, path: Path, form: str, spans: int) -> float:
    command = [kernmark, "trace", "export", str(path), f"--{form}", os.devnull]
    result = run([*command, "--json", "-", "--log-level", "none"])
    exported = json.loads(result.output)["exported"]
    if exported != spans:
        sys.exit(f"{exported} spans were exported, but the file has {spans}")
    return result.peak_mb


def measure(kernmark: str, name: str, megabytes: int) -> bool:
    """Prints a row for each form of export, and says whether both met the target."""
    layout = LAYOUTS[name]
    all_met = True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace"
        spans = layout.write(path, megabytes * 10**6).count * layout.spans_per_kernel
        for form in ["perfetto", "csv"]:
            peak_mb = export_peak_mb(kernmark, path, form, spans)
            met = peak_mb < MEMORY_LIMIT_MB
            verdict = "target met" if met else "TARGET MISSED"
            print(
                f"{name} {megabytes} MB, {spans} spans, --{form}: {peak_mb:.0f} MB; {verdict}",
                flush=True,
            )
            all_met = all_met and met
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernmark", help="a release build of the program")
    parser.add_argument("--only", choices=list(LAYOUTS))
    parser.add_argument("--megabytes", type=int, default=1000)
    options = parser.parse_args()
    names = [options.only] if options.only else list(LAYOUTS)
    met = [measure(options.kernmark, name, options.megabytes) for name in names]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
