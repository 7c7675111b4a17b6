"""The two calls that run the command for a script, a test or a notebook."""

import os
import selectors
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _command, _libraries, _seeds, _threads
from ._decorators import Mark, name_of, values_of
from ._results import Results
from ._session import Session

PathLike = str | os.PathLike[str]


def compare(
    *functions: Callable[..., Any],
    inputs: Any,
    axes: Mapping[str, Any] | None = None,
    check: Callable[[Any, Any, Any], object] | None = None,
    **options: object,
) -> Results:
    """Verifies each function against the first, and times them all in this process.

    `inputs` is a function that makes the arguments: one value, or a tuple of them. It gets the
    values of `axes` by name. `check(inputs, got, expected)` takes the place of the comparison.
    Other keywords are the options of `kernmark run`, such as
    `cache="cold"`, `rtol=1e-3` or `profile=True`.
    """
    if not functions or not all(map(callable, functions)):
        raise TypeError("compare takes functions, the reference first: compare(f, g, inputs=...)")
    for key in axes or {}:
        if not isinstance(key, str):
            raise TypeError(f"each key of `axes` names one axis, and {key!r} is no name")
    listed = {name: values_of(axis) for name, axis in (axes or {}).items()}
    marks = [Mark("inputs", inputs if callable(inputs) else lambda: inputs, listed, "inputs")]
    for function, name in zip(functions, distinct_names(functions), strict=True):
        marks.append(Mark("reference" if len(marks) == 1 else "variant", function, {}, name))

    if check is not None:
        marks.append(Mark("check", check, {}, name_of(check)))

    with tempfile.TemporaryDirectory(prefix="kernmark-compare-") as name:
        folder = Path(name)
        arguments = ["run", str(folder / "compare.py"), "--in-caller", "--no-wait"]
        arguments += ["--json", str(folder / "results.json"), *_command.flags(options)]
        with (
            _seeds.restored(),
            _libraries.in_true_f32(),
            listen(folder) as listener,
            _command.running(arguments, folder) as command,
        ):
            table = serve(listener, command, marks)
        return finished(folder, table)


def judge(
    problem: PathLike, candidates: PathLike | Iterable[PathLike], **options: object
) -> Results:
    """Judges candidates in KernelBench's format, each in processes of its own.

    Both may be files or folders. Keywords are the options of `kernmark run`, such as
    `axis={"batch_size": 16}` or `precision="bf16"`.
    """
    paths = [candidates] if isinstance(candidates, str | os.PathLike) else list(candidates)
    with tempfile.TemporaryDirectory(prefix="kernmark-judge-") as name:
        folder = Path(name)
        arguments = ["run", os.path.abspath(problem), "--json", str(folder / "results.json")]
        arguments += [f"--candidate={os.path.abspath(path)}" for path in paths]
        arguments += _command.flags({"python": sys.executable, **options})
        with _command.running(arguments, folder) as command:
            table, _ = command.communicate()
        return finished(folder, table)


def distinct_names(functions: Iterable[object]) -> list[str]:
    names: list[str] = []
    for function in functions:
        name = plain = name_of(function).strip("<>")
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
                        if not ready.data.answer_one():
                            waiting.unregister(ready.fileobj)
                            sessions.remove(ready.data)
                            ready.data.close()
        finally:
            pools.limit(None)
            for session in sessions:
                session.close()


def forget_compiled_code() -> None:
    """Else later cases would share one graph of torch.compile's for all shapes, or run as eager code."""
    if "torch._dynamo" in sys.modules:
        sys.modules["torch._dynamo"].reset()


def finished(folder: Path, table: bytes) -> Results:
    stored = folder / "results.json"
    results = Results(stored.read_bytes(), table.decode()) if stored.exists() else None
    if results is None or len(results) == 0:
        raise _command.complaint(folder)
    return results
