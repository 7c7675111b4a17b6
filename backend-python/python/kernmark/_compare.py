"""The two calls that run the command for a script, a test or a notebook."""

import os
import selectors
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _axes, _command, _libraries, _pytest, _seeds, _threads, _weights
from ._decorators import Mark, name_of, own_axes_of, values_of
from ._options import Options, PathLike, flags
from ._results import Results
from ._session import Session

if TYPE_CHECKING:
    from typing_extensions import Unpack

# A function or a module, or several by their names.
Functions = Callable[..., Any] | Mapping[str, Callable[..., Any]]


def compare(
    *functions: Functions,
    inputs: Any,
    axes: Mapping[str, Any] | None = None,
    check: Callable[[Any, Any, Any], object] | None = None,
    work: Mapping[str, float] | Callable[..., Mapping[str, float]] | None = None,
    **options: "Unpack[Options]",
) -> Results:
    """Verifies each function against the first, and times them all in this process.

    `inputs` is a function that makes the arguments: one value, a tuple or a dict. It gets the values
    of `axes` by name. An axis that only some variants take is their own.
    `check(inputs, got, expected)` takes the place of the comparison. `work` is the `bytes` and `flops`
    of one call, or gives them from the axes. Other keywords are the options of `kernmark run`.
    """
    for key in axes or {}:
        if not isinstance(key, str):
            raise TypeError(f"each key of `axes` names one axis, and {key!r} is no name")
    listed = {name: values_of(axis) for name, axis in (axes or {}).items()}
    marks = marks_of(by_name(functions), inputs if callable(inputs) else lambda: inputs, listed)
    if check is not None:
        marks.append(Mark("check", check, {}, name_of(check)))
    if work is not None:
        marks.append(Mark("work", work if callable(work) else lambda: work, {}, "work"))
    results = run_here(marks, options)
    _pytest.note(results)
    return results


def by_name(functions: Iterable[Functions]) -> list[tuple[str, Callable[..., Any]]]:
    found: list[tuple[str, Any]] = []
    for own in functions:
        found += own.items() if isinstance(own, Mapping) else [(name_of(own).strip("<>"), own)]
    if not found or not all(callable(function) for _, function in found):
        raise TypeError("compare takes functions, the reference first: compare(f, g, inputs=...)")
    names = distinct_names(str(name) for name, _ in found)
    return [(name, function) for name, (_, function) in zip(names, found, strict=True)]


def marks_of(
    functions: list[tuple[str, Callable[..., Any]]],
    inputs: Callable[..., Any],
    axes: dict[str, list[Any]],
) -> list[Mark]:
    (first, reference), *variants = functions
    of_cases = _axes.taken_by(inputs, axes) | _axes.taken_by(reference, axes, by_name=True)
    others = {name: values for name, values in axes.items() if name not in of_cases}
    marks = [Mark("reference", reference, {}, first)]
    for name, function in variants:
        own_axes = own_axes_of(function) | _axes.taken_by(function, others, by_name=True)
        marks.append(Mark("variant", function, own_axes, name))
    taken = {name for mark in marks for name in mark.axes}
    return [
        Mark("inputs", inputs, {k: v for k, v in axes.items() if k not in taken}, "inputs"),
        *marks,
    ]


def run_here(marks: list[Mark], options: Mapping[str, object]) -> Results:
    """Has the command run functions of this process."""
    with tempfile.TemporaryDirectory(prefix="kernmark-compare-") as name:
        folder = Path(name)
        arguments = [
            "run",
            str(folder / "compare.py"),
            "--in-caller",
            "--json",
            str(folder / "results.json"),
        ]
        arguments += flags({"python": sys.executable, **options, "no_wait": True})
        with (
            _seeds.restored(),
            _libraries.in_true_f32(),
            _weights.restored([mark.function for mark in marks]),
            listen(folder) as listener,
            _command.running(arguments, folder) as command,
        ):
            table = serve(listener, command, marks)
        return finished(folder, table)


def judge(
    problem: PathLike, candidates: PathLike | Iterable[PathLike], **options: "Unpack[Options]"
) -> Results:
    """Judges candidates for a problem, each in processes of its own.

    Both may be files or folders. Keywords are the options of `kernmark run`, such as
    `axis={"batch_size": 16}` or `precision="bf16"`.
    """
    paths = [candidates] if isinstance(candidates, str | os.PathLike) else list(candidates)
    with tempfile.TemporaryDirectory(prefix="kernmark-judge-") as name:
        folder = Path(name)
        arguments = ["run", os.path.abspath(problem), "--json", str(folder / "results.json")]
        arguments += [f"--candidate={os.path.abspath(path)}" for path in paths]
        arguments += flags({"python": sys.executable, **options})
        with _command.running(arguments, folder) as command:
            table, _ = command.communicate()
        return finished(folder, table)


def distinct_names(wanted: Iterable[str]) -> list[str]:
    names: list[str] = []
    for plain in wanted:
        name = plain
        repeats = 1
        while name in names:
            repeats += 1
            name = f"{plain}_{repeats}"
        names.append(name)
    return names


def listen(folder: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    # A socket's path may have only 107 bytes, which a folder's own can exceed.
    handle = os.open(folder, os.O_RDONLY)
    try:
        listener.bind(f"/proc/self/fd/{handle}/socket")
    finally:
        os.close(handle)
    listener.listen()
    return listener


def serve(listener: socket.socket, command: subprocess.Popen[bytes], marks: list[Mark]) -> bytes:
    """Answers the command until it ends, and returns what it printed."""
    assert command.stdout is not None
    table = b""
    sessions: set[Session] = set()
    pools = _threads.Pools()
    case_axes: object = None
    with selectors.DefaultSelector() as waiting:
        waiting.register(listener, selectors.EVENT_READ)
        waiting.register(command.stdout, selectors.EVENT_READ)
        try:
            while True:
                for ready, _ in waiting.select():
                    if ready.fileobj is listener:
                        session = Session.in_caller(listener.accept()[0], marks)
                        sessions.add(session)
                        waiting.register(session.channel, selectors.EVENT_READ, session)
                    elif ready.fileobj is command.stdout:
                        printed = os.read(ready.fd, 1 << 16)
                        if not printed:
                            return table
                        table += printed
                    else:
                        pools.limit(ready.data.threads)
                        if ready.data.case_axes not in (None, case_axes):
                            case_axes = ready.data.case_axes
                            forget_compiled_code()
                        if not answer_one(ready.data, sessions):
                            waiting.unregister(ready.fileobj)
                            sessions.remove(ready.data)
                            ready.data.close()
        finally:
            pools.limit(None)
            for session in sessions:
                session.close()


def answer_one(session: Session, sessions: set[Session]) -> bool:
    """What it compiles or interprets meanwhile is not held against the others."""
    before = _libraries.counts()
    goes_on = session.answer_one()
    for index, count in enumerate(_libraries.counts()):
        for other in sessions - {session}:
            other.others_counts[index] += count - before[index]
    return goes_on


def forget_compiled_code() -> None:
    """Else later cases would share one graph of torch.compile's for all shapes, or run as eager code."""
    if "torch._dynamo" in sys.modules:
        sys.modules["torch._dynamo"].reset()
        sys.modules["torch._dynamo.utils"].counters.clear()


def finished(folder: Path, table: bytes) -> Results:
    stored = folder / "results.json"
    results = Results(stored.read_bytes(), table.decode()) if stored.exists() else None
    if results is None or len(results) == 0:
        raise _command.complaint(folder)
    return results
