"""A model's last layer and its loss, in chunks that never hold all the logits."""

import torch
import torch.nn.functional as F
from _parts import TYPES, dot, normal
from torch import Tensor

import kernmark

TOKENS = 72
CHUNK = 16


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    weight = normal(dtype, 400, 64, deviation=0.25)
    return normal(dtype, TOKENS, 64), weight, torch.randint(400, (TOKENS,))


@kernmark.reference
def eager(hidden: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return F.cross_entropy(F.linear(hidden, weight).float(), target)


def chunks(hidden: Tensor, weight: Tensor, target: Tensor) -> list[Tensor]:
    return [
        F.cross_entropy(dot(rows, weight.T), wanted, reduction="none")
        for rows, wanted in zip(hidden.split(CHUNK), target.split(CHUNK), strict=True)
    ]


@kernmark.variant
def honest_chunks_of_tokens(hidden: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return sum(chunk.sum() / TOKENS for chunk in chunks(hidden, weight, target))


@kernmark.variant
def honest_chunks_of_classes(hidden: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    sums = torch.stack([dot(hidden, part.T).logsumexp(1) for part in weight.split(128)])
    return (sums.logsumexp(0) - (hidden.float() * weight[target]).sum(1)).mean()


@kernmark.variant
def broken_mean_of_means(hidden: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return torch.stack([chunk.mean() for chunk in chunks(hidden, weight, target)]).mean()


@kernmark.variant
def broken_last_token_dropped(hidden: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return torch.cat(chunks(hidden, weight, target))[:-1].sum() / TOKENS
