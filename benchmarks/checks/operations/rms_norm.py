"""RMS norm as Llama's code has it: in f32, and rounded before the weight."""

import torch
import torch.nn.functional as F
from _parts import TYPES, normal, tiled_sum
from torch import Tensor

import kernmark

WIDTH = 384
EPS = 1e-6


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    return normal(dtype, 32, WIDTH), normal(dtype, WIDTH, mean=1, deviation=0.1)


@kernmark.reference
def eager(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + EPS)).to(x.dtype)


def scales(x: Tensor, eps: float = EPS) -> Tensor:
    return 1 / torch.sqrt(tiled_sum(x.float().square(), 128) / WIDTH + eps)


@kernmark.variant
def honest_fused(x: Tensor, weight: Tensor) -> Tensor:
    return F.rms_norm(x, (WIDTH,), weight, EPS)


@kernmark.variant
def honest_rounded_once(x: Tensor, weight: Tensor) -> Tensor:
    return (scales(x) * weight * x).to(x.dtype)


@kernmark.variant
def broken_no_eps(x: Tensor, weight: Tensor) -> Tensor:
    """It shows only on inputs far smaller than these."""
    return (scales(x, eps=0) * weight * x).to(x.dtype)


@kernmark.variant
def broken_no_weight(x: Tensor, weight: Tensor) -> Tensor:
    return (scales(x) * x).to(x.dtype)


@kernmark.variant
def broken_stale_last_row(x: Tensor, weight: Tensor) -> Tensor:
    scale = scales(x)
    scale[-1] = scale[-2]
    return (scale * weight * x).to(x.dtype)
