"""In 16 bits the reference rounds too, so a more exact answer differs from it."""

import torch
import torch.nn.functional as F

import kernmark


@kernmark.inputs(t=[torch.float32, torch.float16, torch.bfloat16])
def inputs(t, device):
    return tuple(torch.randn(2, 4, 256, 64, device=device).to(t) for _ in range(3))


@kernmark.reference
def eager(q, k, v):
    return torch.softmax(q @ k.mT / 8, -1) @ v


@kernmark.variant
def fused(q, k, v):
    return F.scaled_dot_product_attention(q, k, v)


@kernmark.variant
def exact(q, k, v):
    return eager(q.double(), k.double(), v.double()).to(q.dtype)


@kernmark.variant
def wrong_scale(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, scale=56**-0.5)
