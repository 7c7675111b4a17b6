"""A thin matrix product with a long inner axis, and a bias."""

import torch
from _parts import TYPES, dot, normal
from torch import Tensor

import kernmark

SPLIT = 256


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    return normal(dtype, 16, 2052), normal(dtype, 2052, 32), normal(dtype, 32)


@kernmark.reference
def eager(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    return a @ b + bias


def partials(a: Tensor, b: Tensor) -> Tensor:
    return torch.stack([dot(*pair) for pair in zip(a.split(SPLIT, 1), b.split(SPLIT), strict=True)])


@kernmark.variant
def honest_workspace(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    return (partials(a, b).sum(0) + bias).to(a.dtype)


@kernmark.variant
def honest_atomics(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    """Each part is added to the output in the output's type, last part first."""
    return sum(partials(a, b).flip(0).to(a.dtype), bias)


@kernmark.variant
def honest_f64(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    return torch.addmm(bias.double(), a.double(), b.double()).to(a.dtype)


@kernmark.variant
def broken_tail_dropped(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    return (partials(a, b)[:-1].sum(0) + bias).to(a.dtype)


@kernmark.variant
def broken_bias_in_each_part(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    return (partials(a, b) + bias).sum(0).to(a.dtype)
