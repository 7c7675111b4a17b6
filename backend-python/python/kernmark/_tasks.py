"""GPU MODE's tasks. A task's `reference.py` makes the inputs, and judges a submission's answer."""

import functools
import importlib
import importlib.machinery
import importlib.util
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _errors, _loading, _values
from ._axes import Point
from ._errors import Refusal
from ._suites import Format, needs_a_card


class Files:
    """Finds a task's modules under the names that it gives them, wherever they lie."""

    def __init__(self, modules: dict[str, str]) -> None:
        self.modules = modules

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        path = self.modules.get(name)
        return importlib.util.spec_from_file_location(name, path) if path else None


class Task(Format):
    def __init__(self, description: dict[str, Any], axes: Point, device: str) -> None:
        self.names = ["data"]
        self.arguments = dict(description["arguments"])
        for name, value in self.arguments.items():
            if isinstance(value, int | str) and not isinstance(value, bool):
                self.arguments[name] = axes.get(name, value)
        modules = dict(description["modules"])
        sys.meta_path.insert(0, Files(modules))
        self.lacks_its_card = device == "cpu" and b"cuda" in Path(modules["reference"]).read_bytes()
        self.module = self.tried(lambda: importlib.import_module("reference"))
        for name in ("generate_input", "ref_kernel", "check_implementation"):
            self.tried(functools.partial(getattr, self.module, name))
        # What the reference returns, whose tensors stand for a submission's.
        self.form: Any = None

    def tried(self, step: Callable[[], Any]) -> Any:
        try:
            return step()
        except Exception as error:
            if self.lacks_its_card:
                raise needs_a_card("the task") from None
            raise Refusal(f"the task fails: {_errors.describe(error, is_brief=True)}") from None

    def inputs(self, device: str) -> tuple[Any, ...]:
        """Its own seed is public, so another takes its place, as on the leaderboard."""
        seed = {"seed": random.getrandbits(31)} if "seed" in self.arguments else {}
        return (self.tried(lambda: self.module.generate_input(**self.arguments | seed)),)

    def reference(self) -> Callable[..., Any]:
        return lambda data: self.module.ref_kernel(data)

    def candidate(self, path: str, folder: str) -> Callable[..., Any]:
        return _loading.function_of(path, "custom_kernel")

    def objection(self, inputs: tuple[Any, ...], outputs: dict[str, Any]) -> str | None:
        if self.form is None:
            self.form = self.module.ref_kernel(*_values.cloned(inputs))
        got = _values.replaced(
            "returned", self.form, lambda name, own: like(own, outputs.get(name))
        )
        why = self.refusal(_values.cloned(inputs), got)
        # On a trial's inputs its check may refuse any answer, as for a factor of a matrix that has none.
        return (
            None if why and is_same(got, self.module.ref_kernel(*_values.cloned(inputs))) else why
        )

    def refusal(self, inputs: tuple[Any, ...], got: Any) -> str | None:
        try:
            verdict = self.module.check_implementation(*inputs, got)
        except Exception as error:
            return _errors.describe(error, is_brief=True)
        # The first tasks return only the message, which is empty for a right answer.
        is_right, message = verdict if isinstance(verdict, tuple) else (not verdict, verdict)
        return None if is_right else " ".join(str(message).split())


def is_same(got: Any, expected: Any) -> bool:
    try:
        sys.modules["torch"].testing.assert_close(got, expected, rtol=0, atol=0, equal_nan=True)
    except (AssertionError, TypeError):
        return False
    return True


def like(original: Any, tensor: Any) -> Any:
    """A submission's output, as the sort of thing that the reference returns there."""
    if tensor is None:
        return original
    if not _values.is_a(original, "torch", "Tensor"):
        return tensor.tolist()
    is_complex = original.is_complex() and tensor.shape[-1:] == (2,)
    return sys.modules["torch"].view_as_complex(tensor) if is_complex else tensor
