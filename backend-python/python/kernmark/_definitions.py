"""SOL-ExecBench's and FlashInfer-Bench's definitions: their inputs, and their rules for what is right."""

import ast
import importlib
import linecache
import operator
import os
import sys
import types
from collections.abc import Callable
from typing import Any

from . import _draws, _solutions
from ._axes import Point
from ._errors import Refusal
from ._suites import Format, needs_a_card

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}

# Where a workload gives none.
USUAL_TOLERANCE = 1e-2
USUAL_MATCHED_SHARE = 0.99


def value_of(node: ast.expr, axes: dict[str, int]) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return axes[node.id]
    if isinstance(node, ast.UnaryOp):
        return OPERATORS[type(node.op)](value_of(node.operand, axes))
    assert isinstance(node, ast.BinOp)
    return OPERATORS[type(node.op)](value_of(node.left, axes), value_of(node.right, axes))


def all_axes(listed: list[tuple[str, dict[str, Any]]], point: Point) -> dict[str, int]:
    axes = {
        name: int(point.get(name, own.get("value", 0)))
        for name, own in listed
        if own["type"] != "expr"
    }
    for name, own in listed:
        if own["type"] == "expr":
            try:
                axes[name] = int(
                    value_of(ast.parse(own["expression"].strip(), mode="eval").body, axes)
                )
            except (ArithmeticError, AssertionError, KeyError, SyntaxError, TypeError):
                raise Refusal(
                    f"the axis `{name}` is `{own['expression']}`, which has no value here"
                ) from None
    return axes


