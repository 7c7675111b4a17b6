"""Two of these many values lie on a rounding edge, or tie for a place."""

import torch

import kernmark


@kernmark.inputs(t=[torch.float32, torch.bfloat16])
def inputs(t, device):
    return torch.randn(2048, 512, device=device).to(t)


def scale(x):
    return x.float().abs().amax(1, keepdim=True) / 127


@kernmark.reference
def eager(x):
    return (x / scale(x)).round().to(torch.int8), x.topk(4).indices


@kernmark.variant
def other_way(x):
    return (x * (1 / scale(x))).round().to(torch.int8), x.sort(
        descending=True, stable=True
    ).indices[:, :4]


@kernmark.variant
def truncates(x):
    return (x / scale(x)).to(torch.int8), x.topk(4).indices
