"""Tests a built kernmark on each real card of this machine. It exits with 1 if a check fails."""

import argparse
import importlib.metadata
import importlib.util
import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import peers

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples"
KERNELS = ("cuda", "rocm", "wgpu")


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


def require(holds: bool, finding: str) -> str:
    if not holds:
        raise Failed(finding)
    return finding


@dataclass
class Card:
    """The first card of one backend."""

    kernmark: Path
    backend: str

    def call(self, *words: object) -> Any:
        selection = [f"--backend={self.backend}", "--device=gpu", "--json=-"]
        command = [str(self.kernmark), *map(str, words), *selection]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        require(done.stdout.startswith("{"), f"{command} gave no result: {done.stderr}")
        return json.loads(done.stdout)

    def rows(self, *words: object) -> list[Any]:
        return [row for row in self.call("run", *words)["results"] if row["status"] != "skipped"]

    def timed(self, *words: object) -> list[Any]:
        rows = self.rows(*words)
        faults = [
            f"{row['id']}: {row['reason']}" for row in rows if row["verification"] != "passed"
        ]
        require(bool(rows) and not faults, "; ".join(faults) or "nothing ran")
        require(all(row["time"] for row in rows), str([row["reason"] for row in rows]))
        return rows


def conformance(card: Card) -> str:
    findings = card.call("conformance")["findings"]
    faults = [f"{each['rule']}: {each['fault']}" for each in findings if each["fault"]]
    return require(bool(findings) and not faults, "; ".join(faults) or f"{len(findings)} rules")


def examples(card: Card) -> str:
    manifests = [own for own in EXAMPLES.glob("*/[a-z]*.toml") if own.parent.name != "walkthrough"]
    rows = card.timed(*sorted(manifests), "--profile")
    unclocked = [row["id"] for row in rows if row["time"]["clock"] != "device" or not row["layers"]]
    require(not unclocked, f"no device time or no profile: {unclocked}")
    return f"{len(rows)} targets"


def out_of_bounds(card: Card) -> str:
    rows = card.rows(HERE / "checks.toml", "--variant=past,wild,plain", "--count=3")
    found = {row["variant"]: row["status"] for row in rows}
    # ROCm 6 aborts the process where CUDA returns a status.
    wild = ("failed", "crashed") if card.backend == "rocm" else ("failed",)
    holds = found["plain"] == "ok" and found["past"] == "wrong" and found["wild"] in wild
    return require(holds, str(found))


def verdicts(card: Card) -> str:
    def verdict(seed: int) -> str:
        run = card.call("run", HERE / "checks.toml", "--variant=plain,same", f"--seed={seed}")
        require(bool(run["comparisons"]), str([row["reason"] for row in run["results"]]))
        return str(run["comparisons"][0]["verdict"])

    false = sum(verdict(seed) in ("faster", "slower") for seed in range(20))
    return require(false == 0, f"{false} false verdicts in 20 runs")


def large_buffers(card: Card) -> str:
    """The answers are the host's, so passing shows that the card made the same inputs."""
    words = (HERE / "checks.toml", "--variant=plain,same", f"--axis=n={1 << 26}")
    start = time.monotonic()
    rows = card.timed(*words)
    seconds = time.monotonic() - start
    require(all(row["values"] == "same" for row in rows), "it switched to new values")
    new = card.timed(*words, "--values=new")
    ratio = new[0]["time"]["median_ns"] / rows[0]["time"]["median_ns"]
    return require(
        seconds < 8, f"a verdict in {seconds:.1f} s; new values take {ratio:.3f} as long"
    )


def do_bench(card: Card) -> str:
    ratios = []
    for n in (1 << 24, 1 << 26):
        try:
            theirs_ns = peers.do_bench_ns(HERE / "twice.ptx", n)
        except ImportError as error:
            raise Skipped(f"it needs torch and triton: {error}") from error
        row = card.timed(HERE / "checks.toml", "--variant=ptx", f"--axis=n={n}", "--cache=cold")[0]
        ratios.append((theirs_ns, row["time"]["median_ns"] / theirs_ns))
    finding = ", ".join(f"{ratio:.3f} of its {ns / 1e3:.1f} µs" for ns, ratio in ratios)
    return require(all(abs(ratio - 1) <= 0.02 for ns, ratio in ratios if ns > 20e3), finding)


