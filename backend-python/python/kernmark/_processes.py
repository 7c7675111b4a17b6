"""What Linux tells of processes, and lets one do about its descendants."""

import contextlib
import ctypes
import os
import signal
from pathlib import Path

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """A descendant whose parent ends becomes this process's child."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def living() -> dict[int, tuple[int, int]]:
    """The parent and the group of each process that has not ended."""
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as status:
            state, parent, group = status.read().rpartition(b")")[2].split()[:3]
            if state != b"Z":
                found[int(name)] = int(parent), int(group)
    return found


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def has_left(group: int) -> bool:
    """Whether this process or a descendant is outside a group, and so is not frozen with it."""
    if os.getpgrp() != group:
        return True
    if not has_children():
        return False
    everyone, own = living(), {os.getpid()}
    while new := {pid for pid, (parent, _) in everyone.items() if parent in own} - own:
        own |= new
    return any(everyone[pid][1] != group for pid in own)


def end_children(spared: int | None = None) -> None:
    """For a process that adopts orphans, this ends all of its descendants."""
    me = os.getpid()
    while children := [p for p, (parent, _) in living().items() if parent == me and p != spared]:
        for child in children:
            with contextlib.suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
            clean_up_after(child)


def clean_up_after(pid: int) -> None:
    """LLVM's OpenMP registers each process in a file, which only an orderly exit removes."""
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")


def data_bytes() -> int:
    """What counts against this process's limit on data."""
    return int(Path("/proc/self/statm").read_text().split()[5]) * os.sysconf("SC_PAGE_SIZE")


def is_safe_to_fork() -> bool:
    """Whether it has no thread pool or card's context, neither of which a fork would carry over."""
    # Some libraries, such as OpenBLAS, put their threads away for a fork.
    child = os.fork()
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)
    clean_up_after(child)
    opened = [os.path.realpath(f"/proc/self/fd/{own}") for own in os.listdir("/proc/self/fd")]
    has_a_card = any(path.startswith(("/dev/nvidia", "/dev/kfd")) for path in opened)
    return len(os.listdir("/proc/self/task")) == 1 and not has_a_card
