"""One step of decoding: eight query heads share the cache of two."""

import torch
import torch.nn.functional as F
from _parts import TYPES, dot, normal
from torch import Tensor

import kernmark

HEAD = 64
GROUP = 4
SPLIT = 64


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    k, v = (normal(dtype, 2, 2, 200, HEAD) for _ in range(2))
    return normal(dtype, 2, 2 * GROUP, 1, HEAD), k, v


@kernmark.reference
def eager(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    k, v = k.repeat_interleave(GROUP, 1), v.repeat_interleave(GROUP, 1)
    scores = q @ k.mT * HEAD**-0.5
    return scores.softmax(-1, dtype=torch.float32).to(q.dtype) @ v


def split_cache(q: Tensor, k: Tensor, v: Tensor, scale: float = HEAD**-0.5) -> Tensor:
    """Attends to each part of the cache alone, and merges the parts by their log-sums."""
    groups = q.reshape(*k.shape[:2], GROUP, HEAD)
    outs, sums = [], []
    for keys, values in zip(k.split(SPLIT, 2), v.split(SPLIT, 2), strict=True):
        scores = dot(groups, keys.mT) * scale
        outs.append(dot(scores.softmax(-1).to(v.dtype), values))
        sums.append(scores.logsumexp(-1, keepdim=True))
    return (torch.stack(outs) * torch.stack(sums).softmax(0)).sum(0).reshape(q.shape).to(q.dtype)


@kernmark.variant
def honest_fused(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)


@kernmark.variant
def honest_split_cache(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return split_cache(q, k, v)


@kernmark.variant
def broken_last_key_dropped(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return split_cache(q, k[:, :, :-1], v[:, :, :-1])


@kernmark.variant
def broken_scale_of_padded_head(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return split_cache(q, k, v, scale=(HEAD + 16) ** -0.5)