def launchers(card: Card) -> str:
    rows = {row["variant"]: row for row in card.rows(HERE / "launchers.toml", "--profile")}
    found = {
        name: (row["status"], "no gate" in (row["mode"] or ""), (row["time"] or {}).get("clock"))
        for name, row in rows.items()
    }
    expected = {
        "queues": ("ok", False, "device"),
        "waits": ("ok", True, "device"),
        "strays": ("ok", True, "host"),
        "too_wide": ("failed", False, None),
    }
    require(found == expected, f"{found}; {[row['reason'] for row in rows.values()]}")
    return f"a profile shows {[layer['name'] for layer in rows['queues']['layers']]}"


def nvbench(card: Card) -> str:
    try:
        for package in ("cuda-bench", "torch"):
            importlib.metadata.version(package)
    except ImportError as error:
        raise Skipped(f"it needs cuda-bench and torch: {error}") from error
    ratios = []
    for n in (1 << 24, 1 << 26):
        theirs = peers.nvbench_ns(HERE / "launchers.cu", n)
        for cache, theirs_ns in zip(("cold", "warm"), theirs, strict=True):
            options = ("--variant=queues", f"--axis=n={n}", f"--cache={cache}")
            row = card.timed(HERE / "launchers.toml", *options)[0]
            ratios.append((cache, theirs_ns, row["time"]["mean_ns"] / theirs_ns))
    finding = ", ".join(f"{cache} {ratio:.3f} of {ns / 1e3:.1f} µs" for cache, ns, ratio in ratios)
    return require(all(abs(ratio - 1) <= 0.02 for _, ns, ratio in ratios if ns > 20e3), finding)


def python_rows(card: Card, file: Path, *words: object) -> list[Any]:
    if not all(map(importlib.util.find_spec, ("torch", "triton"))):
        raise Skipped("it needs torch and triton")
    return card.rows(file, f"--python={sys.executable}", *words)


def python_streams(card: Card) -> str:
    rows = {row["variant"]: row for row in python_rows(card, HERE / "functions.py", "--profile")}
    found = {name: (row["status"], "no gate" in (row["mode"] or "")) for name, row in rows.items()}
    expected = {
        "queues": ("ok", False),
        "waits": ("ok", True),
        "strays": ("ok", True),
        "unwritten": ("wrong", False),
    }
    require(found == expected, f"{found}; {[row['reason'] for row in rows.values()]}")
    times = {name: row["time"]["median_ns"] for name, row in rows.items() if row["time"]}
    require(min(times.values()) > 0.95 * times["queues"], f"a false speed-up: {times}")
    layers = [layer["name"] for layer in rows["queues"]["layers"]]
    return require(
        rows["queues"]["time"]["clock"] == "device" and bool(layers), f"{times}, {layers}"
    )


def python_do_bench(card: Card) -> str:
    ratios = []
    for n in (1 << 24, 1 << 26):
        options = ("--variant=queues", f"--axis=n={n}", "--cache=cold")
        row = python_rows(card, HERE / "functions.py", *options)[0]
        require(bool(row["time"]), str(row["reason"]))
        ratios.append(row["time"]["median_ns"] / peers.do_bench_of_torch_ns(n))
    return require(all(abs(ratio - 1) <= 0.02 for ratio in ratios), f"{ratios} of its times")


def triton_example(card: Card) -> str:
    rows = python_rows(card, EXAMPLES / "triton" / "softmax.py")
    faults = [f"{row['id']}: {row['reason']}" for row in rows if row["status"] != "ok"]
    return require(bool(rows) and not faults, "; ".join(faults) or f"{len(rows)} targets")


