"""Takes tuples, lists and dicts apart into their arrays and numbers, and puts them together."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ._arrays import Kind, Layout, kind_of
from ._errors import Refusal

MOST_LEAVES = 10_000


class Leaf(NamedTuple):
    name: str
    value: Any
    kind: Kind

    def layout(self) -> Layout:
        return self.kind.layout(self.value)


def parts(name: str, value: Any) -> Iterator[tuple[str, Any, Kind | None]]:
    """All that is no container, each named as Python would reach it."""
    if kind := kind_of(value):
        yield name, value, kind
    elif isinstance(value, tuple | list):
        for index, part in enumerate(value):
            yield from parts(f"{name}[{index}]", part)
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield from parts(f"{name}[{key!r}]", part)
    else:
        yield name, value, None


def leaves(names: list[str], values: tuple[Any, ...]) -> list[Leaf]:
    """The arrays and numbers among some arguments."""
    found = [
        Leaf(name, part, kind)
        for named in zip(names, values, strict=True)
        for name, part, kind in parts(*named)
        if kind
    ]
    if len(found) > MOST_LEAVES:
        raise Refusal(
            f"the inputs are over {MOST_LEAVES} arrays and numbers; join them into arrays"
        )
    return found


def with_leaves(value: Any, new: Iterator[Any]) -> Any:
    """The same containers around other arrays and numbers."""
    if kind_of(value):
        return next(new)
    if isinstance(value, tuple | list):
        items = [with_leaves(part, new) for part in value]
        return getattr(value, "_make", type(value))(items)
    if isinstance(value, Mapping):
        twin: Any = copy.copy(value) if isinstance(value, dict) else {}
        twin.update({key: with_leaves(part, new) for key, part in value.items()})
        return twin
    return value
