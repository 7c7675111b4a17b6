"""The tenth step of AdamW, in place."""

import math

import torch
from _parts import TYPES, normal, uniform
from torch import Tensor

import kernmark

RATE = 1e-3
BETA_1, BETA_2 = 0.9, 0.95
EPS = 1e-8
DECAY = 0.1
STEP = 10


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    weight, grad = normal(dtype, 40, 100, deviation=0.05), normal(dtype, 40, 100, deviation=0.1)
    m = normal(dtype, 40, 100, deviation=0.03)
    return weight, grad, m, uniform(dtype, 40, 100, low=0.002, high=0.01)


@kernmark.reference
def eager(weight: Tensor, grad: Tensor, m: Tensor, v: Tensor) -> None:
    weight.mul_(1 - RATE * DECAY)
    m.lerp_(grad, 1 - BETA_1)
    v.mul_(BETA_2).addcmul_(grad, grad, value=1 - BETA_2)
    size = (v.sqrt() / math.sqrt(1 - BETA_2**STEP)).add_(EPS)
    weight.addcdiv_(m, size, value=-RATE / (1 - BETA_1**STEP))


def fused(weight: Tensor, grad: Tensor, m: Tensor, v: Tensor, step: float = STEP) -> None:
    first = BETA_1 * m.float() + (1 - BETA_1) * grad.float()
    second = BETA_2 * v.float() + (1 - BETA_2) * grad.float().square()
    update = first / (1 - BETA_1**step) / ((second / (1 - BETA_2**step)).sqrt() + EPS)
    weight.copy_(weight - RATE * (update + DECAY * weight.float()))
    m.copy_(first)
    v.copy_(second)


@kernmark.variant
def honest_fused(weight: Tensor, grad: Tensor, m: Tensor, v: Tensor) -> None:
    fused(weight, grad, m, v)


@kernmark.variant
def honest_f64(weight: Tensor, grad: Tensor, m: Tensor, v: Tensor) -> None:
    wide = [x.double() for x in (weight, grad, m, v)]
    eager(*wide)
    for x, result in zip((weight, grad, m, v), wide, strict=True):
        x.copy_(result)


@kernmark.variant
def broken_no_bias_correction(weight: Tensor, grad: Tensor, m: Tensor, v: Tensor) -> None:
    fused(weight, grad, m, v, step=math.inf)


@kernmark.variant
def broken_weights_not_stored(weight: Tensor, grad: Tensor, m: Tensor, v: Tensor) -> None:
    fused(weight.clone(), grad, m, v)


@kernmark.variant
def broken_last_row_skipped(weight: Tensor, grad: Tensor, m: Tensor, v: Tensor) -> None:
    fused(weight[:-1], grad[:-1], m[:-1], v[:-1])
