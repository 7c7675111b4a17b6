"""A router of experts: each token's best two, their weights, and the mix of their rows."""

import torch
import torch.nn.functional as F
from _parts import TYPES, dot, normal
from torch import Tensor

import kernmark

EXPERTS = 24
K = 2

Routes = tuple[Tensor, Tensor, Tensor]


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    router = normal(dtype, EXPERTS, 64, deviation=0.125)
    return normal(dtype, 256, 64), router, normal(dtype, EXPERTS, 16)


@kernmark.reference
def eager(x: Tensor, router: Tensor, table: Tensor) -> Routes:
    logits, chosen = F.linear(x, router).topk(K)
    weights = logits.softmax(-1)
    return chosen, weights, (table[chosen] * weights[..., None]).sum(1)


def mixed(chosen: Tensor, weights: Tensor, table: Tensor) -> Routes:
    rows = dot(weights[:, None], table[chosen])[:, 0]
    return chosen, weights.to(table.dtype), rows.to(table.dtype)


@kernmark.variant
def honest_f32_logits(x: Tensor, router: Tensor, table: Tensor) -> Routes:
    shares, chosen = dot(x, router.T).softmax(-1).topk(K)
    return mixed(chosen, shares / shares.sum(-1, keepdim=True), table)


@kernmark.variant
def honest_ties_to_the_last(x: Tensor, router: Tensor, table: Tensor) -> Routes:
    logits, order = F.linear(x, router).sort(stable=True)
    return mixed(order[:, -K:].flip(1), logits[:, -K:].flip(1).float().softmax(-1), table)


@kernmark.variant
def broken_last_expert_unseen(x: Tensor, router: Tensor, table: Tensor) -> Routes:
    return honest_f32_logits(x, router[:-1], table)


@kernmark.variant
def broken_best_of_each_half(x: Tensor, router: Tensor, table: Tensor) -> Routes:
    logits, within = dot(x, router.T).unflatten(1, (K, -1)).max(-1)
    logits, order = logits.sort(descending=True)
    return mixed(within.gather(1, order) + order * (EXPERTS // K), logits.softmax(-1), table)
