"""The Python steps of a manifest, on its buffers."""

import ast
import builtins
import importlib
import importlib.util
import keyword
import sys
import textwrap
import types
from collections.abc import Callable
from typing import Any

from . import _loading
from ._arrays import ELEMENTS, Layout, kind_of
from ._errors import Refusal
from ._subject import Buffer, Call, Program, Subject
from ._values import Leaf

# The guard zone on each side of a buffer. It keeps the contents aligned for any vector.
ZONE_BYTES = 4096


def dtype(element: str) -> Any:
    name = ELEMENTS[element][0]
    library = sys.modules.get("torch") or importlib.import_module("numpy")
    if not hasattr(library, name) and library.__name__ == "numpy":
        if name == "bool":
            return library.bool_
        raise Refusal(f"NumPy has no {element}; import torch in the file", "unsupported")
    return getattr(library, name)


class Guarded:
    """A buffer between two zones of poison. With no NumPy either, it is a `memoryview`."""

    def __init__(self, buffer: Buffer, poison: bytes, device: str) -> None:
        element, shape = self.layout = buffer.layout
        self.zone = poison * (ZONE_BYTES // len(poison))
        length = self.layout.byte_count() + 2 * ZONE_BYTES
        inside = slice(ZONE_BYTES, length - ZONE_BYTES)
        if torch := sys.modules.get("torch"):
            self.whole = torch.empty(length, dtype=torch.uint8, device=device)
            self.value = self.whole[inside].view(dtype(element)).view(shape)
        elif importlib.util.find_spec("numpy"):
            self.whole = importlib.import_module("numpy").empty(length, "uint8")
            self.value = self.whole[inside].view(dtype(element)).reshape(shape)
        else:
            self.whole = memoryview(bytearray(length))
            self.value = self.whole[inside].cast(ELEMENTS[element][2], shape)
        kind = kind_of(self.whole)
        assert kind is not None
        self.kind = kind
        for zone in self.zones():
            kind.write(zone, memoryview(bytearray(self.zone)))

    def zones(self) -> tuple[Any, Any]:
        return self.whole[:ZONE_BYTES], self.whole[-ZONE_BYTES:]

    def overrun(self) -> int | None:
        """The index of the nearest element that was written outside."""
        size = ELEMENTS[self.layout.element][1]
        before, after = (self.changed_bytes(zone) for zone in self.zones())
        if after:
            return (self.layout.byte_count() + after[0]) // size
        return (before[-1] - ZONE_BYTES) // size if before else None

    def changed_bytes(self, zone: Any) -> list[int]:
        now = bytearray(ZONE_BYTES)
        self.kind.read(zone, memoryview(now))
        return (
            [] if now == self.zone else [at for at, own in enumerate(now) if own != self.zone[at]]
        )


def parse(snippet: dict[str, Any]) -> ast.Module:
    """A manifest's code, with the manifest's own lines."""
    text = "\n" * ((snippet["line"] or 1) - 1) + textwrap.dedent(snippet["text"])
    return ast.parse(text, snippet["origin"])


def bound(binding: dict[str, Any], module: types.ModuleType) -> Any:
    """An axis's value. A word is a type, or else a name in the file, or else text."""
    value = binding["value"]
    if binding["is_type"]:
        return dtype(value)
    return vars(module).get(value, value) if isinstance(value, str) else value


class Steps(Subject):
    def __init__(self, program: Program, buffers: list[Buffer], device: str) -> None:
        steps = program["steps"]
        modules = [_loading.load(step["path"]) for step in steps]
        self.name = "; ".join(step["name"] for step in steps)
        self.guarded = [
            Guarded(buffer, bytes(poison), device)
            for buffer, poison in zip(buffers, program["poisons"], strict=True)
        ]
        self.held = [
            Leaf(buffer.name, own.value, own.kind)
            for buffer, own in zip(buffers, self.guarded, strict=True)
        ]
        self.steps = [self.step(*both, device) for both in zip(steps, modules, strict=True)]

    def step(
        self, step: dict[str, Any], module: types.ModuleType, device: str
    ) -> Callable[..., Any]:
        """A function from the buffers to the buffers, since a statement may bind a name anew."""
        names = [leaf.name for leaf in self.held]
        namespace = {"device": device, **vars(module)}
        namespace |= {name: bound(binding, module) for name, binding in step["axes"].items()}
        namespace |= {leaf.name: leaf.value for leaf in self.held}
        if step["setup"]:
            exec(compile(parse(step["setup"]), step["setup"]["origin"], "exec"), namespace)
            if rebound := [own.name for own in self.held if namespace[own.name] is not own.value]:
                raise Refusal(f"`setup` binds the buffer `{rebound[0]}` anew; use another name")
        return compile_call(step["call"], names, namespace)

    def call(self) -> Call:
        buffers = tuple(leaf.value for leaf in self.held)
        return Call(self.steps[0] if len(self.steps) == 1 else self.in_turn, buffers, {})

    def in_turn(self, *buffers: Any) -> Any:
        for step in self.steps:
            buffers = step(*buffers)
        return buffers

    def outputs(self, result: Any) -> dict[str, Any]:
        both = zip(self.held, result, strict=True)
        return {leaf.name: value for leaf, value in both if value is not leaf.value}

    def overruns(self) -> list[tuple[int, int]]:
        found = ((index, own.overrun()) for index, own in enumerate(self.guarded))
        return [(index, where) for index, where in found if where is not None]


def compile_call(
    snippet: dict[str, Any], buffers: list[str], namespace: dict[str, Any]
) -> Callable[..., Any]:
    # A buffer whose name is none in Python is passed through.
    names = [own if is_name(own) else f"_buffer_{index}" for index, own in enumerate(buffers)]
    listed = "".join(f"{name}, " for name in names)
    tree = ast.parse(f"def call({listed}): return ({listed})")
    function = tree.body[0]
    assert isinstance(function, ast.FunctionDef)
    function.body[:0] = parse(snippet).body
    made: dict[str, Callable[..., Any]] = {}
    exec(compile(tree, snippet["origin"], "exec"), namespace, made)
    return made["call"]


def is_name(word: str) -> bool:
    return word.isidentifier() and not keyword.iskeyword(word)


def check(program: Program, buffers: list[Buffer]) -> None:
    """Refuses code that does not parse, or that names what there is not."""
    for step in program["steps"]:
        known = {"device", *vars(builtins), *vars(_loading.load(step["path"])), *step["axes"]}
        known |= {buffer.name for buffer in buffers}
        snippets = [parse(own) for own in (step["setup"], step["call"]) if own]
        nodes = [node for tree in snippets for node in ast.walk(tree)]
        for node in nodes:
            known |= names_bound_by(node)
        for node in nodes:
            if isinstance(node, ast.Name) and node.id not in known:
                why = f"`{node.id}` is no buffer, no axis and no name in {step['path']}"
                raise Refusal(why, "compile")


def names_bound_by(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    return {str(getattr(node, "name", None) or getattr(node, "arg", ""))}


def fits(got: Layout, wanted: Layout) -> bool:
    """Whether a value can stand for a buffer. A manifest has no shape for a lone number."""
    return got.shape == wanted.shape or got.shape == () and set(wanted.shape) == {1}
