"""Reads and writes the arrays of each library, and numbers, as row-major bytes.

A kind is only ever asked about a value of its own, so no library is imported here first.
"""

import array
import copy
import ctypes
import importlib
import math
import struct
import sys
from typing import Any, ClassVar, NamedTuple

from ._errors import Refusal

# Each of the command's element types: its name in NumPy and torch, its size, and its `struct` code.
ELEMENTS = {
    "f16": ("float16", 2, "e"),
    "bf16": ("bfloat16", 2, ""),
    "f32": ("float32", 4, "f"),
    "f64": ("float64", 8, "d"),
    "f8e4m3": ("float8_e4m3fn", 1, ""),
    "f8e5m2": ("float8_e5m2", 1, ""),
    "bool": ("bool", 1, "?"),
    "i8": ("int8", 1, "b"),
    "i16": ("int16", 2, "h"),
    "i32": ("int32", 4, "i"),
    "i64": ("int64", 8, "q"),
    "u8": ("uint8", 1, "B"),
    "u16": ("uint16", 2, "H"),
    "u32": ("uint32", 4, "I"),
    "u64": ("uint64", 8, "Q"),
}
BY_DTYPE = {dtype: element for element, (dtype, _, _) in ELEMENTS.items()}
BY_CODE = {code: element for element, (_, _, code) in ELEMENTS.items()} | {"l": "i64", "L": "u64"}

# A complex array counts as one of floats, with a last axis of two.
COMPLEX = {"complex32": "f16", "complex64": "f32", "complex128": "f64"}

IN_PARTS = (
    "a sparse or jagged tensor cannot be checked; pass and return its values and its indices or offsets, "
    "and make it of those in the function"
)

SAMPLE_PARTS = 8
SAMPLE_PART_BYTES = 256


class Layout(NamedTuple):
    element: str
    shape: tuple[int, ...]

    def byte_count(self) -> int:
        return math.prod(self.shape) * ELEMENTS[self.element][1]

    def __str__(self) -> str:
        return f"{self.element}{list(self.shape)}"


def layout_of(dtype: str, shape: Any) -> Layout:
    if dtype in COMPLEX:
        return Layout(COMPLEX[dtype], (*shape, 2))
    if dtype not in BY_DTYPE:
        raise Refusal(f"an array of {dtype} cannot be checked; view it as integers or floats")
    return Layout(BY_DTYPE[dtype], tuple(shape))


def sample_at(address: int, length: int) -> bytes:
    """Parts from the end of some memory back to its start. It lets no other Python thread run."""
    part = min(length, SAMPLE_PART_BYTES)
    starts = (
        address + (length - part) * step // SAMPLE_PARTS for step in range(SAMPLE_PARTS, -1, -1)
    )
    return b"".join([ctypes.string_at(start, part) for start in starts])


class CardMemory(NamedTuple):
    # What a library's allocator has taken of the card, and the part of it that no array uses.
    held_bytes: int
    idle_bytes: int
    # What no process has taken.
    free_bytes: int


class Kind:
    """`write` and `assign` return the value that holds the new contents: the same, if it can."""

    def layout(self, value: Any) -> Layout:
        return layout_of(value.dtype.name, value.shape)

    def read(self, value: Any, into: memoryview) -> None:
        raise NotImplementedError

    def write(self, value: Any, source: memoryview) -> Any:
        raise NotImplementedError

    def assign(self, value: Any, other: Any) -> Any:
        between = memoryview(bytearray(self.layout(value).byte_count()))
        self.read(other, between)
        return self.write(value, between)

    def clone(self, value: Any) -> Any:
        return copy.deepcopy(value)

    def is_shared(self, value: Any, other: Any) -> bool:
        """Whether writing one could change the other."""
        return value is other

    def card(self, value: Any) -> int | None:
        """The index of the card that holds it."""
        return None

    def card_memory(self, value: Any) -> CardMemory | None:
        """Of the card that holds it."""
        return None

    def sample(self, value: Any) -> object:
        """Something quick to take that changes if the value is still being written."""
        return None

    def empty_like(self, value: Any) -> Any:
        """Another from the same allocator, if that hands out memory as it was left."""
        return None

    def fill(self, value: Any, element: bytearray) -> None:
        """Sets each element of what `empty_like` gave to these bytes."""
        raise NotImplementedError


