"""Softmax over rows whose values span many orders of magnitude."""

import torch
import torch.nn.functional as F
from _parts import LOG2_E, TYPES, normal, tiled_sum
from torch import Tensor

import kernmark


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> Tensor:
    return normal(dtype, 32, 1000, deviation=2)


@kernmark.reference
def eager(x: Tensor) -> Tensor:
    return torch.softmax(x, -1)


def powers(x: Tensor) -> Tensor:
    return torch.exp2((x.float() - x.amax(-1, keepdim=True)) * LOG2_E)


@kernmark.variant
def honest_base_two(x: Tensor) -> Tensor:
    p = powers(x)
    return (p * tiled_sum(p, 256).reciprocal()).to(x.dtype)


@kernmark.variant
def honest_log_sum(x: Tensor) -> Tensor:
    wide = x.float()
    return (wide - wide.logsumexp(-1, keepdim=True)).exp().to(x.dtype)


@kernmark.variant
def broken_small_values_flushed(x: Tensor) -> Tensor:
    y = honest_base_two(x)
    return y.masked_fill(y < 2**-14, 0)


@kernmark.variant
def broken_padded_with_zeros(x: Tensor) -> Tensor:
    return honest_base_two(F.pad(x, (0, 24)))[:, :-24].contiguous()


@kernmark.variant
def broken_tail_not_summed(x: Tensor) -> Tensor:
    p = powers(x)
    return (p / tiled_sum(p[:, :992], 32)).to(x.dtype)
