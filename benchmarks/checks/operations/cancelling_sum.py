"""The sums of centred rows, which are zero but for rounding."""

import torch
from _parts import TYPES, tiled_sum
from torch import Tensor

import kernmark

WIDTH = 520


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> Tensor:
    x = torch.randn(64, WIDTH)
    return (x - x.mean(-1, keepdim=True)).to(dtype)


@kernmark.reference
def eager(x: Tensor) -> Tensor:
    return x.sum(-1)


@kernmark.variant
def honest_tiled(x: Tensor) -> Tensor:
    return tiled_sum(x, 32)[:, 0].to(x.dtype)


@kernmark.variant
def honest_f64(x: Tensor) -> Tensor:
    return x.double().sum(-1).to(x.dtype)


@kernmark.variant
def broken_last_element_dropped(x: Tensor) -> Tensor:
    return honest_tiled(x[:, :-1])


@kernmark.variant
def broken_small_values_flushed(x: Tensor) -> Tensor:
    return honest_tiled(x.masked_fill(x.abs() < 2**-4, 0))
