"""Functions that double a tensor, each using the card in another way."""

import torch

import kernmark


@kernmark.inputs(n=[1 << 24])
def inputs(n: int, device: str) -> torch.Tensor:
    return torch.rand(n, device=device)


@kernmark.reference
def queues(x: torch.Tensor) -> torch.Tensor:
    return x * 2


@kernmark.variant
def waits(x: torch.Tensor) -> torch.Tensor:
    y = x * 2
    torch.cuda.synchronize()
    return y


STREAMS: list[torch.cuda.Stream] = []


@kernmark.variant
def strays(x: torch.Tensor) -> torch.Tensor:
    if not STREAMS:
        STREAMS.append(torch.cuda.Stream())
    with torch.cuda.stream(STREAMS[0]):
        return x * 2


@kernmark.variant
def unwritten(x: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(x)
