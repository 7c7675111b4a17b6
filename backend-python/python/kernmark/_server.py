"""Imports the user's files once, and forks a fresh process for each of the command's sessions.

A **keeper** starts the **server**, and ends it and all that it started when the run is over. The
server's folder holds its `socket`, its `pid`, and how it `ended`.
"""

import collections
import contextlib
import faulthandler
import fcntl
import gc
import getpass
import importlib
import json
import os
import random
import select
import signal
import socket
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path
from typing import Any, NoReturn

from . import _errors, _heap, _libraries, _loading, _processes, _seeds
from ._judged import Judged
from ._session import Session

Config = dict[str, Any]

# What a server imports for its sessions where each must import the user's files itself.
HEAVY = ["numpy", "torch", "triton", "numba", "jax"]

# The listening socket arrives as standard input.
LISTENER = 0

# Standard output is a locked file. The command waits for that lock before it ends.
LOCK = 1

# Standard error is the file that holds the end of what the server prints.
LOG = 2
MOST_LOG_BYTES = 4096

# Of sessions that have ended.
MOST_STACKS = 64


def main() -> None:
    config = json.loads(sys.argv[1])
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    if "keeper" in config:
        serve(config)
    lock = os.dup(LOCK)
    os.dup2(LOG, LOCK)
    keep_temporary_files_in(config["scratch"])
    Path(config["folder"], "started").touch()
    if os.fork() != 0:
        os._exit(0)
    keep(config, lock)


def keep_temporary_files_in(scratch: str) -> None:
    """Its processes are killed, so what they make must go with the run's folder. What
    torch.compile keeps between runs stays where torch would put it."""
    with contextlib.suppress(KeyError, OSError):
        usual = os.path.join(tempfile.gettempdir(), f"torchinductor_{getpass.getuser()}")
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", usual)
    os.environ["TMPDIR"] = tempfile.tempdir = os.path.join(scratch, "helper-tmp")
    with contextlib.suppress(FileExistsError):
        os.mkdir(tempfile.tempdir)


def keep_the_end_of(printed: int) -> None:
    end = b""
    while more := os.read(printed, 1 << 16):
        end = (end + more)[-MOST_LOG_BYTES:]
        with contextlib.suppress(OSError):
            os.pwrite(LOG, end, 0)


def keep(config: Config, lock: int) -> NoReturn:
    _processes.adopt_orphans()
    free_extensions()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGUSR2])
    config["keeper"] = os.getpid()
    printed, printing = os.pipe()
    server = os.fork()
    if server == 0:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(printing, stream.fileno())
        os.close(printed)
        os.close(printing)
        # The command counts this process's time as the run's own.
        os.ftruncate(lock, 0)
        os.pwrite(lock, str(os.getpid()).encode(), 0)
        os.close(lock)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        serve(config)
    os.close(printing)
    logger = threading.Thread(target=keep_the_end_of, args=[printed], daemon=True)
    logger.start()

    def on_child(*_: object) -> None:
        status = None
        with contextlib.suppress(ChildProcessError):
            status = _processes.reap(server, os.WNOHANG)
        if status is not None:
            with contextlib.suppress(OSError):
                Path(config["folder"], "ended").write_text(str(status))
            _processes.end_children()
            logger.join(1)
            os._exit(0)

    signal.signal(signal.SIGCHLD, on_child)
    signal.signal(signal.SIGUSR2, lambda *_: _processes.end_children(spared=server))
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    wait_for_the_end(config["scratch"])
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGUSR2])
    _processes.end_children()
    os._exit(0)


def free_extensions() -> None:
    """A build that was killed leaves a lock on which torch would wait for ever."""
    folder = Path(os.environ["TORCH_EXTENSIONS_DIR"])
    with contextlib.suppress(OSError):
        # Each run holds the folder, so that another's lock is not taken for such a one.
        held = os.open(folder, os.O_RDONLY)
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for lock in folder.glob("*/lock"):
                lock.unlink()
        fcntl.flock(held, fcntl.LOCK_SH)


def wait_for_the_end(scratch: str) -> None:
    """The run holds a lock on its folder, however it ends."""
    try:
        folder = os.open(scratch, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_SH)
        os.close(folder)
    except OSError:
        while os.path.exists(scratch):
            time.sleep(0.2)


def serve(config: Config) -> NoReturn:
    _processes.die_with_parent()
    listener = socket.socket(fileno=os.dup(LISTENER))
    os.dup2(os.open(os.devnull, os.O_RDONLY), LISTENER)
    Path(config["folder"], "pid").write_text(str(os.getpid()))
    show_stack_on_request(config["folder"])
    warnings.filterwarnings("ignore", r".*\bfork\(\)")
    if config["trees"]:
        sys.meta_path.insert(0, _loading.OldTree(*config["trees"]))
    # JAX would else take three quarters of the card in each process.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    _libraries.set_up_on_import(config["seed"])

    failure = load(config, config["libraries"], config["files"] if config["loads"] else [])
    if "numpy" in sys.modules:
        importlib.import_module("numpy.random")
    if not failure and not _processes.is_safe_to_fork():
        start_again(config, listener)
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    gc.freeze()
    Server(config, listener, failure).run()


