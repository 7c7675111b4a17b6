"""Triton's `do_bench`, on kernmark's loop."""

import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from . import _card, _reports
from ._compare import run_here
from ._decorators import Mark, name_of
from ._options import Error

# The calls that tell how many fit in `rep`, after a first one that may compile.
TRIAL_CALLS = 3
MOST_CALLS = 100_000


@_reports.handing_over
def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: Literal["min", "max", "mean", "median", "all"] = "mean",
) -> Any:
    """The milliseconds of one call, after `warmup` ms and over about `rep` ms. Nothing is verified.

    It gives the `quantiles` if there are any, and else what `return_mode` names. On a card the time
    is the card's, and the cache is flushed before each call.
    """
    modes: dict[str, Callable[[list[float]], Any]] = {
        "min": min,
        "max": max,
        "mean": statistics.fmean,
        "median": statistics.median,
        "all": list,
    }
    if return_mode not in modes:
        raise Error(f"`return_mode` is one of {', '.join(modes)}, not {return_mode!r}")
    if not all(0 <= share <= 1 for share in quantiles or ()):
        raise Error(f"`quantiles` are from 0 to 1, not {quantiles}")
    times = times_ms(_reports.Handed(fn, grad_to_none=grad_to_none), warmup, rep)
    if quantiles is None:
        return modes[return_mode](times)
    found = [quantile(sorted(times), share) for share in quantiles]
    return found[0] if len(found) == 1 else found


def times_ms(handed: _reports.Handed, warmup_ms: float, rep_ms: float) -> list[float]:
    count = min(max(1, int(rep_ms / rough_ms(handed.function))), MOST_CALLS)
    is_on_a_card = "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()
    results = run_here(
        [Mark("line", lambda: handed, {}, name_of(handed.function).strip("<>"))],
        {
            "count": count,
            "warmup": f"{round(1e3 * warmup_ms)}us" if warmup_ms > 0 else 0,
            "cache": "cold" if is_on_a_card else "warm",
            "no_verify": True,
        },
    )
    if results[0].status != "ok":
        raise Error(results[0].reason)
    return [ns / 1e6 for ns in results._iterations_ns(0)]


def rough_ms(function: Callable[[], object]) -> float:
    def call() -> float:
        begun = time.perf_counter()
        function()
        for wait in _card.waits():
            wait()
        return 1e3 * (time.perf_counter() - begun)

    call()
    return max(min(call() for _ in range(TRIAL_CALLS)), 1e-3)


def quantile(ordered: list[float], share: float) -> float:
    place = share * (len(ordered) - 1)
    below = int(place)
    above = min(below + 1, len(ordered) - 1)
    return ordered[below] + (place - below) * (ordered[above] - ordered[below])
