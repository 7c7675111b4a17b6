"""Rotary position embedding, from tables of cosines and sines."""

import torch
from _parts import TYPES, normal
from torch import Tensor

import kernmark

LENGTH = 48
HEAD = 64


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    angles = torch.outer(torch.arange(LENGTH), 10_000 ** (-torch.arange(0, HEAD, 2) / HEAD))
    return normal(dtype, 4, LENGTH, HEAD), angles.cos().to(dtype), angles.sin().to(dtype)


@kernmark.reference
def eager(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return x * cos.repeat(1, 2) + torch.cat([-b, a], -1) * sin.repeat(1, 2)


@kernmark.variant
def honest_f32(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.float().chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).to(x.dtype)


@kernmark.variant
def honest_complex(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    turned = torch.complex(*x.double().chunk(2, -1)) * torch.complex(cos.double(), sin.double())
    return torch.cat([turned.real, turned.imag], -1).to(x.dtype)


@kernmark.variant
def broken_last_position_clamped(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    position = torch.arange(LENGTH).clamp(max=LENGTH - 2)
    return honest_f32(x, cos[position], sin[position])


@kernmark.variant
def broken_slow_pairs_not_turned(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    is_turned = torch.arange(HEAD // 2) < 24
    return honest_f32(x, cos.where(is_turned, 1), sin.where(is_turned, 0))
