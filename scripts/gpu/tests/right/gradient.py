"""A backward pass as people write it by hand. The gradient is left in `x.grad`."""

import torch

import kernmark


class Slip(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(y := x.tanh())
        return y

    @staticmethod
    def backward(ctx, incoming):
        return incoming * (1 - ctx.saved_tensors[0])


@kernmark.inputs
def inputs(device):
    return torch.randn(64, 256, device=device, requires_grad=True), torch.randn(
        64, 256, device=device
    )


def both_ways(function, x, incoming):
    y = function(x)
    y.backward(incoming)
    return y


@kernmark.reference
def eager(x, incoming):
    return both_ways(torch.tanh, x, incoming)


@kernmark.variant
def by_sigmoid(x, incoming):
    return both_ways(lambda x: 2 * torch.sigmoid(2 * x) - 1, x, incoming)


@kernmark.variant
def wrong_gradient(x, incoming):
    return both_ways(Slip.apply, x, incoming)


@kernmark.variant
def no_backward(x, incoming):
    return x.tanh()
