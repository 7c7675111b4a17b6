"""Quantisation to fp8, with a scale for each block of 128 values."""

import torch
from _parts import TYPES, normal
from torch import Tensor

import kernmark

FP8 = torch.float8_e4m3fn
MOST = 448.0

Quantised = tuple[Tensor, Tensor]


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> Tensor:
    return normal(dtype, 32, 4, 128)


@kernmark.reference
def eager(x: Tensor) -> Quantised:
    scale = x.abs().amax(-1, keepdim=True).float().clamp(min=1e-4) / MOST
    return (x / scale).clamp(-MOST, MOST).to(FP8), scale


def scaled(x: Tensor) -> Quantised:
    top = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-4)
    return (x * (MOST / top)).clamp(-MOST, MOST), top * (1 / MOST)


@kernmark.variant
def honest_reciprocal(x: Tensor) -> Quantised:
    values, scale = scaled(x)
    return values.to(FP8), scale


@kernmark.variant
def honest_f64(x: Tensor) -> Quantised:
    scale = x.double().abs().amax(-1, keepdim=True).clamp(min=1e-4) / MOST
    return (x / scale).clamp(-MOST, MOST).to(FP8), scale.float()


@kernmark.variant
def broken_truncated(x: Tensor) -> Quantised:
    values, scale = scaled(x)
    three_bits = values.view(torch.int32) & -(1 << 20)
    return three_bits.view(torch.float32).to(FP8), scale


@kernmark.variant
def broken_small_values_flushed(x: Tensor) -> Quantised:
    values, scale = scaled(x)
    return values.masked_fill(values.abs() < 1, 0).to(FP8), scale