class Numbers(Kind):
    """A plain number, or a list of numbers of one type."""

    TYPES: ClassVar[dict[type, str]] = {bool: "bool", int: "i64", float: "f64", complex: "f64"}

    def layout(self, value: Any) -> Layout:
        first, shape = (value[0], (len(value),)) if isinstance(value, list) else (value, ())
        return Layout(self.TYPES[type(first)], (*shape, 2) if type(first) is complex else shape)

    def is_shared(self, value: Any, other: Any) -> bool:
        return isinstance(value, list) and value is other

    def format(self, value: Any) -> str:
        element, shape = self.layout(value)
        return f"{math.prod(shape)}{ELEMENTS[element][2]}"

    def read(self, value: Any, into: memoryview) -> None:
        if isinstance(value, complex):
            numbers = [value.real, value.imag]
        else:
            numbers = value if isinstance(value, list) else [value]
        try:
            struct.pack_into(self.format(value), into, 0, *numbers)
        except struct.error:
            raise Refusal("a whole number past 64 bits cannot be checked") from None

    def write(self, value: Any, source: memoryview) -> Any:
        numbers = struct.unpack_from(self.format(value), source)
        if not isinstance(value, list):
            return type(value)(*numbers)
        value[:] = numbers
        return value


class Memory(Kind):
    """The standard library's `array`, `bytes`, `bytearray` and `memoryview`."""

    def layout(self, value: Any) -> Layout:
        view = memoryview(value)
        return Layout(BY_CODE[view.format], view.shape or ())

    def read(self, value: Any, into: memoryview) -> None:
        into[:] = memoryview(value).tobytes()

    def write(self, value: Any, source: memoryview) -> Any:
        if isinstance(value, bytes):
            return bytes(source)
        memoryview(value).cast("B")[:] = source
        return value


class NumPy(Kind):
    def over(self, memory: memoryview, like: Any) -> Any:
        dtype = like.dtype.newbyteorder("=")
        return sys.modules["numpy"].frombuffer(memory, dtype).reshape(like.shape)

    def read(self, value: Any, into: memoryview) -> None:
        self.over(into, value)[...] = value

    def write(self, value: Any, source: memoryview) -> Any:
        return self.assign(value, self.over(source, value))

    def assign(self, value: Any, other: Any) -> Any:
        if isinstance(value, sys.modules["numpy"].generic):
            return other[()]
        if not value.flags.writeable:
            value = self.clone(value)
        value[...] = other
        return value

    def is_shared(self, value: Any, other: Any) -> bool:
        return bool(sys.modules["numpy"].may_share_memory(value, other))

    def bounds(self, value: Any) -> tuple[int, int]:
        """The offsets of its lowest byte and past its highest, from its first element."""
        reaches = [(n - 1) * stride for n, stride in zip(value.shape, value.strides, strict=True)]
        below = sum(reach for reach in reaches if reach < 0)
        return below, sum(reaches) - below + value.itemsize

    def clone(self, value: Any) -> Any:
        numpy = sys.modules["numpy"]
        if type(value) is not numpy.ndarray or value.size == 0:
            return value.copy()
        low, high = self.bounds(value)
        memory = numpy.empty(high - low, numpy.uint8)
        twin = numpy.ndarray(value.shape, value.dtype, memory, -low, value.strides)
        twin[...] = value
        return twin

    def sample(self, value: Any) -> object:
        if value.ndim == 0 or value.size == 0:
            return None
        low, high = self.bounds(value)
        return sample_at(value.__array_interface__["data"][0] + low, high - low)

    def empty_like(self, value: Any) -> Any:
        return sys.modules["numpy"].empty_like(value) if value.ndim else None

    def fill(self, value: Any, element: bytearray) -> None:
        value[...] = sys.modules["numpy"].frombuffer(element, value.dtype.newbyteorder("="))


