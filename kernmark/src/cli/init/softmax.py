"""Run this with `kernmark run`. Torch's tensors, and JAX's and CuPy's arrays, work as NumPy's do."""

import numpy as np
from numpy.typing import NDArray

import kernmark

Array = NDArray[np.float32]


# Each combination of the axes is a case. Ask for `device` too, to put tensors on a card.
@kernmark.inputs(rows=[256])
def inputs(rows: int) -> Array:
    return np.random.randn(rows, 1024).astype(np.float32)


@kernmark.work
def work(rows: int) -> dict[str, int]:
    return {"bytes": 2 * rows * 1024 * 4}


@kernmark.reference
def plain(x: Array) -> Array:
    powers: Array = np.exp(x - x.max(-1, keepdims=True))
    sums: Array = powers.sum(-1, keepdims=True)
    return powers / sums


# A variant's own axes make a sweep, whose best is found.
@kernmark.variant(block=[16, 64])
def in_blocks(x: Array, block: int) -> Array:
    y = np.empty_like(x)
    for start in range(0, len(x), block):
        some, part = x[start : start + block], y[start : start + block]
        np.subtract(some, some.max(-1, keepdims=True), out=part)
        np.exp(part, out=part)
        part /= part.sum(-1, keepdims=True)
    return y
