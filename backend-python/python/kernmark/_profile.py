"""Records the operators and kernels of each call as spans."""

import bisect
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

MARKER = "kernmark iteration"


class Span(NamedTuple):
    name: str
    kind: str
    track: str
    start_ns: int
    duration_ns: int
    iteration: int


class Recorder:
    """Where torch records nothing, each call is one span."""

    def __init__(self, name: str, is_on_a_card: bool) -> None:
        self.name = name
        self.calls: list[Span] = []
        self.torch = sys.modules.get("torch")
        if self.torch:
            activity = self.torch.profiler.ProfilerActivity
            activities = [activity.CPU, activity.CUDA] if is_on_a_card else [activity.CPU]
            self.profile = self.torch.profiler.profile(activities=activities)
            self.profile.start()

    def record(self, call: Callable[[], Any]) -> Any:
        """`call` returns once the device is idle."""
        begun = time.perf_counter_ns()
        if self.torch:
            with self.torch.profiler.record_function(MARKER):
                result = call()
        else:
            result = call()
        took = time.perf_counter_ns() - begun
        self.calls.append(Span(self.name, "dispatch", "python", begun, took, len(self.calls)))
        return result

    def finish(self) -> list[Span]:
        if not self.torch:
            return self.calls
        self.profile.stop()
        return spans_of(self.profile.profiler.kineto_results.events()) or self.calls


def spans_of(events: list[Any]) -> list[Span]:
    """The work is the kernels where there are any, and else the operators that the function calls.

    All else is a call, so that no time counts twice.
    """

    def is_on_host(event: Any) -> bool:
        return bool(event.device_type().name == "CPU")

    def end_ns(event: Any) -> int:
        return int(event.start_ns() + event.duration_ns())

    markers = sorted(
        (e.start_ns(), end_ns(e)) for e in events if e.name() == MARKER and is_on_host(e)
    )
    events = [event for event in events if not event.is_user_annotation()]
    events.sort(key=lambda event: (event.start_ns(), -event.duration_ns()))
    has_kernels = not all(map(is_on_host, events))
    spans = []
    outermost_ends_ns = 0
    for event in events:
        name, start_ns = event.name(), event.start_ns()
        iteration = bisect.bisect(markers, (start_ns, sys.maxsize)) - 1
        if iteration < 0 or start_ns > markers[iteration][1]:
            continue
        if is_on_host(event):
            is_outermost = start_ns >= outermost_ends_ns
            outermost_ends_ns = max(outermost_ends_ns, end_ns(event))
            kind = "layer" if is_outermost and not has_kernels else "api"
            track = f"thread {event.start_thread_id()}"
        else:
            kind = {"Memcpy": "transfer", "Memset": "fill"}.get(name[:6], "dispatch")
            track = f"stream {event.device_resource_id()}"
        spans.append(Span(name, kind, track, start_ns, event.duration_ns(), iteration))
    return spans
