"""Judges the Python operations without kernmark, and prints a JSON list with a row for each call.

A row says which fixed tolerances pass the variant, and how far it is from the reference. run.py
starts this with the interpreter that has torch.
"""

import argparse
import importlib
import json
import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

HERE = Path(__file__).resolve().parent
NUDGES = 8

# From `get_tolerance_for_precision` in src/kernelbench/eval.py, at KernelBench's commit 423217d.
KERNELBENCH = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 1e-2}

Tensors = dict[str, Tensor]


def after(function: Callable[..., Any], arguments: tuple[Tensor, ...]) -> Tensors:
    """All that a call on copies of the arguments leaves: its results, them, and their gradients."""
    copies = [x.detach().clone().requires_grad_(x.requires_grad) for x in arguments]
    result = function(*copies)
    results = result if isinstance(result, tuple) else () if result is None else (result,)
    return (
        {f"result {i}": x for i, x in enumerate(results)}
        | {f"argument {i}": x.detach() for i, x in enumerate(copies)}
        | {f"gradient {i}": x.grad for i, x in enumerate(copies) if x.grad is not None}
    )


def nudged(x: Tensor) -> Tensor:
    """Moves each float by -1, 0 or +1 unit in its last place."""
    if not x.is_floating_point():
        return x
    way = torch.randint(-1, 2, x.shape)
    moved = torch.nextafter(x.detach(), (way * math.inf).to(x.dtype))
    return torch.where(way == 0, x.detach(), moved).requires_grad_(x.requires_grad)


def is_code(x: Tensor) -> bool:
    """Integers and fp8 are too coarse for spreads: a wrong rounding is only one unit."""
    return not x.is_floating_point() or x.element_size() == 1


def spread_of(expected: Tensor, others: list[Tensor]) -> Tensor:
    """The largest of each element's RMS move, its row's, and one unit of its value."""
    squares = (torch.stack(others).double() - expected.double()).square().mean(0)
    size = expected.abs()
    unit = torch.nextafter(size, torch.full_like(size, math.inf)).double() - size.double()
    return torch.maximum(squares, squares.mean(-1, keepdim=True)).sqrt().maximum(unit)


class Answer:
    """The reference's outputs for some arguments, and how they move under nudges."""

    def __init__(self, reference: Callable[..., Any], arguments: tuple[Tensor, ...]) -> None:
        self.outputs = after(reference, arguments)
        for i, x in enumerate(arguments):
            if torch.equal(x, self.outputs[f"argument {i}"]):
                del self.outputs[f"argument {i}"]
        runs = [after(reference, tuple(map(nudged, arguments))) for _ in range(NUDGES)]
        self.spreads: Tensors = {}
        self.stable: Tensors = {}
        for name, x in self.outputs.items():
            others = [run[name] for run in runs]
            if is_code(x):
                self.stable[name] = torch.stack([y.double() == x.double() for y in others]).all(0)
            else:
                self.spreads[name] = spread_of(x, others)

    def worst_spreads(self, got: Tensors) -> float:
        errors = [
            ((got[name].double() - self.outputs[name].double()).abs() / spread).flatten()
            for name, spread in self.spreads.items()
        ]
        return float(torch.cat(errors).nan_to_num(nan=sys.float_info.max).max())

    def stable_codes_changed(self, got: Tensors) -> int:
        return sum(
            int((got[name].double() != self.outputs[name].double())[stable].sum())
            for name, stable in self.stable.items()
        )

    def passes_assert_close(self, got: Tensors) -> bool:
        try:
            torch.testing.assert_close({name: got[name] for name in self.outputs}, self.outputs)
        except AssertionError:
            return False
        return True

    def passes_allclose(self, got: Tensors, tolerance: float) -> bool:
        """The reference comes first, as in KernelBench. `allclose` takes no fp8."""

        def taken(x: Tensor) -> Tensor:
            return x.float() if is_code(x) else x

        return all(
            torch.allclose(taken(x), taken(got[name]), atol=tolerance, rtol=tolerance)
            for name, x in self.outputs.items()
        )


def rows(operation: str, seed: int) -> Iterator[dict[str, Any]]:
    module = importlib.import_module(operation)
    for dtype in module.TYPES:
        torch.manual_seed(seed)
        made = module.inputs(dtype)
        arguments = made if isinstance(made, tuple) else (made,)
        answer = Answer(module.eager, arguments)
        for name, function in vars(module).items():
            if not name.startswith(("honest_", "broken_")):
                continue
            got = after(function, arguments)
            yield {
                "operation": operation,
                "type": str(dtype).removeprefix("torch."),
                "variant": name,
                "seed": seed,
                "spreads": answer.worst_spreads(got),
                "codes": answer.stable_codes_changed(got),
                "passes": {
                    "`assert_close`": answer.passes_assert_close(got),
                    "KernelBench": answer.passes_allclose(got, KERNELBENCH[dtype]),
                    "`allclose` at 1e-2": answer.passes_allclose(got, 1e-2),
                },
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    sys.path[:0] = [str(HERE / "operations"), str(HERE.parents[1] / "backend-python/python")]
    torch.set_num_threads(1)
    seeds = range(1, options.seeds + 1)
    found = [row for name in options.operations for seed in seeds for row in rows(name, seed)]
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
