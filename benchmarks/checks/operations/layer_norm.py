"""Layer norm, with the ones and zeros that a new `nn.LayerNorm` has as its weights."""

import torch
import torch.nn.functional as F
from _parts import TYPES, normal, tiled_sum
from torch import Tensor

import kernmark

WIDTH = 520
EPS = 1e-5


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    x = normal(dtype, 32, WIDTH, mean=0.5)
    return x, torch.ones(WIDTH, dtype=dtype), torch.zeros(WIDTH, dtype=dtype)


@kernmark.reference
def eager(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(x, (WIDTH,), weight, bias, EPS)


def normalised(x: Tensor, columns: int = WIDTH) -> Tensor:
    centred = x.float() - tiled_sum(x[:, :columns], 128) / WIDTH
    return centred * torch.rsqrt(tiled_sum(centred[:, :columns].square(), 128) / WIDTH + EPS)


@kernmark.variant
def honest_two_passes(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return (normalised(x) * weight + bias).to(x.dtype)


@kernmark.variant
def honest_one_pass(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    mean = tiled_sum(x, 64) / WIDTH
    variance = (tiled_sum(x.float().square(), 64) / WIDTH - mean * mean).clamp(min=0)
    return ((x - mean) * torch.rsqrt(variance + EPS) * weight + bias).to(x.dtype)


@kernmark.variant
def broken_no_weights(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return normalised(x).to(x.dtype)


@kernmark.variant
def broken_tail_not_summed(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return (normalised(x, columns=512) * weight + bias).to(x.dtype)
