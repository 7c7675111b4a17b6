"""The checks of kernels, launchers and engines."""

import importlib.metadata
import time

import peers
from card import (
    EXAMPLES,
    WORKLOADS,
    Card,
    Skipped,
    by_variant,
    require,
    require_device_times,
    require_launch_modes,
    require_statuses,
)


def conformance(card: Card) -> str:
    findings = card.call("conformance")["findings"]
    faults = [f"{each['rule']}: {each['fault']}" for each in findings if each["fault"]]
    return require(bool(findings) and not faults, "; ".join(faults) or f"{len(findings)} rules")


def examples(card: Card) -> str:
    manifests = [own for own in EXAMPLES.glob("*/[a-z]*.toml") if own.parent.name != "walkthrough"]
    rows = card.timed(*sorted(manifests), "--profile", "--count=3")
    unclocked = [row["id"] for row in rows if row["time"]["clock"] != "device" or not row["layers"]]
    require(not unclocked, f"no device time or no profile: {unclocked}")
    return f"{len(rows)} targets"


def out_of_bounds(card: Card) -> str:
    rows = card.rows(WORKLOADS / "checks.toml", "--variant=past,wild,plain", "--count=3")
    found = {row["variant"]: row["status"] for row in rows}
    # ROCm 6 aborts the process where CUDA returns a status.
    wild = ("failed", "crashed") if card.backend == "rocm" else ("failed",)
    holds = found["plain"] == "ok" and found["past"] == "wrong" and found["wild"] in wild
    return require(holds, str(found))


def verdicts(card: Card) -> str:
    def verdict(seed: int) -> str:
        run = card.call("run", WORKLOADS / "checks.toml", "--variant=plain,same", f"--seed={seed}")
        require(bool(run["comparisons"]), str([row["reason"] for row in run["results"]]))
        return str(run["comparisons"][0]["verdict"])

    false = sum(verdict(seed) in ("faster", "slower") for seed in range(10))
    return require(false == 0, f"{false} false verdicts in 10 runs")


def large_buffers(card: Card) -> str:
    """The answers are the host's, so passing shows that the card made the same inputs."""
    words = (WORKLOADS / "checks.toml", "--variant=plain,same", f"--axis=n={1 << 26}")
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
            theirs_ns = peers.do_bench_ns(WORKLOADS / "twice.ptx", n)
        except ImportError as error:
            raise Skipped(f"it needs torch and triton: {error}") from error
        row = card.timed(
            WORKLOADS / "checks.toml", "--variant=ptx", f"--axis=n={n}", "--cache=cold"
        )[0]
        ratios.append((theirs_ns, row["time"]["median_ns"] / theirs_ns))
    finding = ", ".join(f"{ratio:.3f} of its {ns / 1e3:.1f} µs" for ns, ratio in ratios)
    return require(all(abs(ratio - 1) <= 0.02 for ns, ratio in ratios if ns > 20e3), finding)


def launchers(card: Card) -> str:
    variants = "--variant=queues,waits,strays,too_wide"
    rows = card.rows(WORKLOADS / "launchers.toml", variants, "--profile")
    require_statuses(rows, too_wide="failed")
    return require_launch_modes(rows)


def short_launchers(card: Card) -> str:
    variants = "--variant=queues,slow_launch,many_launches"
    rows = by_variant(card.timed(WORKLOADS / "launchers.toml", variants, "--axis=n=4096"))
    return require_device_times(rows["queues"], rows["slow_launch"], rows["many_launches"])


def nvbench(card: Card) -> str:
    try:
        for package in ("cuda-bench", "torch"):
            importlib.metadata.version(package)
    except ImportError as error:
        raise Skipped(f"it needs cuda-bench and torch: {error}") from error
    ratios = []
    for n in (1 << 24, 1 << 26):
        theirs = peers.nvbench_ns(WORKLOADS / "launchers.cu", n)
        for cache, theirs_ns in zip(("cold", "warm"), theirs, strict=True):
            options = ("--variant=queues", f"--axis=n={n}", f"--cache={cache}")
            row = card.timed(WORKLOADS / "launchers.toml", *options)[0]
            ratios.append((cache, theirs_ns, row["time"]["mean_ns"] / theirs_ns))
    finding = ", ".join(f"{cache} {ratio:.3f} of {ns / 1e3:.1f} µs" for cache, ns, ratio in ratios)
    return require(all(abs(ratio - 1) <= 0.02 for _, ns, ratio in ratios if ns > 20e3), finding)


def explain(card: Card) -> str:
    """A large saxpy is bound by memory on any card, and the profiler's counters must say so."""
    words = (WORKLOADS / "checks.toml", "--variant=plain", f"--axis=n={1 << 26}", "--explain")
    found = card.timed(*words)[0]["explanation"]
    obstacles = [note for note in found["notes"] if "without" in note or "for root" in note]
    if obstacles:
        raise Skipped(obstacles[0])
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
