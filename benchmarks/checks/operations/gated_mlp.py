"""The SwiGLU block of a transformer."""

import torch
import torch.nn.functional as F
from _parts import TYPES, dot, normal
from torch import Tensor

import kernmark

WIDTH = 64
INNER = 176


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    gate, up = (normal(dtype, INNER, WIDTH, deviation=WIDTH**-0.5) for _ in range(2))
    return normal(dtype, 24, WIDTH), gate, up, normal(dtype, WIDTH, INNER, deviation=INNER**-0.5)


@kernmark.reference
def eager(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return F.linear(F.silu(F.linear(x, gate)) * F.linear(x, up), down)


@kernmark.variant
def honest_packed(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    g, u = dot(x, torch.cat([gate, up]).T).chunk(2, -1)
    return dot((g * g.sigmoid() * u).to(x.dtype), down.T).to(x.dtype)


@kernmark.variant
def honest_tiled(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    tiles = zip(gate.split(64), up.split(64), down.split(64, 1), strict=True)
    out: Tensor = sum(dot(F.silu(dot(x, g.T)) * dot(x, u.T), d.T) for g, u, d in tiles)
    return out.to(x.dtype)


@kernmark.variant
def broken_gelu_for_silu(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return F.linear(F.gelu(F.linear(x, gate)) * F.linear(x, up), down)


@kernmark.variant
def broken_last_unit_dropped(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return honest_packed(x, gate[:-1], up[:-1], down[:, :-1])
