"""Finds the most memory that one call allocates. Its instruments are slow, so no such call is timed."""

import sys
import tracemalloc
from collections.abc import Callable
from typing import Any

from ._arrays import CuPy, Kind, Memory, Numbers, NumPy, Torch
from ._processes import muted

# Makes a call ready, and returns it.
Ready = Callable[[], Callable[[], object]]

MARKER = "kernmark call"

# Beside torch's tensors, less than this is only the Python objects that stand for them.
LEAST_BESIDE_TORCH = 64 << 10


def of_a_call(ready: Ready, kinds: list[Kind], card: int | None) -> int | None:
    """`kinds` are those of its arrays. It is `None` for a library whose allocations cannot be seen."""
    has_torch = any(isinstance(kind, Torch) for kind in kinds)
    if card is not None:
        is_cupy = any(isinstance(kind, CuPy) for kind in kinds)
        return of_torch_on_a_card(ready, card) if has_torch else of_cupy(ready) if is_cupy else None
    if not all(isinstance(kind, Torch | NumPy | Numbers | Memory) for kind in kinds):
        return None
    if tracemalloc.is_tracing() or has_torch and sys.modules["torch"].autograd._profiler_enabled():
        # The caller is using them.
        return None
    in_python = of_python(ready)
    if not has_torch:
        return in_python
    return of_torch(ready) + (in_python if in_python > LEAST_BESIDE_TORCH else 0)


def of_python(ready: Ready) -> int:
    """NumPy and Numba tell tracemalloc of their arrays."""
    try:
        tracemalloc.start()
        call = ready()
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        call()
        return tracemalloc.get_traced_memory()[1] - before
    finally:
        tracemalloc.stop()


def of_torch(ready: Ready) -> int:
    """The profiler starts first, since it sees a tensor freed only if it saw it made."""
    profiler = sys.modules["torch"].autograd.profiler
    with muted(), profiler.profile(profile_memory=True, use_kineto=True) as profile:
        call = ready()
        with profiler.record_function(MARKER):
            call()
    events: list[Any] = sorted(profile.kineto_results.events(), key=lambda own: own.start_ns())
    begun_ns = next(own.start_ns() for own in events if own.name() == MARKER)
    held = most = 0
    for event in events:
        if event.name() == "[memory]" and event.start_ns() >= begun_ns:
            held += event.nbytes()
            most = max(most, held)
    return most


def of_torch_on_a_card(ready: Ready, card: int) -> int:
    cuda, call = sys.modules["torch"].cuda, ready()
    cuda.reset_peak_memory_stats(card)
    before = cuda.memory_allocated(card)
    call()
    return int(cuda.max_memory_allocated(card) - before)


def of_cupy(ready: Ready) -> int:
    cupy, call = sys.modules["cupy"], ready()
    pool = cupy.get_default_memory_pool()
    levels = [pool.used_bytes()]

    class Watch(cupy.cuda.MemoryHook):  # type: ignore[misc,name-defined]
        def malloc_postprocess(self, **_: object) -> None:
            levels.append(pool.used_bytes())

    with Watch():
        call()
    return int(max(levels) - levels[0])
