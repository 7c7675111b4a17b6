"""The scan of a linear RNN: `h[t] = gate[t] * h[t - 1] + x[t]`."""

import torch
from _parts import TYPES, normal, uniform
from torch import Tensor

import kernmark

STEPS = 64
CHUNK = 16


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    return uniform(dtype, STEPS, 96, low=0.7, high=0.99), normal(dtype, STEPS, 96)


@kernmark.reference
def eager(gate: Tensor, x: Tensor) -> Tensor:
    state, states = torch.zeros_like(x[0]), []
    for g, value in zip(gate, x, strict=True):
        state = g * state + value
        states.append(state)
    return torch.stack(states)


def scanned(gate: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """The running products of the gates, and the states, by an associative scan in f32."""
    decay, state = gate.float().clone(), x.float().clone()
    for level in range((len(x) - 1).bit_length()):
        step = 1 << level
        state[step:] = state[step:] + decay[step:] * state[:-step]
        decay[step:] = decay[step:] * decay[:-step]
    return decay, state


def chunked(gate: Tensor, x: Tensor, carried: int = -1) -> Tensor:
    carry, states = torch.zeros(x.shape[1]), []
    for gates, values in zip(gate.split(CHUNK), x.split(CHUNK), strict=True):
        decay, state = scanned(gates, values)
        states.append(state + decay * carry)
        carry = states[-1][carried]
    return torch.cat(states).to(x.dtype)


@kernmark.variant
def honest_associative(gate: Tensor, x: Tensor) -> Tensor:
    return scanned(gate, x)[1].to(x.dtype)


@kernmark.variant
def honest_chunked(gate: Tensor, x: Tensor) -> Tensor:
    return chunked(gate, x)


@kernmark.variant
def broken_stale_carry(gate: Tensor, x: Tensor) -> Tensor:
    return chunked(gate, x, carried=-2)


@kernmark.variant
def broken_gates_clamped(gate: Tensor, x: Tensor) -> Tensor:
    return chunked(gate.clamp(max=0.97), x)
