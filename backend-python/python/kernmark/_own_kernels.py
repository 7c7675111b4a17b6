"""Finds the share of a call's time that is in kernels of its own, and not in torch's operators."""

import bisect
import collections
import contextlib
import ctypes
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from . import _errors, _processes

OWN = "kernmark own code"

# The methods through which a kernel that was compiled at run time is launched.
LAUNCHERS = [
    ("triton.runtime.interpreter", "GridExecutor", "__call__"),
    ("numba.core.dispatcher", "Dispatcher", "__call__"),
]

# Code that spends all but this share of its time in torch's operators only calls those.
LEAST_OWN_SHARE = 0.25

MOST_NAMED = 5

Interval = tuple[int, int]


def profiled(call: Callable[[], object], is_on_a_card: bool) -> dict[str, Any]:
    """That share, and what takes longest. `call` returns once the device is idle."""
    # `torch.profiler` would first import the compiler, which takes over a second.
    profiler = sys.modules["torch"].autograd.profiler
    profile = profiler.profile(use_kineto=True, use_device="cuda" if is_on_a_card else None)
    with _processes.muted(), profile, marking_own_code(profiler.record_function):
        call()
    events = profile.kineto_results.events()
    on_host = [event for event in events if event.device_type().name == "CPU"]
    operators = joined([interval(event) for event in on_host if event.name().startswith("aten::")])
    if not is_on_a_card:
        return {
            "own_kernel_share": share_on_the_host(on_host, operators),
            "longest": longest(on_host),
        }
    on_card = [e for e in events if e.device_type().name != "CPU" and not e.is_user_annotation()]
    return {
        "own_kernel_share": share_on_a_card(on_host, on_card, operators),
        "longest": longest(on_card),
    }


def longest(events: list[Any]) -> list[tuple[str, float]]:
    """Of the events that lie in no other, by name, each with its share of them all."""
    totals: collections.Counter[str] = collections.Counter()
    busy_until = 0
    for event in sorted(events, key=lambda own: (own.start_ns(), -own.duration_ns())):
        if interval(event)[1] > busy_until:
            totals["its own kernels" if event.name() == OWN else event.name()] += (
                event.duration_ns()
            )
            busy_until = interval(event)[1]
    return [(name, ns / max(totals.total(), 1)) for name, ns in totals.most_common(MOST_NAMED)]


def share_on_the_host(events: list[Any], operators: list[Interval]) -> float | None:
    def is_own(name: str) -> bool:
        is_custom_operator = "::" in name and not name.startswith(
            ("aten::", "prims::", "profiler::", "mkldnn::")
        )
        return name == OWN or is_custom_operator

    own_ns = 0
    for start, end in joined([interval(event) for event in events if is_own(event.name())]):
        inside_ns = sum(max(0, min(end, last) - max(start, first)) for first, last in operators)
        if end - start - inside_ns > LEAST_OWN_SHARE * (end - start):
            own_ns += end - start - inside_ns
    whole_ns = own_ns + sum(end - start for start, end in operators)
    return own_ns / whole_ns if whole_ns else 0.0


def share_on_a_card(
    on_host: list[Any], on_card: list[Any], operators: list[Interval]
) -> float | None:
    """A kernel is torch's if it was launched within one of its operators."""
    launches = {
        e.correlation_id(): e.start_ns() for e in on_host if e.name().startswith(("cu", "hip"))
    }

    def is_own(kernel: Any) -> bool:
        launched_ns = launches.get(kernel.correlation_id())
        if launched_ns is None or kernel.name().startswith(("Memcpy", "Memset")):
            return False
        before = bisect.bisect(operators, (launched_ns, sys.maxsize)) - 1
        is_in_an_operator = before >= 0 and launched_ns <= operators[before][1]
        return not is_in_an_operator

    whole_ns = sum(kernel.duration_ns() for kernel in on_card)
    own_ns = sum(kernel.duration_ns() for kernel in on_card if is_own(kernel))
    return float(own_ns / whole_ns) if whole_ns else None


def interval(event: Any) -> Interval:
    return event.start_ns(), event.start_ns() + event.duration_ns()


def joined(intervals: list[Interval]) -> list[Interval]:
    found: list[Interval] = []
    for start, end in sorted(intervals):
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found


def is_own_extension(function: Any) -> bool:
    """Whether a native function is in a library that the user's code has built."""
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__module__", None) or ""
    module = owner if isinstance(owner, types.ModuleType) else sys.modules.get(name)
    if module is None:
        # torch does not list the extensions that it builds among the modules.
        return bool(name) and name.partition(".")[0] not in sys.modules
    path = vars(module).get("__file__")
    return isinstance(path, str) and _errors.is_users(path)


@contextlib.contextmanager
def marking_own_code(mark: Callable[[str], Any]) -> Iterator[None]:
    """Has the profile hold a span for each call of native code that is not a library's own."""
    open_marks: list[Any] = []

    def on_event(_: object, event: str, function: Any) -> None:
        if event == "c_call" and is_own_extension(function):
            open_marks.append(mark(OWN).__enter__())
        elif event in ("c_return", "c_exception") and open_marks and is_own_extension(function):
            open_marks.pop().__exit__(None, None, None)

    def marked(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            with mark(OWN):
                return method(*arguments, **keywords)

        return call

    owners = [
        (getattr(sys.modules.get(module), name, None), method) for module, name, method in LAUNCHERS
    ]
    owners += [(own, "__call__") for own in vars(ctypes)["_CFuncPtr"].__subclasses__()]
    originals = [(own, method, vars(own).get(method)) for own, method in owners if own]
    for owner, method, _ in originals:
        setattr(owner, method, marked(getattr(owner, method)))
    sys.setprofile(on_event)
    try:
        yield
    finally:
        sys.setprofile(None)
        for owner, method, original in originals:
            setattr(owner, method, original) if original else delattr(owner, method)
