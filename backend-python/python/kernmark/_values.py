"""Finds the arrays and numbers within tuples, lists, dicts and objects, and puts others there."""

import collections
import contextlib
import copy
import enum
import functools
import operator
import os
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ._arrays import Kind, Layout, Torch, kind_of
from ._errors import Refusal

MOST_LEAVES = 10_000

# What holds no array that a call could change.
PLAIN = (
    *(type(None), type(...), str, range, slice, frozenset, os.PathLike, enum.Enum, type),
    *(types.FunctionType, types.BuiltinFunctionType, types.MethodType, types.ModuleType),
    functools.partial,
)
PLAIN_NAMES = {"dtype", "device", "layout", "memory_format", "ufunc", "Decimal", "Fraction"}


class Leaf(NamedTuple):
    name: str
    value: Any
    kind: Kind

    def layout(self) -> Layout:
        return self.kind.layout(self.value)


class Child(NamedTuple):
    """A part of a container. `label` is how Python would reach it, and `put` replaces it."""

    label: str
    value: Any
    put: Callable[[Any], object]


def is_plain(value: object) -> bool:
    kinds = {own.__name__ for own in type(value).__mro__}
    is_a_function = callable(value) and hasattr(value, "__name__")
    return isinstance(value, PLAIN) or bool(kinds & PLAIN_NAMES) or is_a_function


def is_a(value: object, library: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def children(value: Any) -> list[Child] | None:
    """`None` for what is no container."""
    if is_a(value, "numpy.ma", "MaskedArray"):
        return masked_parts(value)
    if kind_of(value):
        return None
    if isinstance(value, tuple | list | collections.deque):
        return [item(value, index, f"[{index}]") for index in range(len(value))]
    if isinstance(value, Mapping):
        # An optimiser's state has tensors as its keys.
        labels = (repr(key) if is_name(key) else f"#{index}" for index, key in enumerate(value))
        return [item(value, key, f"[{label}]") for key, label in zip(value, labels, strict=True)]
    if is_a(value, "torch.nn", "Module"):
        tables = value._parameters | value._buffers | value._modules
        names = [
            *tables,
            *(key for key, own in vars(value).items() if is_a(own, "torch", "Tensor")),
        ]
        return [attribute(value, name) for name in names]
    if is_plain(value):
        return None
    slots = [name for own in type(value).__mro__ for name in vars(own).get("__slots__", ())]
    names = [*getattr(value, "__dict__", ()), *(name for name in slots if hasattr(value, name))]
    has_fields = hasattr(value, "__dict__") or bool(slots)
    return [attribute(value, name) for name in names if name[:2] != "__"] if has_fields else None


def is_name(key: object) -> bool:
    return isinstance(key, int | float | tuple) or is_plain(key)


def item(container: Any, key: Any, label: str) -> Child:
    return Child(label, container[key], functools.partial(operator.setitem, container, key))


def attribute(owner: Any, name: str) -> Child:
    # A frozen dataclass refuses the plain way, and a module needs it.
    put = setattr if is_a(owner, "torch.nn", "Module") else object.__setattr__
    return Child(f".{name}", getattr(owner, name), functools.partial(put, owner, name))


def masked_parts(value: Any) -> list[Child]:
    """Both are views, so writing them writes the array."""
    if value.mask.shape != value.shape:
        value.mask = sys.modules["numpy"].ma.getmaskarray(value)
    return [Child(".data", value.data, id), Child(".mask", value.mask, id)]


def parts(
    name: str, value: Any, seen: set[int] | None = None
) -> Iterator[tuple[str, Any, Kind | None]]:
    """All that is no container, each named as Python would reach it."""
    seen = set() if seen is None else seen
    inside = children(value)
    if inside is None:
        yield name, value, kind_of(value)
    elif isinstance(value, tuple) or id(value) not in seen:
        seen.add(id(value))
        for child in inside:
            yield from parts(name + child.label, child.value, seen)


def is_within(name: str, argument: str) -> bool:
    return name == argument or name.startswith((f"{argument}.", f"{argument}["))


def gradient_of(leaf: Leaf) -> Leaf | None:
    has_one = isinstance(leaf.kind, Torch) and leaf.value.is_leaf and leaf.value.grad is not None
    return Leaf(f"{leaf.name}.grad", leaf.value.grad, leaf.kind) if has_one else None


def leaves(names: list[str], values: tuple[Any, ...]) -> list[Leaf]:
    """The arrays and numbers among some arguments, with the gradients that they have."""
    found = []
    for argument in zip(names, values, strict=True):
        for name, part, kind in parts(*argument):
            if kind:
                found.append(Leaf(name, part, kind))
                found += filter(None, [gradient_of(found[-1])])
    if len(found) > MOST_LEAVES:
        raise Refusal(
            f"the inputs are over {MOST_LEAVES} arrays and numbers; join them into arrays"
        )
    return found


def opaque(names: list[str], values: tuple[Any, ...]) -> list[str]:
    """What may hold arrays or a state among some arguments, and cannot be looked into."""
    found = (part for argument in zip(names, values, strict=True) for part in parts(*argument))
    return [
        f"`{name}`, a {type(value).__name__},"
        for name, value, kind in found
        if not kind and not is_plain(value) and not is_plain_set(value)
    ]


def is_plain_set(value: object) -> bool:
    return isinstance(value, set) and all(map(is_name, value))


def replaced(
    name: str, value: Any, new: Callable[[str, Any], Any], seen: set[int] | None = None
) -> Any:
    """Puts what `new` gives in the place of each part. Only tuples are made anew."""
    seen = set() if seen is None else seen
    inside = children(value)
    if inside is None:
        return new(name, value)
    if not isinstance(value, tuple) and id(value) in seen:
        return value
    seen.add(id(value))
    items = [replaced(name + child.label, child.value, new, seen) for child in inside]
    changed = [
        (child, own) for child, own in zip(inside, items, strict=True) if own is not child.value
    ]
    if changed and isinstance(value, tuple):
        return getattr(value, "_make", type(value))(items)
    for child, own in changed:
        with contextlib.suppress(TypeError):
            child.put(own)
    return value


def cloned(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Copies of the containers, around copies of the arrays."""
    return copied(values, lambda value, kind: kind.clone(value))


def in_new_containers(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Copies of the containers, around the same arrays."""
    return copied(values, lambda value, _: value)


def copied(values: tuple[Any, ...], twin_of: Callable[[Any, Kind], Any]) -> tuple[Any, ...]:
    twins = {}
    for _, value, kind in parts("", values):
        if id(value) not in twins:
            twins[id(value)] = twin_of(value, kind) if kind else value, value
    return copy.deepcopy(values, {key: twin for key, (twin, _) in twins.items()})
