"""Finds and runs the `kernmark` command."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ._arrays import BY_DTYPE


class Error(Exception):
    """Nothing could be measured. What goes wrong with one function is in its row instead."""


def binary() -> str:
    """The one that is named in `KERNMARK_BINARY`, else the wheel's own, else the one on the path."""
    folders = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user")]
    search = os.pathsep.join([*folders, os.environ.get("PATH", "")])
    found = os.environ.get("KERNMARK_BINARY") or shutil.which("kernmark", path=search)
    if not found:
        raise Error(
            f"{sys.executable} finds no kernmark command; install the wheel, or name the command "
            "in KERNMARK_BINARY"
        )
    return found


def flags(options: Mapping[str, object]) -> list[str]:
    """Keyword arguments as the options of `kernmark run`."""
    words = []
    for key, value in options.items():
        flag = "--" + key.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, Mapping):
            words += [f"{flag}={key_name(name)}={listed(own)}" for name, own in value.items()]
        elif value is not None and value is not False:
            words.append(f"{flag}={listed(value)}")
    return words


def key_name(key: object) -> str:
    """A number is one of the outputs that are returned, and a library's type is an element type."""
    if isinstance(key, int):
        return f"returned[{key}]"
    name = str(getattr(key, "__name__", key))
    return BY_DTYPE.get(name.removeprefix("torch."), name)


def listed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


@contextlib.contextmanager
def running(arguments: Sequence[str], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    """The command, with its log in the folder. It is stopped if the block fails, as by Ctrl-C."""
    with open(folder / "log", "wb") as log:
        try:
            command = subprocess.Popen(
                [binary(), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            raise Error(f"cannot start {binary()}: {error.strerror}") from None
    with command:
        try:
            yield command
        except BaseException:
            command.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                command.wait(2)
            command.kill()
            raise


def complaint(folder: Path) -> Error:
    log = (folder / "log").read_text(errors="replace").strip()
    return Error(log.removeprefix("error: ") or "the kernmark command ended with no result")
