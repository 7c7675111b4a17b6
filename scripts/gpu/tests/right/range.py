"""Right on these inputs, and infinite on larger ones."""

import torch

import kernmark


@kernmark.inputs
def inputs(device):
    return torch.randn(64, 256, device=device)


@kernmark.reference
def eager(x):
    return torch.softmax(x, -1)


@kernmark.variant
def no_maximum(x):
    return x.exp() / x.exp().sum(-1, keepdim=True)


@kernmark.variant
def stable(x):
    return (x - x.logsumexp(-1, keepdim=True)).exp()
