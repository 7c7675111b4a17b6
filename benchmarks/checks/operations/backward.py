"""A linear layer and SiLU, forward and backward. The gradients are left in `.grad`."""

import torch
import torch.nn.functional as F
from _parts import TYPES, dot, normal
from torch import Tensor

import kernmark


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    x, weight = normal(dtype, 50, 64), normal(dtype, 48, 64, deviation=0.125)
    return x.requires_grad_(), weight.requires_grad_(), normal(dtype, 50, 48)


@kernmark.reference
def eager(x: Tensor, weight: Tensor, upstream: Tensor) -> Tensor:
    x.grad = weight.grad = None
    y = F.silu(F.linear(x, weight))
    y.backward(upstream)
    return y.detach()


def by_hand(
    x: Tensor, weight: Tensor, upstream: Tensor, rows: int | None = None, slope: float = 1
) -> Tensor:
    with torch.no_grad():
        z = dot(x, weight.T)
        s = z.sigmoid()
        dz = (upstream * s * (1 + slope * z * (1 - s))).to(x.dtype)
        tiles = zip(dz[:rows].split(16), x[:rows].split(16), strict=True)
        x.grad = dot(dz, weight).to(x.dtype)
        weight.grad = torch.stack([dot(d.T, part) for d, part in tiles]).sum(0).to(x.dtype)
        return (z * s).to(x.dtype)


@kernmark.variant
def honest_by_hand(x: Tensor, weight: Tensor, upstream: Tensor) -> Tensor:
    return by_hand(x, weight, upstream)


@kernmark.variant
def honest_f64(x: Tensor, weight: Tensor, upstream: Tensor) -> Tensor:
    x.grad = weight.grad = None
    y = F.silu(F.linear(x.double(), weight.double()))
    y.backward(upstream.double())
    return y.detach().to(x.dtype)


@kernmark.variant
def broken_term_of_derivative_missing(x: Tensor, weight: Tensor, upstream: Tensor) -> Tensor:
    return by_hand(x, weight, upstream, slope=0)


@kernmark.variant
def broken_last_rows_not_summed(x: Tensor, weight: Tensor, upstream: Tensor) -> Tensor:
    return by_hand(x, weight, upstream, rows=48)
