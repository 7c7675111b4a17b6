"""Sets a summary's idle, compute and overlap beside HolisticTraceAnalysis's, with the time of each.

python benchmarks/trace/beside_hta.py target/release/kernmark FOLDER...    # each holds one run's traces
"""

import json
import logging
import os
import subprocess
import sys
import time
from typing import Any

from hta.trace_analysis import TraceAnalysis

Shares = dict[int, list[float]]


def ours(kernmark: str, folder: str) -> Shares:
    done = subprocess.run(
        [kernmark, "trace", "summary", folder, "--json=-"], capture_output=True, check=True
    )
    shares = {}
    for device in json.loads(done.stdout)["devices"]:
        whole_ns = device["busy_ns"] + device["idle_ns"]
        overlap = device["overlap_ns"] / (device["communication_ns"] or float("nan"))
        own = [device["idle_ns"] / whole_ns, device["compute_ns"] / whole_ns, overlap]
        shares[device["rank"] or 0] = [100 * share for share in own]
    return shares


def theirs(folder: str) -> Shares:
    analysis: Any = TraceAnalysis(trace_dir=folder, include_last_profiler_step=True)
    times = analysis.get_temporal_breakdown(visualize=False).set_index("rank")
    overlap = analysis.get_comm_comp_overlap(visualize=False).set_index("rank")
    both = times.join(overlap)[["idle_time_pctg", "compute_time_pctg", "comp_comm_overlap_pctg"]]
    return {rank: list(row) for rank, row in both.iterrows()}


def main() -> None:
    logging.disable()
    # It would round each kernel inwards to whole microseconds, and count the rest as idle.
    os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"
    kernmark, *folders = sys.argv[1:]
    print("| Trace | Rank | Idle, % | Compute, % | Overlap, % | Time |\n|---|---|---|---|---|---|")
    for folder in folders:
        start = time.perf_counter()
        own = ours(kernmark, folder)
        between = time.perf_counter()
        peer = theirs(folder)
        ratio = (between - start) / (time.perf_counter() - between)
        for rank, shares in own.items():
            cells = [f"{a:.2f}; {b:.2f}" for a, b in zip(shares, peer[rank], strict=True)]
            print(f"| {folder} | {rank} | {' | '.join(cells)} | {ratio:.3f} |")


if __name__ == "__main__":
    main()
