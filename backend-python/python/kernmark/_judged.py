"""A session of a problem or a candidate. Nothing that it says once it is loaded is believed.

The command writes its inputs and takes its outputs while it is frozen, and reads the clock itself.
"""

import os
import socket
import sys
import zlib
from collections.abc import Callable
from typing import Any

from . import _errors, _guards, _heap, _own_kernels, _places, _processes, _seeds, _values
from ._arrays import ELEMENTS, Kind, Torch, kind_of
from ._errors import Refusal
from ._problems import OfASuite, Problem
from ._session import Session, in_turn
from ._subject import CheckSetup

# The calls of a trial that lets a model's state build up.
CALLS_IN_A_ROW = 3

# The share of an output that makes it steady. Two answers of a ReLU have a quarter in common.
STEADY = 1 / 3


def is_expanded(value: Any) -> bool:
    """Whether some of its elements are one in memory, as `repeats_elements` in `returned.rs` has it."""
    if not is_strided(value):
        return False
    reach = 0
    for stride, extent in sorted(zip(value.stride(), value.shape, strict=True)):
        if extent > 1 and stride <= reach:
            return True
        reach += stride * (extent - 1)
    return False


def is_strided(value: Any) -> bool:
    return _places.is_plain_tensor(value) and not value.is_contiguous()


def is_much_like(value: Any, other: Any) -> bool:
    are_tensors = _places.is_plain_tensor(value) and _places.is_plain_tensor(other)
    if not are_tensors or value.shape != other.shape or value.dtype != other.dtype:
        return False
    return bool((value == other).count_nonzero() > STEADY * value.numel())


def shares_memory(value: Any, others: list[Any]) -> bool:
    kind = kind_of(value)
    return any(
        kind and type(kind_of(own)) is type(kind) and kind.is_shared(value, own) for own in others
    )


