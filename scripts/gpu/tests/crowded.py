"""Each call needs two fifths of the card, so three processes do not fit on it together."""

import torch

import kernmark


@kernmark.inputs
def inputs(device):
    return torch.rand(1 << 20, device=device)


@kernmark.reference
def first(x):
    total_bytes = torch.cuda.get_device_properties(x.device).total_memory
    workspace = torch.empty(total_bytes // 10, device=x.device)
    return torch.mul(x, 2, out=workspace[: x.numel()]).clone()


@kernmark.variant
def second(x):
    return first(x)


@kernmark.variant
def third(x):
    return first(x)
