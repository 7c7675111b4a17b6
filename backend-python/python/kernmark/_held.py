"""The weights and the state that a function holds beside its arguments, in torch's modules."""

import contextlib
import copy
import functools
import sys
import types
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from . import _errors
from ._arrays import BY_DTYPE
from ._subject import Nudge, ReferenceFacts
from ._values import is_a

# How far the user's functions are followed, from one to those that it names.
MOST_DEPTH = 4

# Parameters past this size are not copied to see whether a call changes them.
MOST_COPIED_BYTES = 256 << 20

# Only a norm's bookkeeping, which no kernel keeps.
NO_OUTPUT = "num_batches_tracked"

# A factor below this, as a layer's scale often starts, hides its branch as a zero does.
TINY = 0.02

ABSENT = object()

FRACTION_BITS = {"bf16": 7, "f16": 10, "f32": 23, "f64": 52}


def is_tensor(value: object) -> bool:
    return is_a(value, "torch", "Tensor")


def element_of(tensor: Any) -> str | None:
    return BY_DTYPE.get(str(tensor.dtype).removeprefix("torch."))


def reachable(name: str, value: Any, seen: set[int], depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The modules and tensors that a function is, is bound to, closes over or names."""
    if id(value) in seen or depth > MOST_DEPTH:
        return
    seen.add(id(value))
    if is_a(value, "torch.nn", "Module") or is_tensor(value):
        yield name, value
        return
    further: list[tuple[str, Any]] = []
    if isinstance(value, types.MethodType):
        further = [(name, value.__self__), (name, value.__func__)]
    elif isinstance(value, functools.partial):
        further = [(name, own) for own in (value.func, *value.args, *value.keywords.values())]
    elif isinstance(value, tuple | list):
        further = [(f"{name}[{index}]", own) for index, own in enumerate(value[:100])]
    elif isinstance(value, dict):
        further = [(f"{name}[{key!r}]", own) for key, own in list(value.items())[:100]]
    elif isinstance(value, types.FunctionType):
        further = named_by(value)
    for own_name, own in further:
        yield from reachable(own_name, own, seen, depth + 1)


def named_by(function: types.FunctionType) -> list[tuple[str, Any]]:
    code = function.__code__
    if not _errors.is_users(code.co_filename):
        return [("self", vars(function).get("__wrapped__"))]
    found = [("self", own) for own in function.__defaults__ or ()]
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            found.append((name, cell.cell_contents))
    codes = [code, *(own for own in code.co_consts if isinstance(own, types.CodeType))]
    names = (name for own in codes for name in own.co_names)
    return found + [(name, function.__globals__.get(name)) for name in names]


class Slot(NamedTuple):
    """An attribute of a module, or a tensor by itself."""

    name: str
    table: dict[str, Any]
    key: str

    def get(self) -> Any:
        return self.table.get(self.key, ABSENT)


class Saved(NamedTuple):
    """What a slot held, with a copy of its contents."""

    value: Any
    contents: Any

    @classmethod
    def of(cls, value: Any) -> "Saved":
        if is_tensor(value):
            return cls(value, value.detach().clone())
        return cls(value, copy.copy(value) if isinstance(value, list | dict) else value)

    def is_still(self, now: Any) -> bool:
        if is_tensor(now) and is_tensor(self.value):
            is_alike = now.shape == self.contents.shape and now.dtype == self.contents.dtype
            return is_alike and bool(((now == self.contents) | now.isnan()).all())
        if isinstance(now, list | dict) and now is self.value:
            return len(now) == len(self.contents)
        return now is self.value or isinstance(now, int | float) and now == self.value

    def restore(self, slot: Slot) -> None:
        if self.value is ABSENT:
            slot.table.pop(slot.key, None)
            return
        slot.table[slot.key] = self.value
        if is_tensor(self.value):
            self.value.detach().resize_(self.contents.shape).copy_(self.contents)
        elif isinstance(self.value, list):
            self.value[:] = self.contents
        elif isinstance(self.value, dict):
            self.value.clear()
            self.value.update(self.contents)


def constant_of(tensor: Any) -> tuple[float, int] | None:
    """The value and the length of a float tensor that is all one value."""
    if element_of(tensor) not in FRACTION_BITS or tensor.numel() == 0 or tensor.is_meta:
        return None
    flat = tensor.detach().reshape(-1)
    is_constant = bool(flat[0] == flat[-1]) and bool((flat == flat[0]).all())
    return (float(flat[0]), flat.numel()) if is_constant else None


def shifter(tensor: Any) -> Callable[[int], None]:
    """What shifts it under a seed, as the command shifts an input: by up to half of each element, or up
    to a half where that is tiny. All that needs no seed is done at once."""
    torch, data = sys.modules["torch"], tensor.detach()
    generator, shares = torch.Generator(), torch.empty(data.shape, device="cpu")
    sizes = torch.where(data.abs() < TINY, torch.ones_like(data).copysign(data), data)

    def shift(seed: int) -> None:
        shares.uniform_(0, 0.5, generator=generator.manual_seed(seed))
        data.addcmul_(sizes, shares.to(data.device))

    return shift


def move_off(tensor: Any, known_by: tuple[float, ...]) -> None:
    """The new values go by the old ones alone, so each variant's are the same."""
    shifter(tensor)(zlib.crc32(repr(known_by).encode()))


def nudge(tensor: Any, how: Nudge, generator: Any) -> None:
    """As the command nudges an input. Whole numbers are exact, and stay."""
    torch, data = sys.modules["torch"], tensor.detach()
    if bool((data == data.round()).all()):
        return
    step = how["units"] << max(0, FRACTION_BITS[element_of(data) or ""] - how["fraction_bits"])
    bits = data.view(getattr(torch, f"int{8 * data.element_size()}"))
    ways = torch.randint(-1, 2, data.shape, generator=generator, dtype=bits.dtype, device="cpu")
    moved = (bits + step * ways.to(data.device)).view(data.dtype)
    data.copy_(torch.where((data != 0) & data.isfinite() & moved.isfinite(), moved, data))


def counterparts(
    wanted: list[tuple[str, list[int]]], slots: list[Slot], may_be_parameters: bool = True
) -> dict[str, Slot]:
    """The slot for each name and shape: that of the name, else the next with its key and shape, else
    the next with its shape."""

    def has_shape(slot: Slot, shape: list[int]) -> bool:
        return is_tensor(slot.get()) and list(slot.get().shape) == shape

    rules: list[Callable[[Slot, str, list[int]], bool]] = [
        lambda slot, name, _: slot.name == name,
        lambda slot, name, shape: has_shape(slot, shape) and slot.key == name.rpartition(".")[2],
        lambda slot, _, shape: (
            has_shape(slot, shape)
            and (may_be_parameters or not is_a(slot.get(), "torch.nn", "Parameter"))
        ),
    ]
    found: dict[str, Slot] = {}
    free = {slot.name: slot for slot in slots}
    for rule in rules:
        for name, shape in wanted:
            fitting = (
                slot for slot in free.values() if name not in found and rule(slot, name, shape)
            )
            if slot := next(fitting, None):
                found[name] = free.pop(slot.name)
    return found


class Held:
    """Outside a batch of calls, all of it is as it was at first."""

    def __init__(self, function: object) -> None:
        self.roots = list(reachable("self", function, set())) if "torch" in sys.modules else []
        self.parameters = self.tensors(is_parameter=True)
        # What a call changes, as it was at first.
        self.state: list[tuple[Slot, Saved]] = []
        # The weights that a check has changed, as they were.
        self.changed: list[tuple[Slot, Saved]] = []
        # Its own slots and parameters, by the names of the reference's outputs.
        self.outputs: dict[str, Slot] = {}

    def slots(self) -> Iterator[Slot]:
        for root_name, root in self.roots:
            if is_tensor(root):
                yield Slot(root_name, {root_name: root}, root_name)
                continue
            for prefix, module in getattr(root, "_orig_mod", root).named_modules(prefix=root_name):
                attributes = [key for key in vars(module) if key not in module_internals()]
                for table, keys in [
                    (module._parameters, list(module._parameters)),
                    (module._buffers, list(module._buffers)),
                    (vars(module), attributes),
                ]:
                    yield from (Slot(f"{prefix}.{key}", table, key) for key in keys)

    def modules(self) -> dict[str, Any]:
        """Those that can take a hook, by their names within the function's own module."""
        roots = [(name, root) for name, root in self.roots if not is_tensor(root)]
        named = (own for name, root in roots for own in root.named_modules(prefix=name))
        return {
            name.removeprefix("self."): module
            for name, module in named
            if name != "self" and not is_a(module, "torch.jit", "ScriptModule")
        }

    def tensors(self, is_parameter: bool) -> list[Slot]:
        found = {
            id(slot.get()): slot for slot in reversed(list(self.slots())) if is_tensor(slot.get())
        }
        wanted = (
            s for s in found.values() if is_a(s.get(), "torch.nn", "Parameter") == is_parameter
        )
        return list(wanted)[::-1]

    def coarsest_weight(self) -> str | None:
        elements = {element_of(slot.get()) for slot in self.parameters}
        return next((element for element in FRACTION_BITS if element in elements), None)

    def constants(self) -> list[tuple[float, int]]:
        """A lone number may be a random one."""
        found = filter(None, (constant_of(slot.get()) for slot in self.parameters))
        return sorted({own for own in found if own[1] > 1 or own[0] in (0, 1)})

    def holding(self, constants: list[tuple[float, int]]) -> list[tuple[Slot, tuple[float, int]]]:
        """Its tensors that are these constants: parameters, and else any."""
        wanted, found = {(value, count) for value, count in constants}, []
        for is_parameter in (True, False):
            of_slots = [
                (slot, constant_of(slot.get())) for slot in self.tensors(is_parameter) if wanted
            ]
            found += [(slot, own) for slot, own in of_slots if own and own in wanted]
            wanted -= {own for _, own in found}
        return found

    # The survey of the reference.

    def snapshot(self) -> dict[str, tuple[Slot, Saved]]:
        is_large = sum(slot.get().nbytes for slot in self.parameters) > MOST_COPIED_BYTES
        skipped = {id(slot.get()) for slot in self.parameters if is_large}
        return {s.name: (s, Saved.of(s.get())) for s in self.slots() if id(s.get()) not in skipped}

    def changed_since(self, snapshot: dict[str, tuple[Slot, Saved]]) -> list[Slot]:
        parameters = {slot.name for slot in self.parameters}
        return [
            slot
            for slot in self.slots()
            if (
                not snapshot[slot.name][1].is_still(slot.get())
                if slot.name in snapshot
                else slot.name not in parameters
            )
        ]

    def describe(self, state: list[Slot]) -> list[tuple[str, list[int]]]:
        """The name and the shape of each output."""
        tensors = [slot for slot in state if is_tensor(slot.get()) and slot.key != NO_OUTPUT]
        outputs = [(slot.name, list(slot.get().shape)) for slot in tensors]
        with_gradients = [slot for slot in self.parameters if slot.get().grad is not None]
        outputs += [(f"{slot.name}.grad", list(slot.get().shape)) for slot in with_gradients]
        return outputs

    # Each variant.

    def follow(self, reference: ReferenceFacts) -> None:
        """Finds what stands for the reference's state here."""
        self.put_back()
        slots = list(self.slots()) if reference["restored"] else []
        gradients = [
            (own[:-5], shape) for own, shape in reference["state"] if own.endswith(".grad")
        ]
        others = [(own, shape) for own, shape in reference["state"] if not own.endswith(".grad")]
        held = counterparts(others, slots, may_be_parameters=False)
        found = held | {
            f"{own}.grad": slot for own, slot in counterparts(gradients, self.parameters).items()
        }
        self.outputs = {name: found[name] for name, _ in reference["state"] if name in found}
        taken = {slot.name for slot in held.values()}
        state = [slot for slot in slots if slot.key in reference["restored"] or slot.name in taken]
        self.state = [(slot, Saved.of(slot.get())) for slot in state]

    def vary(self, constants: list[tuple[float, int]]) -> None:
        for slot, constant in self.holding(constants):
            self.changed.append((slot, Saved.of(slot.get())))
            move_off(slot.get(), constant)

    def state_shifters(self) -> dict[str, Callable[[int], None]]:
        """By the reference's names. Else each call would start from one state, and could remember
        what comes of that."""
        state = {name: slot.get() for name, slot in self.outputs.items() if name[-5:] != ".grad"}
        return {
            name: shifter(own)
            for name, own in state.items()
            if is_tensor(own) and element_of(own) in FRACTION_BITS
        }

    def nudge(self, how: Nudge) -> None:
        for index, slot in enumerate(self.parameters):
            if element_of(slot.get()) in FRACTION_BITS:
                self.changed.append((slot, Saved.of(slot.get())))
                generator = sys.modules["torch"].Generator().manual_seed((how["seed"] >> 1) ^ index)
                nudge(slot.get(), how, generator)

    def left_behind(self) -> dict[str, Any]:
        """Its state and its gradients as they are now, by the reference's names."""
        now = {n: s.get().grad if n.endswith(".grad") else s.get() for n, s in self.outputs.items()}
        return {name: value.to_dense() for name, value in now.items() if is_tensor(value)}

    def put_back(self) -> None:
        for slot, saved in [*reversed(self.changed), *self.state]:
            saved.restore(slot)
        self.changed = []


@functools.cache
def module_internals() -> set[str]:
    return {*vars(sys.modules["torch"].nn.Module()), "_flat_weights", "_flat_weight_refs"}
