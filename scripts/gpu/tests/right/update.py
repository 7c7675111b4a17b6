"""The step is far smaller than the state, which lies inside an object."""

import dataclasses

import torch

import kernmark


@dataclasses.dataclass
class State:
    weights: torch.Tensor


@kernmark.inputs
def inputs(device):
    return State(torch.randn(16384, device=device)), torch.randn(16384, device=device)


@kernmark.reference
def step(state, gradient):
    state.weights.add_(gradient.sign(), alpha=-1e-5)
    return gradient.norm()


@kernmark.variant
def spelled_out(state, gradient):
    state.weights -= 1e-5 * gradient.sign()
    return gradient.norm()


@kernmark.variant
def uphill(state, gradient):
    state.weights.add_(gradient.sign(), alpha=1e-5)
    return gradient.norm()


@kernmark.variant
def stands_still(state, gradient):
    return gradient.norm()
