"""The values of axes. The command knows each as a whole number or as a word."""

import ast
import inspect
import sys
from collections.abc import Callable
from typing import Any

from ._arrays import BY_DTYPE, ELEMENTS
from ._errors import Refusal

Label = int | str
Point = dict[str, Label]


def label(value: object) -> Label:
    """Such as `64`, `float32`, `64x128` or a function's name. It is the same in every process."""
    if isinstance(value, bool | str):
        return str(value)
    if hasattr(type(value), "__index__") and not isinstance(value, type):
        return int(value)  # type: ignore[call-overload,no-any-return]
    if isinstance(value, tuple | list):
        return "x".join(str(label(part)) for part in value)
    return str(getattr(value, "__name__", value)).removeprefix("torch.")


def labels(name: str, values: list[Any]) -> list[Label]:
    found = [label(value) for value in values]
    if not found:
        raise Refusal(f"the axis `{name}` has no values")
    if any(" at 0x" in str(own) or "\n" in str(own) for own in found):
        raise Refusal(
            f"the values of the axis `{name}` have no names; list words, and look them up"
        )
    by_label: dict[Label, Any] = {}
    for own, value in zip(found, values, strict=True):
        first = by_label.setdefault(own, value)
        if first is not value and first != value:
            raise Refusal(f"two values of the axis `{name}` are both called {own}; rename one")
    return found


def value_of(name: str, wanted: Label, listed: list[Any]) -> Any:
    """The value with a label. `--axis` may give one that the file does not list."""
    for value in listed:
        if str(label(value)) == str(wanted):
            return value
    like = listed[0]
    if isinstance(like, str):
        return str(wanted)
    if isinstance(wanted, int):
        return wanted
    if label(like) in BY_DTYPE:
        return dtype_like(like, wanted)
    try:
        if isinstance(like, tuple | list):
            return type(like)(map(int, wanted.split("x")))
        return ast.literal_eval(wanted)
    except (ValueError, SyntaxError):
        choices = ", ".join(str(label(value)) for value in listed)
        raise Refusal(f"the axis `{name}` has no value `{wanted}`; it has {choices}") from None


def dtype_like(like: object, word: str) -> Any:
    """The type of the same library that a word names, as `bf16` and `torch.bfloat16` do."""
    name = ELEMENTS[word][0] if word in ELEMENTS else word.rpartition(".")[2]
    library = type(like).__module__.partition(".")[0]
    module = sys.modules[{"torch": "torch", "jax": "jax.numpy"}.get(library, "numpy")]
    if name not in BY_DTYPE or not hasattr(module, name):
        raise Refusal(f"{module.__name__} has no element type `{word}`")
    return getattr(module, name)


def resolve(point: Point, axes: dict[str, list[Any]]) -> dict[str, Any]:
    return {name: value_of(name, wanted, axes[name]) for name, wanted in point.items()}


def parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """None, for a built-in function that does not tell. A module's are its `forward`'s."""
    if not isinstance(function, type) and hasattr(function, "_modules"):
        function = getattr(getattr(function, "_orig_mod", function), "forward", function)
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []


def positional(function: Callable[..., Any]) -> list[str]:
    return [own.name for own in parameters(function) if own.kind < own.VAR_POSITIONAL]


def taken_by(
    function: Callable[..., Any], values: dict[str, Any], by_name: bool = False
) -> dict[str, Any]:
    """Those of the values that a function has parameters for. With `by_name`, `**keywords` is none."""
    own = parameters(function)
    if not by_name and any(parameter.kind is parameter.VAR_KEYWORD for parameter in own):
        return values
    return {each.name: values[each.name] for each in own if each.name in values}


def takes_as_keywords(function: Callable[..., Any], names: list[Any]) -> bool:
    """Whether a call with just these keywords would leave no parameter without a value but a later axis."""
    own = parameters(function)
    named = {
        each.name for each in own if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }
    takes_any = any(each.kind is each.VAR_KEYWORD for each in own)
    needs_another_first = (
        bool(own) and own[0].default is own[0].empty and own[0].kind < own[0].VAR_POSITIONAL
    )
    are_names = all(isinstance(name, str) and name.isidentifier() for name in names)
    if not names or not are_names or needs_another_first and own[0].name not in names:
        return False
    return named.issuperset(names) or takes_any and not named.isdisjoint(names)
