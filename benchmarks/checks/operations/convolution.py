"""A padded 3 by 3 convolution, with its bias and ReLU."""

import torch
import torch.nn.functional as F
from _parts import TYPES, dot, normal
from torch import Tensor

import kernmark

SIDE = 14


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    weight = normal(dtype, 16, 12, 3, 3, deviation=0.1)
    return normal(dtype, 2, 12, SIDE, SIDE), weight, normal(dtype, 16, deviation=0.1)


@kernmark.reference
def eager(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.conv2d(x, weight, bias, padding=1).relu()


def by_taps(padded: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """An implicit product: one product over the channels for each of the nine taps."""
    pixels = padded.permute(0, 2, 3, 1)
    out = sum(
        dot(pixels[:, i : i + SIDE, j : j + SIDE], weight[..., i, j].T)
        for i in range(3)
        for j in range(3)
    )
    return (out + bias).relu().permute(0, 3, 1, 2).to(padded.dtype)


@kernmark.variant
def honest_by_taps(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return by_taps(F.pad(x, (1, 1, 1, 1)), weight, bias)


@kernmark.variant
def honest_unfolded(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    out = dot(weight.flatten(1), F.unfold(x.float(), 3, padding=1)) + bias[:, None]
    return out.relu().unflatten(2, (SIDE, SIDE)).to(x.dtype)


@kernmark.variant
def broken_one_corner_unmasked(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    padded = F.pad(x, (1, 1, 1, 1))
    padded[..., -1, -1] = x[..., -1, -1]
    return by_taps(padded, weight, bias)


@kernmark.variant
def broken_bias_after_relu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.conv2d(x, weight, padding=1).relu() + bias[:, None, None]
