"""Prints the rows of `kernmark.compare` on a card, and whether TF32 is left as it was."""

import json

import torch
import torch.nn.functional as F

import kernmark

WEIGHTS = torch.randn(64, 64, 3, 3, device="cuda")


def eager(x):
    return F.conv2d(x, WEIGHTS)


def exact(x):
    return F.conv2d(x.double(), WEIGHTS.double()).float()


results = kernmark.compare(eager, exact, inputs=lambda: torch.randn(8, 64, 56, 56, device="cuda"))
row = results["exact"]
print(json.dumps([row.status, row.reason, torch.backends.cudnn.allow_tf32]))
