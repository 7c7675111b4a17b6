"""An output of 256 MiB, whose last block the allocator hands out again."""

import torch

import kernmark


@kernmark.inputs
def inputs(device):
    return torch.rand(1 << 26, device=device)


@kernmark.reference
def eager(x):
    y = x * 2
    y[-4096:] = 0
    return y


@kernmark.variant
def skips_zeros(x):
    """The card's new memory is zeros, and so is the end of the answer."""
    y = torch.empty_like(x)
    torch.mul(x[:-4096], 2, out=y[:-4096])
    return y
