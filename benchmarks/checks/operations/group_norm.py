"""Group norm and SiLU, on activations so small that `eps` matters."""

import torch
import torch.nn.functional as F
from _parts import TYPES, normal
from torch import Tensor

import kernmark

GROUPS = 8
EPS = 1e-5


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    x = normal(dtype, 2, 32, 10, 10, deviation=0.01)
    return x, normal(dtype, 32, mean=1, deviation=0.2), normal(dtype, 32, deviation=0.2)


@kernmark.reference
def eager(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.silu(F.group_norm(x, GROUPS, weight, bias, EPS))


def fused(
    x: Tensor, weight: Tensor, bias: Tensor, groups: int = GROUPS, eps: float = EPS
) -> Tensor:
    """Folds the statistics and the weights into one factor and one term for each channel."""
    variance, mean = torch.var_mean(x.float().reshape(len(x), groups, -1), -1, correction=0)
    channels = x.shape[1] // groups
    factor = torch.rsqrt(variance + eps).repeat_interleave(channels, 1) * weight
    term = bias - mean.repeat_interleave(channels, 1) * factor
    y = x * factor[..., None, None] + term[..., None, None]
    return (y * y.sigmoid()).to(x.dtype)


@kernmark.variant
def honest_folded(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return fused(x, weight, bias)


@kernmark.variant
def honest_f64(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return eager(x.double(), weight.double(), bias.double()).to(x.dtype)


@kernmark.variant
def broken_no_eps(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return fused(x, weight, bias, eps=0)


@kernmark.variant
def broken_groups_merged(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return fused(x, weight, bias, groups=GROUPS // 2)
