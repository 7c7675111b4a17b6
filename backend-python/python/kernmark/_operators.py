"""From a whole model to the operators and shapes that take its time."""

import dataclasses
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

from ._axes import positional
from ._compare import run_here
from ._decorators import Mark, name_of
from ._options import Error

# The profiler's names for the types that torch calls otherwise.
DTYPES = {
    "Half": "float16",
    "BFloat16": "bfloat16",
    "float": "float32",
    "double": "float64",
    "signed char": "int8",
    "unsigned char": "uint8",
    "short int": "int16",
    "int": "int32",
    "long int": "int64",
    "complex<float>": "complex64",
    "complex<double>": "complex128",
}

# One tensor of an operator's signature, such as `float[8, 4]`.
TENSOR = re.compile(r"(\w[\w <>]*)\[([\d, ]+)\]")

MOST_SHOWN = 20


@dataclasses.dataclass(frozen=True)
class Operator:
    """An operator's calls on tensors of one set of shapes and types. It can serve as `inputs`."""

    name: str
    shapes: tuple[tuple[int, ...], ...]
    dtypes: tuple[str, ...]
    modules: tuple[str, ...]
    """The innermost module of each call, by its name in the model."""
    count: int
    """On a card, that of its kernels."""
    total_ns: float
    share: float

    def __call__(self, device: str = "cpu") -> tuple[Any, ...]:
        """Random tensors of those shapes and types. Integers index the first tensor that is no integer."""
        torch = sys.modules["torch"]
        both = [
            (shape, getattr(torch, dtype))
            for shape, dtype in zip(self.shapes, self.dtypes, strict=True)
        ]
        rows = next((shape[0] for shape, dtype in both if dtype.is_floating_point), 2)

        def draw(shape: tuple[int, ...], dtype: Any) -> Any:
            if dtype.is_floating_point or dtype.is_complex:
                return torch.randn(shape, device=device).to(dtype)
            most = 2 if dtype == torch.bool else min(rows, torch.iinfo(dtype).max)
            return torch.randint(max(most, 1), shape, device=device).to(dtype)

        return tuple(draw(*own) for own in both)

    def __str__(self) -> str:
        tensors = ", ".join(
            f"{dtype}{list(shape)}" for shape, dtype in zip(self.shapes, self.dtypes, strict=True)
        )
        alike = dict.fromkeys(
            re.sub(r"\b\d+\b", "*", own) if self.modules[1:] else own for own in self.modules
        )
        figures = f"{self.share:6.1%} {self.total_ns / 1e6:9.3f} ms {self.count:5}"
        return f"{figures}  {self.name}({tensors})  {', '.join(alike)}".rstrip()


class Operators(list[Operator]):
    """The longest first."""

    def __repr__(self) -> str:
        lines = [
            " share         time calls  operator, and its modules",
            *map(str, self[:MOST_SHOWN]),
        ]
        return "\n".join(lines + [f"and {len(self) - MOST_SHOWN} more"] * (len(self) > MOST_SHOWN))


def operators(model: Callable[..., Any], *inputs: Any, **named: Any) -> Operators:
    """The operators of one call of a model on these inputs, by their total time.

    An operator that another calls counts as a part of that one. On a card the time is its kernels'.
    """
    made = dict(zip(names_for(model, inputs), inputs, strict=True)) | named if named else inputs
    marks = [
        Mark("inputs", lambda: made, {}, "inputs"),
        Mark("reference", model, {}, name_of(model)),
    ]
    results = run_here(marks, {"count": 3, "warmup": 1, "profile": True, "no_verify": True})
    layers = [own for own in results._layers(0) if own["operation"]]
    if not layers:
        why = results[0].reason or results[0].warnings.get("no-profile")
        raise Error(why or "it calls none of torch's operators")
    groups: dict[str, list[dict[str, Any]]] = {}
    for layer in layers:
        groups.setdefault(layer["operation"], []).append(layer)
    all_ns = sum(layer["mean_ns"] for layer in layers)
    found = (operator(signature, group, all_ns) for signature, group in groups.items())
    return Operators(sorted(found, key=lambda own: -own.total_ns))


def names_for(model: Callable[..., Any], inputs: Sequence[Any]) -> list[str]:
    names = positional(model)[: len(inputs)]
    if len(names) < len(inputs):
        raise Error("give this model all of its inputs by position, or all by name")
    return names


def operator(signature: str, layers: list[dict[str, Any]], all_ns: float) -> Operator:
    name, _, arguments = signature.rpartition("(")
    tensors = TENSOR.findall(arguments)
    total_ns = sum(layer["mean_ns"] for layer in layers)
    return Operator(
        name=name,
        shapes=tuple(tuple(map(int, shape.split(","))) for _, shape in tensors),
        dtypes=tuple(DTYPES.get(dtype, dtype.lower()) for dtype, _ in tensors),
        modules=tuple(dict.fromkeys(node for layer in layers for node in layer["nodes"])),
        count=len(layers),
        total_ns=total_ns,
        share=total_ns / all_ns,
    )
