"""What `compare` and `judge` return."""

import dataclasses
import html
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from . import _command
from ._options import in_keywords

Verdict = Literal["faster", "slower", "equivalent", "inconclusive"]


@dataclasses.dataclass(frozen=True)
class Row:
    """What became of one function. A figure that it does not have is `None`."""

    id: str
    workload: str
    variant: str
    axes: dict[str, int | str]
    status: Literal["ok", "wrong", "failed", "timeout", "crashed", "skipped"]
    reason: str | None
    verification: Literal["passed", "failed", "unverified", "approximate", "reference"]
    median_ns: float | None
    launch_ns: float | None
    """On a card, the host's time to queue one call."""
    call_memory_bytes: int | None
    """The most that one call allocates beyond its inputs."""
    verdict: Verdict | None
    """The baseline has none."""
    ratio: float | None
    """Its time over the baseline's."""
    interval: tuple[float, float] | None
    speedup: float | None
    """The baseline's time over its own."""
    warnings: dict[str, str]
    """Each message by its code."""
    own_kernel_share: float | None
    """For a candidate, the share of its time in kernels of its own."""
    confined: bool | None
    feedback: str | None
    """For a candidate, text for whoever must mend or improve it."""


@dataclasses.dataclass(frozen=True)
class Overall:
    """One variant against its baseline over all cases: the geometric mean of its ratios."""

    workload: str
    variant: str
    pass_: str | None
    cases: int
    missing: int
    """The further cases in which it is wrong or failed."""
    verdict: Verdict
    ratio: float
    interval: tuple[float, float] | None
    speedup: float
    worst: str
    """The id of its row with the highest ratio."""


def overall_of(stored: dict[str, Any]) -> Overall:
    same = {
        key: stored[key]
        for key in ("workload", "variant", "cases", "missing", "verdict", "ratio", "worst")
    }
    interval = stored["interval"] and tuple(stored["interval"])
    return Overall(**same, pass_=stored["pass"], interval=interval, speedup=1 / stored["ratio"])


def row_of(stored: dict[str, Any], comparison: dict[str, Any]) -> Row:
    interval = comparison.get("interval")
    return Row(
        id=stored["id"],
        workload=stored["workload"],
        variant=stored["variant"],
        axes=stored["axes"] | stored["text_axes"],
        status=stored["status"],
        reason=stored["reason"] and in_keywords(stored["reason"]),
        feedback=stored.get("feedback"),
        call_memory_bytes=stored["call_memory_bytes"],
        speedup=1 / comparison["ratio"] if comparison else None,
        verification=stored["verification"],
        own_kernel_share=stored["own_kernel_share"],
        confined=stored.get("confined"),
        median_ns=(stored["time"] or {}).get("median_ns"),
        launch_ns=stored["launch_ns"],
        verdict=comparison.get("verdict"),
        ratio=comparison.get("ratio"),
        interval=(interval[0], interval[1]) if interval else None,
        warnings={own["code"]: in_keywords(own["message"]) for own in stored["warnings"]},
    )


class Results:
    """The rows of one run, by their function's name, their id or their index."""

    def __init__(self, document: bytes, table: str) -> None:
        self._document = document
        self._table = in_keywords(table)
        stored = json.loads(document)
        comparisons = {each["candidate"]: each for each in stored["comparisons"]}
        self._rows = [row_of(row, comparisons.get(row["id"], {})) for row in stored["results"]]
        self._has_tripped = bool((stored.get("gate") or {}).get("tripped"))
        self.baselines = {own["baseline"] for own in stored["comparisons"]}
        """The ids of the rows that others are compared with."""
        self.overall = [overall_of(own) for own in stored["overall"]]
        """For each variant that has several cases, one figure over them all."""
        self.score: dict[str, Any] | None = stored.get("score")
        """For problems: `problems`, `correct` and `fast_p`."""

    def __getitem__(self, key: str | int) -> Row:
        if isinstance(key, int):
            return self._rows[key]
        found = [row for row in self._rows if key in (row.id, row.variant)]
        if len(found) != 1:
            choices = ", ".join(row.id for row in found) or ", ".join(row.variant for row in self)
            raise KeyError(f"{key} names {len(found)} rows; choose among {choices}")
        return found[0]

    def __contains__(self, key: object) -> bool:
        return any(key in (row.id, row.variant) for row in self._rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __bool__(self) -> bool:
        """False where the command would exit with 1: a row is wrong or failed, or the gate tripped."""
        return not self._has_tripped and all(row.status in ("ok", "skipped") for row in self)

    def __repr__(self) -> str:
        return self._table.rstrip()

    def _repr_html_(self) -> str:
        # The page has styles and a script of its own, which must stay out of the notebook's.
        page = html.escape(self._report("--html").decode())
        return f'<iframe srcdoc="{page}" style="width:100%;height:40em;border:0"></iframe>'

    def rows(self) -> list[dict[str, Any]]:
        """Each row as a dict with a key for each axis too, as `pandas.DataFrame` takes them."""

        def as_dict(row: Row) -> dict[str, Any]:
            own = dataclasses.asdict(row)
            return own | {f"axis_{k}" if k in own else k: value for k, value in row.axes.items()}

        return [as_dict(row) for row in self._rows]

    def _layers(self, index: int) -> list[dict[str, Any]]:
        return list(json.loads(self._document)["results"][index]["layers"])

    def _iterations_ns(self, index: int) -> list[float]:
        """Of a run with a count, by the clock that its time is of."""
        row = json.loads(self._document)["results"][index]
        key = f"{row['time']['clock']}_ns"
        return [ns for process in row["samples"] for ns in process[key] if ns is not None]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a report for `.html`, `.md` or `.csv`, and else the result file."""
        formats = {".html": "--html", ".md": "--markdown", ".csv": "--csv"}
        flag = formats.get(Path(path).suffix.lower())
        Path(path).write_bytes(self._report(flag) if flag else self._document)

    def _report(self, flag: str) -> bytes:
        with tempfile.TemporaryDirectory(prefix="kernmark-report-") as name:
            folder = Path(name)
            stored = folder / "results.json"
            stored.write_bytes(self._document)
            with _command.running(["report", str(stored), flag, "-"], folder) as command:
                report, _ = command.communicate()
            if command.returncode != 0:
                raise _command.complaint(folder)
            return report
