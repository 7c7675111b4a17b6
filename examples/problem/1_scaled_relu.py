"""A problem in KernelBench's format.

kernmark run examples/problem/1_scaled_relu.py --candidate examples/problem/candidates
"""

import torch


class Model(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = torch.nn.Parameter(torch.randn(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x) * self.scale


rows = 256
width = 1024


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(rows, width)]


def get_init_inputs() -> list[int]:
    return [width]