class Definition(Format):
    def __init__(self, description: dict[str, Any], axes: Point, device: str) -> None:
        self.torch: Any = sys.modules["torch"]
        self.description = description
        self.axes = all_axes(description["axes"], axes)
        self.names = [name for name, _ in description["inputs"]]
        self.outputs: dict[str, dict[str, Any]] = dict(description["outputs"])
        # Those of the next call, for a solution that is passed them.
        self.destinations: list[Any] | None = None
        self.module = module_of(description["reference"])
        for name in filter(None, ["run", description["custom"]]):
            if not callable(getattr(self.module, name, None)):
                raise Refusal(f"the definition's reference has no function `{name}`")
        given = description["given"].items()
        self.loaded = {
            name: self.load(name, own) for name, own in given if own["type"] == "safetensors"
        }

    def layout(self, tensor: dict[str, Any]) -> tuple[list[int], Any]:
        shape = [int(self.axes.get(extent, extent)) for extent in tensor["shape"] or []]
        return shape, getattr(self.torch, tensor["dtype"])

    def load(self, name: str, given: dict[str, Any]) -> Any:
        path, key = given["path"], given["tensor_key"]
        if not os.path.isfile(path):
            raise Refusal(
                f"the file of `{name}`, {path}, is in no folder above the definition, nor in FLASHINFER_TRACE_DIR"
            )
        try:
            tensor = importlib.import_module("safetensors.torch").load_file(path)[key]
        except Exception as error:
            raise Refusal(f"`{key}` cannot be read from {path}: {error!r}") from None
        shape, dtype = self.layout(dict(self.description["inputs"])[name])
        if (list(tensor.shape), tensor.dtype) != (shape, dtype):
            raise Refusal(
                f"`{key}` in {path} is {tensor.dtype} {list(tensor.shape)}, and `{name}` {dtype} {shape}"
            )
        return tensor

    def inputs(self, device: str) -> tuple[Any, ...]:
        given = self.description["given"]
        made = {name: own["value"] for name, own in given.items() if own["type"] == "scalar"}
        if custom := [name for name, own in given.items() if own["type"] == "custom"]:
            make: Callable[..., Any] = getattr(
                self.module, self.description["custom"] or "", lambda *_: {}
            )
            found = make(self.axes | made, self.torch.device(device))
            if missing := set(custom) - found.keys():
                raise Refusal(
                    f"`custom_inputs_entrypoint` does not make the input `{min(missing)}`"
                )
            made |= {name: found[name] for name in custom}
        made |= {name: tensor.clone() for name, tensor in self.loaded.items()}
        return tuple(
            made[name] if name in made else self.drawn(name, own)
            for name, own in self.description["inputs"]
        )

    def drawn(self, name: str, tensor: dict[str, Any]) -> Any:
        shape, dtype = self.layout(tensor)
        if tensor["shape"] is None:
            return _draws.plain(shape, dtype).item()
        if self.description["operation"] == "sampling" and name == "probs":
            return _draws.plain(shape, dtype).softmax(-1)
        if self.description["is_flashinfers"]:
            return _draws.plain(shape, dtype)
        return _draws.by_name(name, (tensor["description"] or "").lower(), shape, dtype)

    def by_name(self, result: Any) -> dict[str, Any]:
        """What a function has returned, as a tensor for each of the definition's outputs."""
        if not isinstance(result, dict):
            values = (
                result if isinstance(result, tuple | list) else [] if result is None else [result]
            )
            if len(values) != len(self.outputs):
                why = f"it returns {len(values)} values, and the definition has the outputs {list(self.outputs)}"
                raise Refusal(why, "compile")
            result = dict(zip(self.outputs, values, strict=True))

        def as_tensor(name: str, value: Any) -> Any:
            is_a_number = isinstance(value, int | float)
            return (
                self.torch.tensor(value, dtype=self.layout(self.outputs[name])[1])
                if is_a_number
                else value
            )

        return {name: as_tensor(name, result[name]) for name in self.outputs if name in result}

    def reference(self) -> Callable[..., Any]:
        return lambda *inputs: self.by_name(self.module.run(*inputs))

    def admit(self, path: str, device: str) -> None:
        if device == "cpu" and path.endswith(".json") and _solutions.is_for_a_card(path):
            raise needs_a_card("the solution")

    def candidate(self, path: str, folder: str) -> Callable[..., Any]:
        function, takes_outputs = _solutions.load(path, folder, len(self.names))
        if not takes_outputs:
            return lambda *inputs: self.by_name(function(*inputs))
        self.destinations = []

        def with_destinations(*inputs: Any) -> Any:
            function(*inputs, *self.destinations or ())
            return self.by_name(self.destinations)

        return with_destinations

    def before_a_call(self, device: str) -> None:
        if self.destinations is not None:
            layouts = map(self.layout, self.outputs.values())
            self.destinations = [
                self.torch.zeros(shape, dtype=dtype, device=device) for shape, dtype in layouts
            ]

    def objection(self, inputs: tuple[Any, ...], outputs: dict[str, Any]) -> str | None:
        for name, expected in self.reference()(*inputs).items():
            got = outputs[f"returned[{name!r}]"]
            if (got.shape, got.dtype) != (expected.shape, expected.dtype):
                return f"`{name}` is {got.dtype} {list(got.shape)}, expected {expected.dtype} {list(expected.shape)}"
            if why := self.difference(got.float(), expected.float()):
                return f"`{name}` {why}"
        return None

    def difference(self, got: Any, expected: Any) -> str | None:
        given = {
            name: own for name, own in self.description["tolerance"].items() if own is not None
        }
        is_flashinfers = self.description["is_flashinfers"]
        if given.get("allow_negative_inf") or is_flashinfers:
            counts = ~(got.isneginf() & expected.isneginf())
            got, expected = got[counts], expected[counts]
        if not got.isfinite().all() or not expected.isfinite().all():
            return "has NaN or infinity" + (
                "" if expected.isfinite().all() else " in the reference's answer"
            )
        if expected.any() and not got.any():
            return "is all zeros"
        atol, rtol = (given.get(name, USUAL_TOLERANCE) for name in ("max_atol", "max_rtol"))
        error, relative = (got - expected).abs(), rtol * expected.abs()
        outside = int(
            (error > (relative.clamp(min=atol) if is_flashinfers else atol + relative)).sum()
        )
        matched = given.get(
            "required_matched_ratio", 1.0 if is_flashinfers else USUAL_MATCHED_SHARE
        )
        if outside and 1 - outside / error.numel() < matched:
            return (
                f"has {outside} of {error.numel()} elements outside atol {atol:g} and rtol {rtol:g}, where "
                f"{matched:.1%} must be within; the largest error is {float(error.max()):.3g}"
            )
        if error.numel() and error.max() > given.get("max_error_cap", float("inf")):
            return f"is off by up to {float(error.max()):.3g}, past the cap of {given['max_error_cap']:g}"
        return None


def module_of(source: str) -> types.ModuleType:
    """Triton reads a kernel's source, so the text is put where `inspect` looks."""
    name = "<the definition's reference>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    module = sys.modules["kernmark_reference"] = types.ModuleType("kernmark_reference")
    exec(compile(source, name, "exec", dont_inherit=True), vars(module))
    return module
