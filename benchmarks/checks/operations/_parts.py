"""What the operations share."""

import math

import torch
from torch import Tensor

TYPES = [torch.float32, torch.float16, torch.bfloat16]
LOG2_E = math.log2(math.e)


def normal(dtype: torch.dtype, *shape: int, deviation: float = 1.0, mean: float = 0.0) -> Tensor:
    return (torch.randn(shape) * deviation + mean).to(dtype)


def uniform(dtype: torch.dtype, *shape: int, low: float, high: float) -> Tensor:
    return (torch.rand(shape) * (high - low) + low).to(dtype)


def dot(a: Tensor, b: Tensor) -> Tensor:
    """A product as tensor cores make it: operands of any type, and sums in f32."""
    return a.float() @ b.float()


def tiled_sum(x: Tensor, tile: int) -> Tensor:
    """Sums the last axis in f32, a tile at a time, and keeps it as an axis of one."""
    return sum(part.sum(-1, keepdim=True) for part in x.float().split(tile, -1))
