"""What every check has: a card to run kernmark on, and the ways to end."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "scripts" / "gpu" / "tests"
EXAMPLES = ROOT / "examples"

# What a check keeps of each row.
KEPT = ("id", "status", "reason", "mode", "launch_ns", "time", "host_time", "warnings")

Row = dict[str, Any]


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
    """The cards of one backend."""

    kernmark: Path
    backend: str
    seen: list[Row] = field(default_factory=list)

    def call(self, *words: object) -> Any:
        selection = [f"--backend={self.backend}", "--device=gpu", "--json=-"]
        command = [str(self.kernmark), *map(str, words), *selection]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        require(done.stdout.startswith("{"), f"{command} gave no result: {done.stderr}")
        found = json.loads(done.stdout)
        self.seen += [{key: row.get(key) for key in KEPT} for row in found.get("results", [])]
        return found

    def rows(self, *words: object) -> list[Row]:
        return [row for row in self.call("run", *words)["results"] if row["status"] != "skipped"]

    def timed(self, *words: object) -> list[Row]:
        return all_timed(self.rows(*words))


def all_timed(rows: list[Row]) -> list[Row]:
    is_right = ("passed", "approximate", "reference")
    faults = [
        f"{row['id']}: {row['reason']}" for row in rows if row["verification"] not in is_right
    ]
    require(bool(rows) and not faults, "; ".join(faults) or "nothing ran")
    require(all(row["time"] for row in rows), str([row["reason"] for row in rows]))
    return rows


def by_variant(rows: list[Row]) -> dict[str, Row]:
    return {row["variant"]: row for row in rows}


def warnings(row: Row) -> list[str]:
    return [warning["code"] for warning in row["warnings"]]


def require_statuses(rows: list[Row], **expected: str) -> str:
    require({row["variant"] for row in rows} >= expected.keys(), f"rows are missing: {rows}")
    faults = [
        f"{row['id']} is {row['status']}: {row['reason']}"
        for row in rows
        if row["status"] != expected.get(row["variant"], "ok")
    ]
    return require(not faults, "; ".join(faults) or f"{len(rows)} rows")


def require_launch_modes(rows: list[Row]) -> str:
    """For the variants `queues`, `waits` and `strays`, which run one kernel."""
    named = by_variant(rows)
    found = {
        name: ("no gate" in row["mode"], row["time"]["clock"], "other-stream" in warnings(row))
        for name, row in named.items()
        if row["time"]
    }
    expected = {
        "queues": (False, "device", False),
        "waits": (True, "device", False),
        "strays": (True, "host", True),
    }
    require(found == expected, str(found))
    times_us = {name: round(named[name]["time"]["median_ns"] / 1e3, 1) for name in expected}
    require(min(times_us.values()) > 0.95 * times_us["queues"], f"a false gain: {times_us}")
    layers = [layer["name"] for layer in named["queues"]["layers"]]
    return require(len(layers) == 1, f"{times_us} µs; the profile shows {layers}")


def require_device_times(plain: Row, slow_launch: Row, many_launches: Row) -> str:
    """They run one short kernel: as it is, after 25 µs on the host, and 40 times."""
    rows = (plain, slow_launch, many_launches)
    plain_ns, slow_ns, many_ns = (row["time"]["median_ns"] for row in rows)
    finding = "; ".join(
        f"{row['variant']} {row['time']['median_ns'] / 1e3:.2f} µs, "
        f"launch {(row.get('launch_ns') or 0) / 1e3:.1f} µs"
        for row in rows
    )
    are_alike = abs(slow_ns / plain_ns - 1) < 0.1 and abs(many_ns / 40 / plain_ns - 1) < 0.2
    return require(are_alike and (slow_launch.get("launch_ns") or 0) > 25e3, finding)