class Torch(Kind):
    """It calls the methods of torch's base class, which no Python code can replace or intercept."""

    def __init__(self) -> None:
        torch = sys.modules["torch"]
        self.base = getattr(torch._C, "TensorBase", None) or torch._C._TensorBase
        self.plain_types = (torch.Tensor, torch.nn.Parameter)
        self.frombuffer = torch.frombuffer
        self.undisturbed = torch._C.DisableTorchFunction
        self.inference_mode = torch.inference_mode
        self.strided = torch.strided

    def layout(self, value: Any) -> Layout:
        with self.undisturbed():
            if self.base.layout.__get__(value) != self.strided or self.base.is_nested.__get__(
                value
            ):
                raise Refusal(IN_PARTS)
            device = self.base.device.__get__(value).type
            if device not in ("cpu", "cuda"):
                raise Refusal(f"kernmark cannot wait for a tensor on `{device}`; use cpu or cuda")
            dtype = self.base.dtype.__get__(value)
            return layout_of(str(dtype).removeprefix("torch."), self.base.size(value))

    def over(self, memory: memoryview, like: Any) -> Any:
        flat = self.frombuffer(memory, dtype=self.base.dtype.__get__(like))
        return self.base.view(flat, self.base.size(like))

    def read(self, value: Any, into: memoryview) -> None:
        with self.undisturbed():
            self.base.copy_(self.over(into, value), self.base.detach(value))

    def write(self, value: Any, source: memoryview) -> Any:
        with self.undisturbed():
            return self.assign(value, self.over(source, value))

    def assign(self, value: Any, other: Any) -> Any:
        base = self.base
        with self.undisturbed():
            target, source = base.detach(value), base.detach(other)
            # An expanded axis is one element in memory, and torch refuses to write it twice.
            for axis, stride in enumerate(base.stride(target)):
                if stride == 0 and base.size(target, axis) > 1:
                    target = base.narrow(target, axis, 0, 1)
                    source = base.narrow(source, axis, 0, 1)
            if base.is_inference(target):
                with self.inference_mode():
                    base.copy_(target, source)
            else:
                base.copy_(target, source)
        return value

    def clone(self, value: Any) -> Any:
        twin = copy.deepcopy(value.detach())
        if isinstance(value, self.plain_types[1]):
            twin = self.plain_types[1](twin, requires_grad=False)
        if value.is_leaf and value.grad is not None:
            twin.grad = value.grad.clone()
        return twin.requires_grad_(value.requires_grad)

    def is_shared(self, value: Any, other: Any) -> bool:
        return bool(value.untyped_storage().data_ptr() == other.untyped_storage().data_ptr())

    def card(self, value: Any) -> int | None:
        return int(value.device.index) if value.is_cuda else None

    def card_memory(self, value: Any) -> CardMemory | None:
        if not value.is_cuda:
            return None
        cuda, device = sys.modules["torch"].cuda, value.device
        held = cuda.memory_reserved(device)
        return CardMemory(held, held - cuda.memory_allocated(device), cuda.mem_get_info(device)[0])

    def sample(self, value: Any) -> object:
        base = self.base
        with self.undisturbed():
            is_dense = base.layout.__get__(value) == self.strided and not base.is_nested.__get__(
                value
            )
            if type(value) not in self.plain_types or not is_dense or base.numel(value) == 0:
                return None
            steps = zip(base.size(value), base.stride(value), strict=True)
            count = 1 + sum((extent - 1) * stride for extent, stride in steps)
            if base.is_cpu.__get__(value):
                return sample_at(base.data_ptr(value), count * base.element_size(value))
            if not base.is_cuda.__get__(value):
                return None
            last = min(count, SAMPLE_PART_BYTES)
            offset = base.storage_offset(value) + count - last
            return self.sample(base.cpu(base.as_strided(base.detach(value), [last], [1], offset)))

    def empty_like(self, value: Any) -> Any:
        with self.undisturbed():
            return self.base.new_empty(value, self.base.size(value))

    def fill(self, value: Any, element: bytearray) -> None:
        base = self.base
        with self.undisturbed():
            one = self.frombuffer(element, dtype=base.dtype.__get__(value))
            base.copy_(value, base.to(base.view(one, []), base.device.__get__(value)))


