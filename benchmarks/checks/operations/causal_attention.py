"""Causal self-attention, over a length that is no multiple of the tile."""

import math

import torch
import torch.nn.functional as F
from _parts import LOG2_E, TYPES, dot, normal
from torch import Tensor

import kernmark

HEAD = 32
TILE = 32


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    return tuple(normal(dtype, 1, 4, 72, HEAD) for _ in range(3))


@kernmark.reference
def eager(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    scores = q @ k.mT / math.sqrt(HEAD)
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return scores.masked_fill(future, -math.inf).softmax(-1) @ v


def flash(q: Tensor, k: Tensor, v: Tensor, ahead: int = 0, rescales: bool = True) -> Tensor:
    """Online softmax in base 2. Probabilities are rounded to the type for the second product."""
    position = torch.arange(q.shape[-2])
    top = torch.full((*q.shape[:-1], 1), -math.inf)
    total, out = torch.zeros_like(top), torch.zeros(q.shape)
    for keys in position.split(TILE):
        scores = dot(q, k[..., keys, :].mT) * (LOG2_E / math.sqrt(HEAD))
        scores = scores.masked_fill(keys > position[:, None] + ahead, -math.inf)
        new_top = torch.maximum(top, scores.amax(-1, keepdim=True))
        p, fade = torch.exp2(scores - new_top), torch.exp2(top - new_top)
        total = total * fade + p.sum(-1, keepdim=True)
        out = (out * fade if rescales else out) + dot(p.to(v.dtype), v[..., keys, :])
        top = new_top
    return (out / total).to(q.dtype)


@kernmark.variant
def honest_fused(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


@kernmark.variant
def honest_online(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return flash(q, k, v)


@kernmark.variant
def broken_mask_off_by_one(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return flash(q, k, v, ahead=1)


@kernmark.variant
def broken_no_rescale(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return flash(q, k, v, rescales=False)
