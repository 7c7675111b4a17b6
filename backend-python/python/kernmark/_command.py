"""Finds and runs the `kernmark` command."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from ._options import Error, in_keywords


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
    why = log.removeprefix("error: ").partition("\n\nUsage:")[0].partition("\n\nFor more")[0]
    return Error(in_keywords(why) or "the kernmark command ended with no result")
