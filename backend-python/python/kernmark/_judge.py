"""A judge that stays, for a loop that has many candidates judged one by one."""

import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _command, _errors
from ._options import Error, Options, PathLike, flags, in_keywords
from ._results import Results, Row

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

# A candidate's name, where it is given as text.
NAME = "candidate"

# How long a worker gets to clear up once it has been told to end.
ENDING_SECONDS = 10


class Worker:
    """One process of the command, which judges a candidate at a time. It ends when its input does."""

    def __init__(self, device: str | None) -> None:
        self.device = device
        self.process: subprocess.Popen[bytes] | None = None
        self.problems: set[str] = set()

    def ask(self, request: dict[str, Any]) -> Results:
        if self.process is None:
            command = [_command.binary(), "stay", "--log-level=none"]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        assert self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
            self.process.stdin.flush()
            reply = json.loads(self.process.stdout.readline())
        except BaseException as error:
            self.close()
            if isinstance(error, OSError | ValueError):
                raise Error("the judge's process has ended; the next call starts another") from None
            raise
        if "error" in reply:
            raise Error(in_keywords(reply["error"]))
        return Results(json.dumps(reply["results"]).encode(), reply["table"])

    def close(self) -> None:
        process, self.process, self.problems = self.process, None, set()
        if process:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                process.communicate(timeout=ENDING_SECONDS)
            process.kill()
            process.wait()


class Judge:
    """Judges one candidate a call, and keeps its interpreters and the right answers between calls.

    It is safe to call from threads. So many `workers` load, compile and check side by side, and those
    of one device take turns to time. They are spread over `devices`, which are by default all cards,
    or else the processor. Other keywords are the options of `kernmark run`, for every call.
    """

    def __init__(
        self,
        workers: int | None = None,
        devices: Sequence[str] | None = None,
        **options: "Unpack[Options]",
    ) -> None:
        if workers is not None and workers < 1:
            raise Error(f"`workers` is at least 1, and not {workers}")
        flags(options)
        self._options = {"python": sys.executable, **options}
        spread: Sequence[str | None] = (
            devices or [options.get("device")] * bool(options.get("device")) or cards() or [None]
        )
        self._all = [Worker(spread[index % len(spread)]) for index in range(workers or len(spread))]
        self._idle = list(self._all)
        self._change = threading.Condition()

    def __call__(
        self,
        problem: PathLike,
        candidate: PathLike | None = None,
        *,
        source: str | None = None,
        **options: "Unpack[Options]",
    ) -> Row:
        """The row of a candidate, which is a file or its `source`.

        Where the problem has several cases, that is the row of the first that it fails in. Else it is
        the row of its worst, with the verdict, the ratio and the speed-up over them all.
        """
        if (candidate is None) == (source is None):
            raise TypeError("a judge takes a problem, and either a candidate's file or `source=`")
        problem = os.path.abspath(problem)
        arguments = [
            problem,
            *([] if candidate is None else [f"--candidate={os.path.abspath(candidate)}"]),
        ]
        options_given = self._options | options
        source = source and source.removeprefix("\ufeff").encode(errors="replace").decode()
        is_json = source is not None and not problem.endswith(".py") and is_a_solution(source)
        is_python = source is not None and not is_json and os.path.exists(problem)
        if refused := unparsed(problem, source or "") if is_python else None:
            return refused
        with self._worker_for(problem) as worker:
            arguments += flags({"device": worker.device, **options_given})
            return summed_up(
                worker.ask({"arguments": arguments, "source": source, "is_json": is_json})
            )

    @contextlib.contextmanager
    def _worker_for(self, problem: str) -> Iterator[Worker]:
        """Of those that are idle, one that knows the problem comes first, and then one that has started."""
        with self._change:
            self._change.wait_for(lambda: self._idle or not self._all)
            if not self._all:
                raise Error("the judge has been closed")
            worker = max(
                self._idle, key=lambda own: (problem in own.problems, own.process is not None)
            )
            self._idle.remove(worker)
        try:
            worker.problems.add(problem)
            yield worker
        finally:
            with self._change:
                self._idle.append(worker)
                self._change.notify_all()

    def close(self) -> None:
        """Waits for the calls that are under way, and ends all of its processes."""
        with self._change:
            workers, self._all = self._all, []
            self._change.notify_all()
            self._change.wait_for(lambda: len(self._idle) >= len(workers))
        for worker in workers:
            worker.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def cards() -> list[str]:
    """Another process asks the driver, so that this one may still fork."""
    told = subprocess.run(
        [sys.executable, "-I", Path(__file__).with_name("_devices.py")],
        capture_output=True,
        check=False,
    )
    count = len(json.loads(told.stdout)["cards"]) if told.returncode == 0 else 0
    return [f"cuda:{index}" if index else "cuda" for index in range(count)]


def is_a_solution(source: str) -> bool:
    try:
        solution = json.loads(source)
    except (ValueError, RecursionError):
        return False
    return isinstance(solution, dict) and "sources" in solution


def unparsed(problem: str, source: str) -> Row | None:
    """The row of a text that is no Python, which needs no worker. Parsing runs none of it."""
    try:
        compile(source.encode(), f"{NAME}.py", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        name, reason = (
            Path(problem).stem,
            _errors.describe(error.with_traceback(None), is_brief=True),
        )
        absent: dict[str, Any] = {field.name: None for field in dataclasses.fields(Row)}
        known = {
            "id": f"{name}/{NAME}@python",
            "workload": name,
            "variant": NAME,
            "axes": {},
            "warnings": {},
        }
        told = {
            "status": "failed",
            "verification": "unverified",
            "reason": reason,
            "feedback": reason + _errors.details(error),
        }
        absent.update(known, **told)
        return Row(**absent)
    return None


def summed_up(results: Results) -> Row:
    rows = [row for row in results if row.variant not in ("reference", "compiled")]
    if not rows:
        raise Error("the candidate is not for this problem, by its name")
    is_unproven = (row for row in rows if row.median_ns and row.verification != "passed")
    if bad := next((row for row in rows if row.status != "ok"), None) or next(is_unproven, None):
        return bad
    worst = max(rows, key=lambda row: (row.ratio or 0, row.verification == "passed"))
    figures = [own for own in results.overall if own.variant == worst.variant]
    if overall := max(figures, key=lambda own: own.ratio, default=None):
        same = {key: getattr(overall, key) for key in ("verdict", "ratio", "interval", "speedup")}
        return dataclasses.replace(worst, **same)
    return worst
