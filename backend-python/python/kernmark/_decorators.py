"""The marks that make a file a workload. Each returns its function unchanged."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])


class Mark(NamedTuple):
    role: str
    function: Callable[..., Any]
    axes: dict[str, list[Any]]
    name: str


# The name under which a module holds its marks. Functions cannot: some take no attributes.
MARKS = "__kernmark__"


# For `compare`, which is given functions and no module. Each is kept, so that no other gets its id.
OWN_AXES: dict[int, tuple[object, dict[str, list[Any]]]] = {}


def own_axes_of(function: object) -> dict[str, list[Any]]:
    return OWN_AXES.get(id(function), (None, {}))[1]


def name_of(function: object) -> str:
    """What a function, a partial one or a module with a `forward` is called."""
    inner = getattr(function, "func", function)
    return str(getattr(inner, "__name__", type(inner).__name__))


def values_of(axis: object) -> list[Any]:
    if isinstance(axis, Iterable) and not isinstance(axis, str | bytes):
        return list(axis)
    return [axis]


def marker(role: str, function: F | None, axes: dict[str, Any]) -> F | Callable[[F], F]:
    namespace = sys._getframe(2).f_globals

    def mark(function: F) -> F:
        if not callable(function):
            raise TypeError(f"@kernmark.{role} takes a function, and axes by name: rows=[64, 256]")
        listed = {name: values_of(axis) for name, axis in axes.items()}
        if role == "variant" and listed:
            OWN_AXES[id(function)] = function, listed
        namespace.setdefault(MARKS, []).append(Mark(role, function, listed, name_of(function)))
        return function

    return mark if function is None else mark(function)


@overload
def inputs(function: F, /) -> F: ...
@overload
def inputs(**axes: Any) -> Callable[[F], F]: ...
def inputs(function: Any = None, /, **axes: Any) -> Any:
    """Marks the function that makes the arguments: one value, a tuple, or a dict by their names.

    Each combination of the axes is a case. The function gets their values by name, and `device`
    if it asks for that.
    """
    return marker("inputs", function, axes)


@overload
def reference(function: F, /) -> F: ...
@overload
def reference() -> Callable[[F], F]: ...
def reference(function: Any = None, /) -> Any:
    """Marks the function that gives the right answer. It is also the baseline."""
    return marker("reference", function, {})


@overload
def variant(function: F, /) -> F: ...
@overload
def variant(**axes: Any) -> Callable[[F], F]: ...
def variant(function: Any = None, /, **axes: Any) -> Any:
    """Marks a function to verify and time. It gets the values of its own axes by name."""
    return marker("variant", function, axes)


@overload
def work(function: F, /) -> F: ...
@overload
def work() -> Callable[[F], F]: ...
def work(function: Any = None, /) -> Any:
    """Marks the function that gives `{"bytes": ..., "flops": ...}` of one call, from the axes."""
    return marker("work", function, {})


@overload
def check(function: F, /) -> F: ...
@overload
def check() -> Callable[[F], F]: ...
def check(function: Any = None, /) -> Any:
    """Marks `check(inputs, got, expected)`, which judges what a variant returns.

    It takes the place of the comparison. It raises, or returns False, to make the row wrong.
    """
    return marker("check", function, {})


# Each function is kept, so that no other gets its id.
OVERWRITTEN: dict[int, tuple[object, tuple[str, ...]]] = {}


def overwrites(*names: str) -> Callable[[F], F]:
    """Lets a function destroy these arguments. They are written again before each call."""
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError('@kernmark.overwrites takes the names of arguments: overwrites("logits")')

    def mark(function: F) -> F:
        OVERWRITTEN[id(function)] = function, (*overwritten_by(function), *names)
        return function

    return mark


def overwritten_by(function: object) -> tuple[str, ...]:
    inner = getattr(function, "func", None) or getattr(function, "__wrapped__", None)
    if id(function) in OVERWRITTEN:
        return OVERWRITTEN[id(function)][1]
    return overwritten_by(inner) if inner else ()
