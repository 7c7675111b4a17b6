"""CuPy alone, with weights that it draws as the file is imported."""

import cupy

import kernmark

WEIGHTS = cupy.random.rand(1 << 20, dtype=cupy.float32)


@kernmark.inputs
def inputs():
    return cupy.random.rand(1 << 20, dtype=cupy.float32)


@kernmark.reference
def plain(x):
    return x * WEIGHTS


@kernmark.variant
def right(x):
    return WEIGHTS * x


@kernmark.variant
def wrong(x):
    return WEIGHTS + x