def problem(card: Card) -> str:
    folder = EXAMPLES / "problem"
    rows = python_rows(card, folder / "1_scaled_relu.py", "--candidate", folder / "candidates")
    found = {row["variant"]: row["status"] for row in rows}
    return require(found == {"reference": "ok", "in_place": "ok", "no_relu": "wrong"}, str(found))


def explain(card: Card) -> str:
    """A large saxpy is bound by memory on any card, and the profiler's counters must say so."""
    words = (HERE / "checks.toml", "--variant=plain", f"--axis=n={1 << 26}", "--explain")
    found = card.timed(*words)[0]["explanation"]
    excuses = [note for note in found["notes"] if "without" in note or "for root" in note]
    if excuses:
        raise Skipped(excuses[0])
    said = " ".join(found["findings"] + found["notes"])
    return require("` is bound by memory" in said, said)


def peak(card: Card) -> str:
    found = card.call("peak")
    require(not found["failures"], str(found["failures"]))
    ours = found["peaks"][0]["bytes_per_second"]
    finding = f"{ours / 1e9:.0f} GB/s, {found['peaks'][0]['flops_per_second']}"
    if card.backend != "cuda":
        return finding
    share = ours / peers.driver_copy_bytes_per_second()
    return require(share >= 0.98, f"{finding}; {share:.1%} of the driver's copy")


def model(card: Card) -> str:
    row = card.timed(EXAMPLES / "model" / "encoder.onnx", "--profile")[0]
    phases = [phase["name"] for phase in row["phases"]]
    return require(bool(row["layers"] and phases), f"{len(row['layers'])} layers, {phases}")


CHECKS: list[tuple[Callable[[Card], str], tuple[str, ...]]] = [
    (conformance, (*KERNELS, "tensorrt")),
    (examples, KERNELS),
    (out_of_bounds, ("cuda", "rocm")),
    (verdicts, ("cuda", "rocm")),
    (large_buffers, ("cuda", "rocm")),
    (do_bench, ("cuda",)),
    (launchers, ("cuda", "rocm")),
    (nvbench, ("cuda",)),
    (python_streams, ("python",)),
    (python_do_bench, ("python",)),
    (triton_example, ("python",)),
    (problem, ("python",)),
    (explain, ("cuda", "rocm")),
    (peak, KERNELS),
    (model, ("tensorrt",)),
]


def main() -> int:
    names = [check.__name__ for check, _ in CHECKS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--kernmark", type=Path, default=HERE.parents[1] / "target/release/kernmark"
    )
    parser.add_argument("--only", default=",".join(names), help="by default %(default)s")
    args = parser.parse_args()
    if not args.kernmark.is_file() or not set(args.only.split(",")) <= set(names):
        parser.error(f"--kernmark must be a file, and --only among {', '.join(names)}")

    kernmark = args.kernmark.resolve()
    listed = subprocess.run([kernmark, "devices", "--json=-"], capture_output=True, check=True)
    outcomes = []
    for backend in json.loads(listed.stdout)["backends"]:
        name = backend["name"]
        checks = [check for check, backends in CHECKS if name in backends]
        cards = [device["name"] for device in backend["devices"] if device["kind"] == "gpu"]
        if checks:
            print(f"{name}: {', '.join(cards) or 'skipped: ' + (backend['reason'] or 'no card')}")
        for check in checks if cards else []:
            if check.__name__ not in args.only.split(","):
                continue
            try:
                outcome, finding = "ok", check(Card(kernmark, name))
            except Skipped as why:
                outcome, finding = "skipped", str(why)
            except (Failed, OSError) as why:
                outcome, finding = "FAILED", str(why)
            outcomes.append(outcome)
            print(f"  {check.__name__}: {outcome}: {finding}", flush=True)
    print(f"{outcomes.count('ok')} passed, {outcomes.count('FAILED')} failed")
    return int("FAILED" in outcomes or "ok" not in outcomes)


if __name__ == "__main__":
    sys.exit(main())
