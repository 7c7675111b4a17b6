"""Holds what a call returned to the form of the reference's answer. Its values are the command's."""

from typing import Any

from . import _errors, _steps
from ._arrays import Layout, Numbers, kind_of
from ._errors import Refusal
from ._subject import Buffer

# So many blocks of an output's size are poisoned and freed before a check.
POISONED_BLOCKS = 4

# On the host a larger block comes from the system, as zeros. On a card it is handed out again.
MOST_POISONED_BYTES = 64 << 20

# The types that a reference may return in place of each.
WIDER = {"f16": ("f32", "f64"), "bf16": ("f32", "f64"), "f32": ("f64",)}


def no_array(name: str, value: object) -> str:
    return (
        f"`{name}` is of the type {type(value).__name__}, which is no array or number "
        f"(with {_errors.interpreter()})"
    )


def describe(outputs: dict[str, Any]) -> list[dict[str, Any]]:
    described = []
    for name, value in outputs.items():
        kind = kind_of(value)
        if kind is None:
            raise Refusal(no_array(name, value))
        element, shape = kind.layout(value)
        is_plain = isinstance(kind, Numbers)
        described.append({"name": name, "element": element, "shape": shape, "is_plain": is_plain})
    return described


def mismatch(
    outputs: dict[str, Any], returned: list[Buffer], held: list[Buffer], narrower: set[str]
) -> str | None:
    """A statement may bind a `held` buffer anew. A function must give all that are `returned`, in
    the reference's type or in one of its inputs' that is `narrower`."""
    wanted = {buffer.name: buffer for buffer in returned + held}
    for name, value in outputs.items():
        if name in wanted and kind_of(value) is None:
            return no_array(name, value)
    names = [buffer.name for buffer in returned]
    if returned and sorted(outputs) != sorted(names):
        missing = [name for name in names if name not in outputs]
        if missing and not missing[0].startswith("returned"):
            return f"it leaves no `{missing[0]}`, which the reference's call does"
        got = "`" + "`, `".join(outputs) + "`" if outputs else "nothing"
        return f"it returns {got}, and the reference gives `" + "`, `".join(names) + "`"
    for name, value in outputs.items():
        buffer, kind = wanted.get(name), kind_of(value)
        if buffer is None or kind is None or buffer.role == "scratch":
            continue
        if buffer.role == "in":
            return f"it binds the input `{name}` anew; use another name"
        layout = kind.layout(value)
        is_narrower = layout.element in narrower and buffer.layout.element in WIDER[layout.element]
        if not is_narrower and not has_type(
            layout, isinstance(kind, Numbers), buffer.layout.element
        ):
            return f"`{name}` is {layout.element}, expected {buffer.layout.element}"
        if buffer in held and not _steps.fits(layout, buffer.layout):
            return (
                f"`{name}` has the shape {list(layout.shape)}, expected {list(buffer.layout.shape)}"
            )
    return None


def has_type(got: Layout, is_plain: bool, wanted: str) -> bool:
    """Python's own numbers have no width, so one matches any lone number of its sort."""
    is_lone = is_plain or got.shape == () and wanted in ("f64", "i64")
    return got.element == wanted or is_lone and ("f" in got.element) == ("f" in wanted)


def samples(values: list[Any]) -> list[object]:
    return [kind.sample(value) for value in values if (kind := kind_of(value))]


def poison_free_memory(like: Any, poison: bytes, is_spare: bool) -> None:
    """Leaves poison where the next array like this will be allocated, and so no earlier answer.

    With `is_spare`, `like` is about to be freed, and is such a place itself.
    """
    kind = kind_of(like)
    byte_count = kind.layout(like).byte_count() if kind else 0
    if kind is None or byte_count == 0:
        return
    count = POISONED_BLOCKS
    if byte_count > MOST_POISONED_BYTES:
        memory = kind.card_memory(like)
        if memory is None:
            return
        count = min(count, memory.idle_bytes // byte_count)
    blocks = [kind.empty_like(like) for _ in range(count)] + ([like] if is_spare else [])
    for block in blocks:
        if block is not None and block.dtype.itemsize % len(poison) == 0:
            kind.fill(block, bytearray(poison * (block.dtype.itemsize // len(poison))))
