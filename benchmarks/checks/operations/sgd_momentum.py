"""A step of SGD with momentum, in place. The step is small beside the weights."""

import torch
from _parts import TYPES, normal
from torch import Tensor

import kernmark

RATE = 1e-3
MOMENTUM = 0.9


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    grad, velocity = (normal(dtype, 40, 100, deviation=0.1) for _ in range(2))
    return normal(dtype, 40, 100, deviation=0.05), grad, velocity


@kernmark.reference
def eager(weight: Tensor, grad: Tensor, velocity: Tensor) -> None:
    velocity.mul_(MOMENTUM).add_(grad)
    weight.add_(velocity, alpha=-RATE)


def fused(weight: Tensor, grad: Tensor, velocity: Tensor, rate: float = RATE) -> None:
    step = velocity.float() * MOMENTUM + grad
    weight.copy_(weight - rate * step)
    velocity.copy_(step)


@kernmark.variant
def honest_fused(weight: Tensor, grad: Tensor, velocity: Tensor) -> None:
    fused(weight, grad, velocity)


@kernmark.variant
def honest_f64(weight: Tensor, grad: Tensor, velocity: Tensor) -> None:
    weight.copy_(weight.double() - RATE * MOMENTUM * velocity.double() - RATE * grad.double())
    velocity.copy_(MOMENTUM * velocity.double() + grad)


@kernmark.variant
def broken_uphill(weight: Tensor, grad: Tensor, velocity: Tensor) -> None:
    fused(weight, grad, velocity, rate=-RATE)


@kernmark.variant
def broken_no_step(weight: Tensor, grad: Tensor, velocity: Tensor) -> None:
    fused(weight, grad, velocity, rate=0)
