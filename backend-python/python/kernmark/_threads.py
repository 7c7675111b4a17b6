"""Sizes the libraries' pools of threads in a caller of `compare`, which has imported them."""

import contextlib
import importlib
import importlib.util
import sys


class Pools:
    """All of a caller's functions share these, and each may ask for another count."""

    def __init__(self) -> None:
        self.count: int | None = None
        self.undo = contextlib.ExitStack()

    def limit(self, count: int | None) -> None:
        """`None` puts them back as the caller had them."""
        if count == self.count:
            return
        self.undo.close()
        self.count = count
        if count is None:
            return
        if torch := sys.modules.get("torch"):
            self.undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        if numba := sys.modules.get("numba"):
            self.undo.callback(numba.set_num_threads, numba.get_num_threads())
            numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
        if can_limit_blas():
            self.undo.enter_context(
                importlib.import_module("threadpoolctl").threadpool_limits(count)
            )


def can_limit_blas() -> bool:
    return importlib.util.find_spec("threadpoolctl") is not None
