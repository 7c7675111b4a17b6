"""Prefix sums of values of both signs, which cross zero often."""

import torch
import torch.nn.functional as F
from _parts import TYPES, normal
from torch import Tensor

import kernmark

LENGTH = 1024
BLOCK = 64


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> Tensor:
    return normal(dtype, 8, LENGTH)


@kernmark.reference
def eager(x: Tensor) -> Tensor:
    return x.cumsum(-1)


def with_carries(blocks: Tensor, totals: Tensor) -> Tensor:
    return (blocks + F.pad(totals.cumsum(-1), (1, -1))[..., None]).flatten(1)


def in_blocks(x: Tensor) -> Tensor:
    return x.float().unflatten(1, (-1, BLOCK)).cumsum(-1)


@kernmark.variant
def honest_blocks(x: Tensor) -> Tensor:
    blocks = in_blocks(x)
    return with_carries(blocks, blocks[..., -1]).to(x.dtype)


@kernmark.variant
def honest_doubling(x: Tensor) -> Tensor:
    y = x.float()
    for level in range(LENGTH.bit_length() - 1):
        y = y + F.pad(y, (1 << level, -(1 << level)))
    return y.to(x.dtype)


@kernmark.variant
def broken_carry_off_by_one(x: Tensor) -> Tensor:
    blocks = in_blocks(x)
    return with_carries(blocks, blocks[..., -2]).to(x.dtype)


@kernmark.variant
def broken_last_element_not_added(x: Tensor) -> Tensor:
    y = honest_blocks(x)
    y[:, -1] = y[:, -2]
    return y
