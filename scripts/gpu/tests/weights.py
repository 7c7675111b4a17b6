"""Weights that are drawn on the card as the file is imported, and a convolution in true f32."""

import torch
import torch.nn.functional as F

import kernmark

WEIGHTS = torch.randn(64, 64, 3, 3, device="cuda")


@kernmark.inputs
def inputs(device):
    return torch.randn(8, 64, 56, 56, device=device)


@kernmark.reference
def eager(x):
    return F.conv2d(x, WEIGHTS)


@kernmark.variant
def again(x):
    return F.conv2d(x, WEIGHTS)


@kernmark.variant
def exact(x):
    return F.conv2d(x.double(), WEIGHTS.double()).float()


@kernmark.variant
def other_weights(x):
    return F.conv2d(x, WEIGHTS.flip(0))