class OnDevice(Kind):
    """The arrays that are copied through NumPy's."""

    def read(self, value: Any, into: memoryview) -> None:
        NumPy().read(self.to_host(value), into)

    def write(self, value: Any, source: memoryview) -> Any:
        return self.from_host(value, NumPy().over(source, value).copy())

    def clone(self, value: Any) -> Any:
        return value.copy()

    def to_host(self, value: Any) -> Any:
        raise NotImplementedError

    def from_host(self, value: Any, contents: Any) -> Any:
        raise NotImplementedError


class Jax(OnDevice):
    def to_host(self, value: Any) -> Any:
        return sys.modules["numpy"].asarray(value)

    def from_host(self, value: Any, contents: Any) -> Any:
        return sys.modules["jax"].device_put(contents, value.sharding).block_until_ready()

    def assign(self, value: Any, other: Any) -> Any:
        # By the same way as the checks' values, or a jitted function would compile again.
        return self.from_host(value, self.to_host(other))

    def card(self, value: Any) -> int | None:
        device = next(iter(value.devices()))
        return None if device.platform == "cpu" else int(device.id)

    def card_memory(self, value: Any) -> CardMemory | None:
        known = next(iter(value.devices())).memory_stats() or {}
        if "bytes_limit" not in known:
            return None
        held = max(known["peak_bytes_in_use"], known.get("pool_bytes", 0))
        return CardMemory(held, held - known["bytes_in_use"], max(known["bytes_limit"] - held, 0))


class CuPy(OnDevice):
    def to_host(self, value: Any) -> Any:
        return value.get()

    def from_host(self, value: Any, contents: Any) -> Any:
        return self.assign(value, sys.modules["cupy"].asarray(contents))

    def assign(self, value: Any, other: Any) -> Any:
        value[...] = other
        return value

    def card(self, value: Any) -> int | None:
        return int(value.device.id)

    def empty_like(self, value: Any) -> Any:
        return sys.modules["cupy"].empty_like(value)

    def fill(self, value: Any, element: bytearray) -> None:
        self.from_host(value, sys.modules["numpy"].frombuffer(element, value.dtype).reshape(()))

    def card_memory(self, value: Any) -> CardMemory | None:
        pool = sys.modules["cupy"].get_default_memory_pool()
        return CardMemory(pool.total_bytes(), pool.free_bytes(), value.device.mem_info[0])


class NumbaCuda(OnDevice):
    def to_host(self, value: Any) -> Any:
        return value.copy_to_host()

    def from_host(self, value: Any, contents: Any) -> Any:
        order = "F" if value.is_f_contiguous() else "C"
        value.copy_to_device(sys.modules["numpy"].asarray(contents, order=order))
        return value

    def clone(self, value: Any) -> Any:
        return importlib.import_module("numba.cuda").to_device(self.to_host(value))

    def card(self, value: Any) -> int | None:
        return int(importlib.import_module("numba.cuda").get_current_device().id)

    def card_memory(self, value: Any) -> CardMemory | None:
        # It has no allocator of its own, so what it holds is what the card lacks.
        free, total = importlib.import_module("numba.cuda").current_context().get_memory_info()
        return CardMemory(total - free, 0, free)


# A library, its arrays' class, and their kind.
LIBRARIES: list[tuple[str, str, type[Kind]]] = [
    ("torch", "Tensor", Torch),
    ("numpy", "ndarray", NumPy),
    ("numpy", "generic", NumPy),
    ("jax", "Array", Jax),
    ("cupy", "ndarray", CuPy),
]

KNOWN: dict[type, Kind] = dict.fromkeys(Numbers.TYPES, Numbers())
KNOWN.update(dict.fromkeys([array.array, bytes, bytearray, memoryview], Memory()))


def kind_of(value: object) -> Kind | None:
    """`None` for what is no array or number."""
    if kind := KNOWN.get(type(value)):
        return kind
    if isinstance(value, list):
        types = set(map(type, value))
        return Numbers() if types in ({bool}, {int}, {float}) else None
    for library, name, new_kind in LIBRARIES:
        if isinstance(value, getattr(sys.modules.get(library), name, ())):
            return KNOWN.setdefault(type(value), new_kind())
    if hasattr(type(value), "copy_to_host"):
        return KNOWN.setdefault(type(value), NumbaCuda())
    return None
