"""Small torch functions: two that are the same, and one with 5% more work."""

from collections.abc import Callable

import torch

import kernmark


@kernmark.inputs
def inputs() -> torch.Tensor:
    return torch.randn(16, 256)


def with_rounds(rounds: int) -> Callable[[torch.Tensor], torch.Tensor]:
    def function(x: torch.Tensor) -> torch.Tensor:
        for _ in range(rounds - 1):
            torch.softmax(x, -1)
        return torch.softmax(x, -1)

    return function


plain = kernmark.reference(with_rounds(20))
same = kernmark.variant(with_rounds(20))
more = kernmark.variant(with_rounds(21))
