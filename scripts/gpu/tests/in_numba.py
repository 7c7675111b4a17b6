"""Numba alone."""

import numpy
from numba import cuda

import kernmark


@kernmark.inputs
def inputs():
    return cuda.to_device(numpy.random.rand(1 << 20).astype("float32"))


@cuda.jit
def scale(x, y, factor):
    y[cuda.grid(1)] = factor * x[cuda.grid(1)]


def scaled(x, factor, block):
    y = cuda.device_array_like(x)
    scale[x.size // block, block](x, y, factor)
    return y


@kernmark.reference
def plain(x):
    return scaled(x, 2, 256)


@kernmark.variant
def right(x):
    return scaled(x, 2, 128)


@kernmark.variant
def wrong(x):
    return scaled(x, 3, 256)
