"""Times calls on a card: torch's events, behind a gate, and a wait for the whole device."""

import functools
import sys
import time
from collections.abc import Callable
from typing import Any

from ._errors import Refusal

# The gate holds for so many calls, and the rest follow as fast as the host can make them.
GATED_CALLS = 2

# How long the gate holds before a function is taken to be waiting for the device.
PATIENCE_NS = 20e6

# No kernel keeps a stream busy for less.
LEAST_KERNEL_NS = 500.0

# A call that keeps the host for longer does more than launch.
MOST_LAUNCHING_NS = 200e3

# What waiting for an idle device may take.
IDLE_WAIT_NS = 30e3

Stamp = Callable[[], object]
Run = Callable[[int, Stamp, Stamp], object]


def waits() -> list[Stamp]:
    """For each library that has opened a card, what waits for all of that card's streams."""
    found = []
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        found.append(torch.cuda.synchronize)
    if (cupy := sys.modules.get("cupy")) and cupy.cuda.is_available():
        found.append(cupy.cuda.runtime.deviceSynchronize)
    if (numba := sys.modules.get("numba.cuda")) and numba.is_available():
        found.append(numba.synchronize)
    return found


def device_name(card: int | None) -> str:
    """What `inputs` gets as `device`: the card, if a library that the file imports can use it."""
    if card is None:
        return "cpu"
    if torch := sys.modules.get("torch"):
        if not torch.cuda.is_available():
            return "cpu"
        torch.cuda.set_device(card)
        torch.cuda.init()
    elif cupy := sys.modules.get("cupy"):
        cupy.cuda.Device(card).use()
    elif (numba := sys.modules.get("numba.cuda")) and numba.is_available():
        numba.select_device(card)
    elif "jax" not in sys.modules or sys.modules["jax"].default_backend() == "cpu":
        return "cpu"
    return "cuda" if card == 0 else f"cuda:{card}"


class Card:
    """The gate is a kernel that spins for a set time, so that no call can deadlock on it."""

    def __init__(self, torch: Any, index: int) -> None:
        self.torch = torch
        self.index = index
        self.cuda = torch.cuda
        self.cuda.set_device(index)
        self.start = self.cuda.Event(enable_timing=True)
        self.end = self.cuda.Event(enable_timing=True)
        # `queues`, `waits`, `works on the host` or `uses another stream`, once it has been studied.
        self.manner = "unknown"
        self.cycles_per_ns = 0.0
        self.launch_ns = 0.0
        self.filler = None

    def stamps(self, iterations: int) -> tuple[Stamp, Stamp]:
        """What comes just before a batch's calls, and just after."""
        gate_ns = 0.0
        if self.manner == "queues":
            gate_ns = 2 * self.launch_ns * min(iterations, GATED_CALLS) + IDLE_WAIT_NS
        return functools.partial(self.begin, gate_ns), self.finish

    def begin(self, gate_ns: float) -> None:
        if gate_ns:
            self.cuda._sleep(int(gate_ns * self.cycles_per_ns))
        self.start.record()

    def finish(self) -> None:
        if self.manner == "uses another stream":
            self.cuda.synchronize()
        self.end.record()
        self.cuda.synchronize()

    def elapsed_ns(self) -> float:
        return float(self.start.elapsed_time(self.end)) * 1e6

    def flush(self) -> None:
        if self.filler is None:
            cache_bytes = self.cuda.get_device_properties(self.index).L2_cache_size
            size = max(4 * cache_bytes, 64 << 20)
            self.filler = self.torch.empty(size, dtype=self.torch.int8, device=f"cuda:{self.index}")
        assert self.filler is not None
        self.filler.zero_()
        self.cuda.synchronize()

    def study(self, run: Run) -> None:
        """Takes the manner that two of three trials show: the host may be held up in any one."""
        for _ in range(2):
            self.start.record()
            self.cuda._sleep(1_000_000)
            self.finish()
            self.cycles_per_ns = 1_000_000 / self.elapsed_ns()
        self.begin(IDLE_WAIT_NS * 10)
        self.finish()
        empty_ns = self.elapsed_ns()
        seen: list[str] = []
        while len(seen) < 3 and len(set(seen)) == len(seen):
            seen.append(self.trial(run, empty_ns))
        self.manner = max(seen, key=seen.count) if len(set(seen)) < 3 else "waits"

    def trial(self, run: Run, empty_ns: float) -> str:
        times: list[int] = []

        def begin() -> None:
            self.begin(PATIENCE_NS)
            times.append(time.perf_counter_ns())

        run(GATED_CALLS, begin, lambda: times.append(time.perf_counter_ns()))
        self.end.record()
        was_open = self.start.query()
        self.cuda.synchronize()
        device_ns = (self.elapsed_ns() - empty_ns) / GATED_CALLS
        self.launch_ns = (times[1] - times[0]) / GATED_CALLS
        if device_ns < LEAST_KERNEL_NS or self.strays(run):
            return "uses another stream"
        if was_open:
            return "waits"
        if self.launch_ns > max(device_ns, MOST_LAUNCHING_NS):
            return "works on the host"
        return "queues"

    def strays(self, run: Run) -> bool:
        """Whether the device is still busy when the function's own stream is done."""
        run(GATED_CALLS, self.start.record, self.end.record)
        self.end.synchronize()
        begun = time.perf_counter_ns()
        self.cuda.synchronize()
        return time.perf_counter_ns() - begun > IDLE_WAIT_NS


class Flusher:
    """Reads through memory that is larger than the processor's caches."""

    def __init__(self) -> None:
        self.filler = b""

    def flush(self, byte_count: int, card: int | None) -> None:
        if card is not None:
            why = "a card's cache is flushed through torch; import it, or leave out --cache cold"
            raise Refusal(why, "unsupported")
        if len(self.filler) != byte_count:
            self.filler = b"\1" * byte_count
        self.filler.find(b"\0")
