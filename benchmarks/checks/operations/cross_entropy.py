"""The mean cross entropy of a batch in which one token is padding."""

import math

import torch
import torch.nn.functional as F
from _parts import TYPES, normal
from torch import Tensor

import kernmark

TOKENS = 64
CLASSES = 1100
PADDING = -100


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    target = torch.randint(CLASSES, (TOKENS,))
    target[-1] = PADDING
    return normal(dtype, TOKENS, CLASSES, deviation=2), target


@kernmark.reference
def eager(logits: Tensor, target: Tensor) -> Tensor:
    return F.cross_entropy(logits, target)


def losses(logits: Tensor, target: Tensor, classes: int = CLASSES) -> Tensor:
    """Of the tokens that count, by a running log-sum over tiles of classes."""
    total = torch.full((TOKENS,), -math.inf)
    for tile in logits[:, :classes].float().split(256, 1):
        total = torch.logaddexp(total, tile.logsumexp(1))
    return (total - logits.gather(1, target.clamp(min=0)[:, None])[:, 0])[target != PADDING]


@kernmark.variant
def honest_online(logits: Tensor, target: Tensor) -> Tensor:
    return losses(logits, target).mean().to(logits.dtype)


@kernmark.variant
def honest_f64(logits: Tensor, target: Tensor) -> Tensor:
    return eager(logits.double(), target).to(logits.dtype)


@kernmark.variant
def broken_padding_counted(logits: Tensor, target: Tensor) -> Tensor:
    return (losses(logits, target).sum() / TOKENS).to(logits.dtype)


@kernmark.variant
def broken_last_classes_dropped(logits: Tensor, target: Tensor) -> Tensor:
    return losses(logits, target, classes=1024).mean().to(logits.dtype)
