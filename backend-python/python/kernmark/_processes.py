"""What Linux tells of processes, and lets one do about its descendants."""

import contextlib
import ctypes
import os
import signal
from collections.abc import Iterator
from pathlib import Path

PR_SET_PDEATHSIG = 1
PR_SET_SECCOMP = 22
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
PR_SET_PTRACER = 0x59616D61
SECCOMP_MODE_FILTER = 2
LANDLOCK_RESTRICT_SELF = 446
CAPABILITY_VERSION = 0x20080522
CAP_DAC_OVERRIDE = 1 << 1


def adopt_orphans() -> None:
    """A descendant whose parent ends becomes this process's child."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def let_trace(pid: int) -> None:
    """Lets another process read and write this one's memory, where the system would not."""
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(pid), 0, 0, 0)


def confine(ruleset: int, filters: list[list[int]]) -> None:
    """Puts this process, and all that it starts, under the command's rules for good."""
    libc = ctypes.CDLL(None, use_errno=True)

    def require(status: int) -> None:
        if status != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    if len(os.listdir("/proc/self/task")) > 1:
        raise OSError("it has other threads, which the rules would not hold")
    # Of root's rights it keeps only that to open files, which Landlock then limits.
    header, sets = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    require(libc.capget(header, sets))
    kept = sets[0] & CAP_DAC_OVERRIDE
    require(libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))
    require(libc.prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    require(libc.syscall(LANDLOCK_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)
    for instructions in filters:
        code = (ctypes.c_uint64 * len(instructions))(*instructions)
        program = (ctypes.c_uint64 * 2)(len(instructions), ctypes.addressof(code))
        require(libc.prctl(PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), program, 0, 0))


def parents() -> dict[int, int]:
    """Of each process that has not been reaped."""
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as status:
            found[int(name)] = int(status.read().rpartition(b")")[2].split()[1])
    return found


def end_children(spared: int | None = None) -> None:
    """For a process that adopts orphans, this ends all of its descendants."""
    me = os.getpid()
    while children := [pid for pid, parent in parents().items() if parent == me and pid != spared]:
        for child in children:
            with contextlib.suppress(OSError):
                os.kill(child, signal.SIGKILL)
                reap(child, 0)


def reap(pid: int, options: int) -> int | None:
    """The status of a child that has ended. Its number is its own until then, so it is cleaned up first."""
    if not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | options):
        return None
    clean_up_after(pid)
    return os.waitpid(pid, 0)[1]


def clean_up_after(pid: int) -> None:
    """LLVM's OpenMP registers each process in a file, which only an orderly exit removes."""
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")


@contextlib.contextmanager
def muted() -> Iterator[None]:
    """torch's profiler writes to standard error each time that it starts and stops."""
    kept, nothing = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nothing, 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nothing)


def data_bytes() -> int:
    """What counts against this process's limit on data."""
    return int(Path("/proc/self/statm").read_text().split()[5]) * os.sysconf("SC_PAGE_SIZE")


def is_safe_to_fork() -> bool:
    """Whether it has no thread pool or card's context, neither of which a fork would carry over."""
    # Some libraries, such as OpenBLAS, put their threads away for a fork.
    child = os.fork()
    if child == 0:
        os._exit(0)
    reap(child, 0)
    opened = [os.path.realpath(f"/proc/self/fd/{own}") for own in os.listdir("/proc/self/fd")]
    has_a_card = any(path.startswith(("/dev/nvidia", "/dev/kfd")) for path in opened)
    return len(os.listdir("/proc/self/task")) == 1 and not has_a_card
