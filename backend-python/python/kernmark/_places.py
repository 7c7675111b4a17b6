"""Tells where arrays lie in this process, so that the command reads and writes them while it is frozen."""

import ctypes
import sys
from typing import Any

from . import _outputs, _values
from ._arrays import Torch, kind_of


def is_plain_tensor(value: Any) -> bool:
    return isinstance(kind_of(value), Torch) and not value.is_complex() and not value.is_neg()


def place_of(value: Any, kept: list[Any]) -> tuple[int, list[int]] | None:
    """The address and the strides of an array, or `None` on a card. What is no tensor is copied, and
    the copy is added to `kept`."""
    kind = kind_of(value)
    assert kind is not None
    if kind.card(value) is not None:
        return None
    if is_plain_tensor(value):
        return value.data_ptr(), value.stride()
    copy = (ctypes.c_char * max(1, kind.layout(value).byte_count()))()
    kind.read(value, memoryview(copy).cast("B")[: kind.layout(value).byte_count()])
    kept.append(copy)
    return ctypes.addressof(copy), []


def of_inputs(values: list[Any]) -> list[tuple[int, list[int]] | None]:
    """Only what is written in place has one."""
    return [place_of_input(value) for value in values]


def place_of_input(value: Any) -> tuple[int, list[int]] | None:
    if isinstance(kind_of(value), Torch):
        parts = sys.modules["torch"].view_as_real(value) if value.is_complex() else value
        return place_of(parts, []) if is_plain_tensor(parts) else None
    if not _values.is_a(value, "numpy", "ndarray") or min(value.strides, default=0) < 0:
        return None
    parts = value[..., None].view(value.real.dtype) if value.dtype.kind == "c" else value
    return parts.ctypes.data, [stride // parts.itemsize for stride in parts.strides]


def of_outputs(outputs: dict[str, Any], kept: list[Any], reordered: list[str]) -> dict[str, Any]:
    found = []
    for name, value in outputs.items():
        kind = kind_of(value)
        if kind is None:
            return {"Err": _outputs.no_array(name, value)}
        if isinstance(kind, Torch) and type(value) not in kind.plain_types:
            why = "which can put off its work; return a plain tensor"
            return {"Err": f"`{name}` is a {type(value).__name__}, {why}"}
        found.append((name, *kind.layout(value), place_of(value, kept), name in reordered))
    return {"Ok": found}
