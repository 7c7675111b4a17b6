"""Runs calls on a card through torch, and reads the clocks. The command decides what they show."""

import ctypes
import sys
import time
from collections.abc import Callable
from typing import Any

from . import _errors
from ._errors import Refusal

# The gate's rate is measured on so many cycles, and then followed.
FIRST_CYCLES = 100_000

Stamp = Callable[[], object]

# Makes some calls between two stamps, and returns what the last one did.
Calls = Callable[[Stamp, Stamp], Any]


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
        self.shut, self.start, self.end = (self.cuda.Event(enable_timing=True) for _ in range(3))
        self.cycles_per_ns = 0.0
        self.filler: Any = None
        self.capturing_stream: Any = None

    def facts(self) -> dict[str, Any]:
        hip = self.torch.version.hip
        return {
            "l2_bytes": self.cuda.get_device_properties(self.index).L2_cache_size,
            "hip_version": hip and [int(number) for number in hip.split(".")[:2]],
        }

    def run_part(self, calls: Calls, gate_ns: float | None) -> tuple[Any, dict[str, Any]]:
        """Returns what the last call did, and the readings. The card is idle before and after."""
        stream = self.cuda.current_stream()
        cycles = self.cycles(gate_ns) if gate_ns else 0
        host_ns: list[int] = []

        def read_the_clock() -> None:
            host_ns.append(time.perf_counter_ns())

        def begin() -> None:
            read_the_clock()
            if cycles:
                self.shut.record(stream)
                self.cuda._sleep(cycles)
            self.start.record(stream)
            read_the_clock()

        def end() -> None:
            read_the_clock()
            self.end.record(stream)

        result = calls(begin, end)
        has_gate_opened_early = bool(cycles) and self.start.query()
        self.end.synchronize()
        read_the_clock()
        self.cuda.synchronize()
        read_the_clock()

        begun, first_call, queued, stream_ended, idle = host_ns
        return result, {
            "host_ns": idle - begun,
            "launch_ns": queued - first_call,
            "gate_ns": self.held_ns(cycles) if cycles else None,
            "device_ns": elapsed_ns(self.start, self.end),
            "last_wait_ns": idle - stream_ended,
            "has_gate_opened_early": has_gate_opened_early,
        }

    def cycles(self, gate_ns: float) -> int:
        # The first launch loads the gate's kernel, so it is the second that is believed.
        for _ in range(0 if self.cycles_per_ns else 2):
            self.shut.record()
            self.cuda._sleep(FIRST_CYCLES)
            self.start.record()
            self.cuda.synchronize()
            self.held_ns(FIRST_CYCLES)
        return max(1, int(gate_ns * self.cycles_per_ns))

    def held_ns(self, cycles: int) -> float:
        """How long the last gate held. A hold-up of the host only lowers the rate that this shows."""
        held_ns = elapsed_ns(self.shut, self.start)
        self.cycles_per_ns = max(self.cycles_per_ns, cycles / held_ns)
        return held_ns

    def capture(self, calls: Calls) -> Calls:
        """The same calls as one graph."""
        graph = self.cuda.CUDAGraph()
        try:
            with self.cuda.graph(graph, stream=self.blocking_stream()):
                result = calls(lambda: None, lambda: None)
        except Exception as error:
            why = _errors.describe(error.__context__ or error, False)
            raise Refusal(
                f"it cannot be captured into a graph, so leave out `graphs=on`: {why}", "compile"
            ) from None

        def replay(begin: Stamp, end: Stamp) -> Any:
            begin()
            graph.replay()
            end()
            return result

        return replay

    def blocking_stream(self) -> Any:
        """While it captures, a launch on the default stream fails. Beside one of torch's own
        streams that launch would run once, and be missing from the graph."""
        if self.capturing_stream is None:
            handle = ctypes.c_void_p()
            self.cuda.check_error(self.cuda.cudart().cudaStreamCreate(ctypes.addressof(handle)))
            self.capturing_stream = self.cuda.ExternalStream(handle.value)
        return self.capturing_stream

    def flush(self, byte_count: int) -> None:
        if self.filler is None:
            device = f"cuda:{self.index}"
            self.filler = self.torch.empty(byte_count, dtype=self.torch.int8, device=device)
        self.filler.zero_()
        self.cuda.synchronize()


def elapsed_ns(start: Any, end: Any) -> float:
    return float(start.elapsed_time(end)) * 1e6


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
