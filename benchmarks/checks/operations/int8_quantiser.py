"""Symmetric quantisation to int8, with a scale for each row."""

import torch
from _parts import TYPES, normal
from torch import Tensor

import kernmark

Quantised = tuple[Tensor, Tensor]


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> Tensor:
    return normal(dtype, 32, 520)


@kernmark.reference
def eager(x: Tensor) -> Quantised:
    scale = x.abs().amax(-1, keepdim=True).float() / 127
    return (x / scale).round().clamp(-127, 127).to(torch.int8), scale


def largest(x: Tensor) -> Tensor:
    return x.float().abs().amax(-1, keepdim=True)


def stored(levels: Tensor, top: Tensor) -> Quantised:
    return levels.clamp(-127, 127).to(torch.int8), top * (1 / 127)


@kernmark.variant
def honest_reciprocal(x: Tensor) -> Quantised:
    top = largest(x)
    return stored((x * (127 / top)).round(), top)


@kernmark.variant
def honest_ties_away(x: Tensor) -> Quantised:
    """Rounds as C's `roundf` does."""
    top = largest(x)
    levels = x.double() / top * 127
    return stored((levels.abs() + 0.5).floor().copysign(levels), top)


@kernmark.variant
def broken_truncated(x: Tensor) -> Quantised:
    top = largest(x)
    return stored((x * (127 / top)).trunc(), top)


@kernmark.variant
def broken_range_of_128(x: Tensor) -> Quantised:
    top = largest(x)
    return stored((x * (128 / top)).round(), top)
