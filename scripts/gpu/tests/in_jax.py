"""JAX alone. Left to itself, it takes most of a card in each process."""

import jax
import numpy

import kernmark


@kernmark.inputs
def inputs():
    return jax.numpy.asarray(numpy.random.rand(1 << 20).astype("float32"))


@kernmark.reference
def plain(x):
    return 2 * x + 1


@kernmark.variant
@jax.jit
def right(x):
    return 1 + x + x


@kernmark.variant
@jax.jit
def wrong(x):
    return 2 * x