class Judged(Session):
    subject: Problem

    def __init__(self, channel: socket.socket, files: list[int]) -> None:
        super().__init__(channel, files, None)
        self.ruleset = files[4] if len(files) > 4 else -1
        # The copies of outputs that the command may yet read.
        self.copies: list[Any] = []
        # By the id of the input that each will take the place of.
        self.spares: dict[int, Any] = {}
        # The memory of an earlier call's outputs, which must stay as it is.
        self.kept: list[Any] = []
        self.shifters: dict[str, Callable[[int], None]] = {}
        self.is_a_row = False
        self.room = _heap.Room()

    def confine(self, filters: list[list[int]]) -> None:
        try:
            _processes.confine(self.ruleset, filters)
        except OSError as error:
            why = f"it cannot be confined: {error}; --no-confine runs it with all your rights"
            raise Refusal(why, "unavailable") from None

    def libraries(self) -> list[str]:
        """The folders that imports read from."""
        finders = [own for name, own in sys.modules.items() if name.startswith("__editable__")]
        editable = [path for own in finders for path in vars(own).get("MAPPING", {}).values()]
        package = os.path.dirname(_errors.PACKAGE)
        return [sys.prefix, sys.base_prefix, package, *sys.path, *editable]

    def places(self, tracer: int) -> object:
        _processes.let_trace(tracer)
        return _places.of_inputs([leaf.value for leaf in self.subject.held])

    def spare_inputs(self) -> object:
        held = self.subject.held
        tensors = (leaf for leaf in held if isinstance(leaf.kind, Torch))
        self.spares = {id(leaf.value): leaf.kind.clone(leaf.value) for leaf in tensors}
        return _places.of_inputs([self.spares.get(id(leaf.value), leaf.value) for leaf in held])

    def move_inputs(self) -> None:
        def moved(value: Any, _: Kind) -> Any:
            spare = self.spares.pop(id(value), value)
            if spare is not value:
                spare.untyped_storage().copy_(value.untyped_storage())
                self.spares[id(spare)] = value
            return spare

        # This clears their gradients.
        self.subject.before_calls(None)
        self.subject.take(_values.copied(self.subject.current_arguments(), moved))

    def load(self) -> str | None:
        """Returns what may explain a wrong answer."""
        self.subject.load()
        return self.subject.advice

    def survey(self) -> dict[str, Any]:
        found = super().survey()
        earlier = list(self.outputs.values())
        inputs = [leaf.value for leaf in self.subject.held]
        found["reference"]["guards"] = _guards.found_in(lambda: self.run(1), inputs)
        others = earlier + inputs
        for name, value in self.outputs.items():
            beside = [own for other, own in self.outputs.items() if other != name]
            if is_expanded(value) or shares_memory(value, others + beside):
                found["reference"]["views"].append(name)
            if is_strided(value):
                found["reference"]["strided"].append(name)
        found["reference"]["steady"] = self.steady_outputs()
        return found

    def steady_outputs(self) -> list[str]:
        """Those of which much is the same on other inputs."""
        usual = dict(self.outputs)
        self.subject.draw_all(self.subject.seed + 1)
        self.run(1)
        return [name for name, own in self.outputs.items() if is_much_like(own, usual.get(name))]

    def objection(self, outputs: list[tuple[str, str, list[int], int]]) -> str | None:
        assert isinstance(self.subject, OfASuite)
        torch, tensors = self.subject.torch, {}
        for name, element, shape, offset in outputs:
            tensor = torch.empty(
                shape, dtype=getattr(torch, ELEMENTS[element][0]), device=self.subject.device
            )
            if tensor.numel():
                Torch().write(tensor, self.mapped(offset, tensor.nbytes))
            tensors[name] = tensor
        why = self.subject.format.objection(self.subject.current_arguments(), tensors)
        return why and f"by its suite's rule, {why[: _errors.MOST_CHARACTERS]}"

    def keep_outputs(self) -> None:
        tensors = filter(_places.is_plain_tensor, self.outputs.values())
        self.kept = [*(own.untyped_storage() for own in tensors), *self.copies]

    def prepare(self, setup: CheckSetup) -> None:
        """All that needs none of the next call's secrets."""
        self.setup = setup
        self.before_calls(1)
        self.room.before_a_call()
        self.shifters = self.subject.weights.state_shifters()
        self.is_a_row = setup["carries_state"] and not self.subject.pass_name

    def arm(self, iterations: int, seed: int | None) -> None:
        self.copies = []
        if seed is not None:
            _seeds.seed_for_a_call(self.seeded, seed)
            for name, shift in self.shifters.items():
                shift(zlib.crc32(name.encode(), seed))
        calls = self.calls(CALLS_IN_A_ROW if self.is_a_row and iterations else iterations)
        self.armed = iterations, calls, in_turn([*self.subject.waits(), self.stamp])
        if self.subject.pass_name != "backward":
            self.lead_up(iterations)

    def lead_up(self, count: int = 1) -> None:
        super().lead_up(count)
        for wait in self.waits():
            wait()

    def go(self) -> object:
        """Makes the calls, and tells where their outputs lie."""
        iterations, calls, end = self.armed
        self.stamp()
        result = calls(self.stamp, end)
        if iterations == 0:
            # This is what a hand-over is measured on, so it has something to tell too.
            return _places.of_outputs(
                {leaf.name: leaf.value for leaf in self.subject.held[:1]}, self.copies, []
            )
        self.outputs = self.subject.outputs(result)
        reordered = self.put_in_order()
        return _places.of_outputs(self.outputs, self.copies, reordered)

    def put_in_order(self) -> list[str]:
        """Copies each output that is strided where the reference's is not, while the clock runs."""
        names = [
            name
            for name, value in self.outputs.items()
            if is_strided(value) and (name.startswith("returned") or name.endswith(".grad"))
            if name not in self.subject.reference["strided"] and not is_expanded(value)
            if not shares_memory(value, [leaf.value for leaf in self.subject.held])
        ]
        for name in names:
            self.outputs[name] = self.outputs[name].contiguous()
            in_turn(self.waits())()
        return names

    def examine(self) -> dict[str, Any]:
        found = super().examine()
        if self.subject.program["candidate"]:
            found |= _own_kernels.profiled(self.ready(), self.card_index is not None)
        return found

    def waits(self) -> list[Any]:
        return self.subject.waits()
