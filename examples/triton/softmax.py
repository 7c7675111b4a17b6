"""A softmax over rows in Triton, beside torch's own and one in five operators.

    kernmark run examples/triton/softmax.py --cache cold

With no card, `TRITON_INTERPRET=1` and `--axis rows=4` check its answers, though not its speed.
"""

import torch
import triton
import triton.language as tl

import kernmark


@kernmark.inputs(rows=[4096], columns=[1000], dtype=[torch.float32, torch.float16])
def inputs(rows: int, columns: int, dtype: torch.dtype, device: str) -> torch.Tensor:
    return torch.randn(rows, columns, dtype=dtype, device=device)


@kernmark.work
def work(rows: int, columns: int, dtype: torch.dtype) -> dict[str, int]:
    return {"bytes": 2 * rows * columns * dtype.itemsize}


@kernmark.reference
def eager(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, -1)


@kernmark.variant
def unfused(x: torch.Tensor) -> torch.Tensor:
    powers = (x - x.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True)


@triton.jit  # type: ignore[untyped-decorator]
def one_row(x: tl.tensor, y: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr) -> None:
    lanes = tl.arange(0, WIDTH)
    at = tl.program_id(0) * columns + lanes
    values = tl.load(x + at, mask=lanes < columns, other=float("-inf")).to(tl.float32)
    powers = tl.exp(values - tl.max(values))
    tl.store(y + at, powers / tl.sum(powers), mask=lanes < columns)


@kernmark.variant(warps=[2, 4, 8])
def fused(x: torch.Tensor, warps: int) -> torch.Tensor:
    rows, columns = x.shape
    y = torch.empty_like(x)
    one_row[(rows,)](x, y, columns, WIDTH=triton.next_power_of_2(columns), num_warps=warps)
    return y
