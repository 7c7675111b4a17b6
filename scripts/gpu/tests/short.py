"""Kernels that end sooner than the host can launch the next."""

import time

import torch
import triton
import triton.language as tl

import kernmark


@kernmark.inputs
def inputs(device):
    return torch.rand(4096, device=device)


@kernmark.reference
def eager(x):
    return x * 2


@triton.jit
def twice(x, y, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at))


@kernmark.variant
def in_triton(x):
    y = torch.empty_like(x)
    twice[(x.numel() // 1024,)](x, y, BLOCK=1024)
    return y


@kernmark.variant
def slow_launch(x):
    end = time.perf_counter_ns() + 25_000
    while time.perf_counter_ns() < end:
        pass
    return x * 2


@kernmark.variant
def many_launches(x):
    """A few calls of it fill the driver's queue."""
    for _ in range(39):
        x * 2
    return x * 2