def show_stack_on_request(folder: str) -> None:
    """So that the command can tell a compiler at work from a hang, and name a crash's line."""
    stack = os.open(
        os.path.join(folder, f"stack-{os.getpid()}"), os.O_CREAT | os.O_WRONLY | os.O_APPEND
    )
    faulthandler.register(signal.SIGUSR1, stack, all_threads=True)
    faulthandler.enable(stack, all_threads=False)


def load(config: Config, libraries: list[str], files: list[str]) -> _errors.Refusal | None:
    usual = gc.get_threshold()
    try:
        # Importing torch makes a great many objects and little garbage.
        gc.set_threshold(100_000)
        for library in libraries:
            importlib.import_module(library)
        # A fork seeds `random` anew.
        _seeds.seed_all(config["seed"])
        for path in files:
            _loading.load(path)
    except BaseException as error:
        return _errors.while_loading(error)
    finally:
        gc.set_threshold(*usual)
    return None


def start_again(config: Config, listener: socket.socket) -> NoReturn:
    """Becomes a fresh interpreter that imports less: the libraries alone, or else nothing.

    It keeps the variables that the files have set, since libraries read them as they are imported.
    """
    if config["loads"]:
        config |= {"loads": False, "libraries": [name for name in HEAVY if name in sys.modules]}
    else:
        config |= {"libraries": [], "late_libraries": config["libraries"]}
    os.dup2(listener.fileno(), LISTENER)
    os.execv(sys.executable, [sys.executable, "-c", config["bootstrap"], json.dumps(config)])


class Server:
    def __init__(
        self, config: Config, listener: socket.socket, failure: _errors.Refusal | None
    ) -> None:
        self.config = config
        self.listener = listener
        self.failure = failure
        # It keeps each session's channel, to tell the command how that session's process ended.
        self.channels: dict[int, socket.socket] = {}
        self.ended: collections.deque[int] = collections.deque()
        self.woken, self.waker = socket.socketpair()
        self.waker.setblocking(False)
        self.waiting = select.poll()

    def run(self) -> NoReturn:
        signal.set_wakeup_fd(self.waker.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.waiting.register(self.listener, select.POLLIN)
        self.waiting.register(self.woken, select.POLLIN)
        while True:
            for ready, _ in self.waiting.poll():
                if ready == self.listener.fileno():
                    self.fork(self.listener.accept()[0])
                elif ready == self.woken.fileno():
                    self.woken.recv(4096)
                else:
                    self.end(ready)
            self.reap()

    def end(self, closed: int) -> None:
        """The command has hung up on a session, whose process may be busy."""
        self.waiting.unregister(closed)
        for pid, channel in self.channels.items():
            if channel.fileno() == closed:
                os.kill(pid, signal.SIGKILL)

    def reap(self) -> None:
        for pid, channel in list(self.channels.items()):
            status = _processes.reap(pid, os.WNOHANG)
            if status is None:
                continue
            with contextlib.suppress(OSError):
                channel.send(f'\n{{"ended": {status}}}\n'.encode(), socket.MSG_DONTWAIT)
            with contextlib.suppress(KeyError):
                self.waiting.unregister(channel)
            self.channels.pop(pid).close()
            # The command reads a crash's stack at once.
            self.ended.append(pid)
            if len(self.ended) > MOST_STACKS:
                Path(self.config["folder"], f"stack-{self.ended.popleft()}").unlink(missing_ok=True)
            os.kill(self.config["keeper"], signal.SIGUSR2)

    def fork(self, channel: socket.socket) -> None:
        try:
            group, files, _, _ = socket.recv_fds(channel, 4, 5)
        except ConnectionError:
            files = []
        # A fifth is the rules that confine a candidate.
        if len(files) >= 4:
            pid = os.fork()
            if pid == 0:
                try:
                    self.become_a_session(channel, int.from_bytes(group, "little"), files)
                finally:
                    os._exit(1)
            self.channels[pid] = channel
            self.waiting.register(channel, select.POLLHUP)
        for file in files:
            os.close(file)

    def become_a_session(self, channel: socket.socket, group: int, files: list[int]) -> None:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for other in (self.listener, self.woken, self.waker, *self.channels.values()):
            other.close()
        _processes.die_with_parent()
        # In its worker's group, it is frozen and ended with that. With 0 it has a group of its own.
        os.setpgid(0, group)
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        os.dup2(files[2], 1)
        os.dup2(files[3], 2)
        for file in files:
            os.set_inheritable(file, False)
        show_stack_on_request(self.config["folder"])
        _heap.keep_freed_memory()
        # Forks share their layout, so each shifts what it allocates from here on.
        shift = [bytearray(random.randrange(1, size)) for size in (512, 512, 4096, 65536)]

        session = Session(channel, files, None) if group else Judged(channel, files)
        # A fork of the user's that returns here must not answer.
        os.register_at_fork(after_in_child=lambda: leave(session))
        if len(files) == 5:
            # It is confined before any library can start a thread.
            session.answer_one()
        late = (
            self.config.get("late_libraries", []),
            [] if self.config["loads"] else self.config["files"],
        )
        if failure := self.failure or load(self.config, *late):
            session.send({"error": {"kind": failure.kind, "message": str(failure)}})
            session.reader.read()
        while session.answer_one():
            pass
        del shift


def leave(session: Session) -> None:
    nothing, _ = socket.socketpair()
    for own in (session.channel, session.clock):
        os.dup2(nothing.fileno(), own.fileno(), inheritable=False)
