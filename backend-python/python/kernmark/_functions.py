"""A file of marked functions, or those that `compare` was given."""

import types
from collections.abc import Callable, Mapping
from typing import Any

from . import _axes, _errors, _seeds, _values
from ._decorators import MARKS, Mark
from ._errors import Refusal
from ._subject import Call, Program, Subject
from ._values import Leaf


class Marks:
    """The marks of one workload, checked."""

    def __init__(self, marks: list[Mark]) -> None:
        self.inputs = self.single(marks, "inputs") or self.refuse(
            "it has no `inputs`; mark the function that makes the arguments with @kernmark.inputs, "
            "and not under `if __name__`, which an import skips"
        )
        self.reference = self.single(marks, "reference")
        self.work = self.single(marks, "work")
        self.variants: dict[str, Mark] = {}
        for mark in marks:
            if mark.role not in ("reference", "variant"):
                continue
            if mark.name in self.variants:
                self.refuse(f"two variants are called `{mark.name}`; rename one")
            if shared := mark.axes.keys() & self.inputs.axes.keys():
                self.refuse(f"`{shared.pop()}` is an axis of both `inputs` and `{mark.name}`")
            self.variants[mark.name] = mark
        if not self.variants:
            self.refuse("it has no function with @kernmark.reference or @kernmark.variant")

    @classmethod
    def of(cls, module: types.ModuleType) -> "Marks":
        """A variant that is made by a call, such as `torch.compile(f)`, goes by its own variable."""
        marks: list[Mark] = vars(module).get(MARKS, [])
        variables = {id(value): name for name, value in reversed(vars(module).items())}

        def named(mark: Mark) -> Mark:
            if vars(module).get(mark.name) is mark.function:
                return mark
            return mark._replace(name=variables.get(id(mark.function), mark.name))

        return cls([named(mark) for mark in marks])

    def single(self, marks: list[Mark], role: str) -> Mark | None:
        found = [mark for mark in marks if mark.role == role]
        if len(found) > 1:
            names = " and ".join(f"`{mark.name}`" for mark in found)
            self.refuse(f"{names} are each marked @kernmark.{role}; keep one {role}")
        return found[0] if found else None

    def refuse(self, why: str) -> Mark:
        raise Refusal(f"{why} (read with {_errors.interpreter()})")

    def outline(self) -> dict[str, Any]:
        def axes(mark: Mark) -> list[tuple[str, list[_axes.Label]]]:
            return [(name, _axes.labels(name, values)) for name, values in mark.axes.items()]

        return {
            "axes": axes(self.inputs),
            "variants": [(name, axes(mark)) for name, mark in self.variants.items()],
            "reference": self.reference and self.reference.name,
        }


class Drawn(Subject):
    """A function whose arguments another makes. They are made once, and then written in place."""

    def __init__(
        self, make: Callable[[], tuple[Any, ...]], names: list[str], program: Program
    ) -> None:
        self.make = make
        self.arguments = self.made(program["seed"])
        self.names = [
            names[index] if index < len(names) else f"argument {index + 1}"
            for index in range(len(self.arguments))
        ]
        self.held = _values.leaves(self.names, self.arguments)
        self.layouts = [leaf.layout() for leaf in self.held]
        self.drawn: tuple[int, list[Leaf]] | None = None
        # A broadcast view takes no memory until it is read for a check.
        needed, free = sum(own.byte_count() for own in self.layouts), program["memory_bytes"]
        if needed > free:
            raise Refusal(
                f"its inputs take {needed / 1e9:,.1f} GB when they are checked, and this machine "
                f"has {free / 1e9:,.1f} GB free; make them smaller"
            )

    def made(self, seed: int) -> tuple[Any, ...]:
        _seeds.seed_all(seed)
        try:
            return self.make()
        except Refusal:
            raise
        except Exception as error:
            why = _errors.describe(error, self.is_judged)
            raise Refusal(f"its inputs could not be made: {why}") from None

    def current_arguments(self) -> tuple[Any, ...]:
        values = (leaf.value for leaf in self.held)
        self.arguments = tuple(_values.with_leaves(self.arguments, values))
        return self.arguments

    def draw(self, index: int, seed: int) -> None:
        if self.drawn is None or self.drawn[0] != seed:
            made = self.made(seed)
            new = _values.leaves(self.names, made) if len(made) == len(self.names) else []
            if [leaf.layout() for leaf in new] != self.layouts:
                why = "its inputs have other shapes or types each time; vary those by an axis"
                raise Refusal(why, "unsupported")
            self.drawn = seed, new
        _, value, kind = self.held[index]
        if self.layouts[index].byte_count():
            self.hold(index, kind.assign(value, self.drawn[1][index].value))
        if index == len(self.layouts) - 1:
            self.drawn = None

    def outputs(self, result: Any) -> dict[str, Any]:
        found = _values.parts("returned", result)
        return {name: value for name, value, _ in found if value is not None}


class Function(Drawn):
    def __init__(self, marks: Marks, program: Program, device: str) -> None:
        self.marks = marks
        self.name = program["variant"]
        self.mark = marks.variants[self.name]
        self.case = _axes.resolve(program["case_axes"], marks.inputs.axes)
        self.own = _axes.resolve(program["own_axes"], self.mark.axes)
        given = _axes.taken_by(marks.inputs.function, self.case)
        if any(own.name == "device" for own in _axes.parameters(marks.inputs.function)):
            given = {"device": device, **given}

        def make() -> tuple[Any, ...]:
            made = marks.inputs.function(**given)
            return made if isinstance(made, tuple) else () if made is None else (made,)

        first = marks.reference or next(iter(marks.variants.values()))
        super().__init__(make, _axes.positional(first.function), program)
        # A function may ask for the case's axes too, after its arguments.
        later = {own.name for own in _axes.parameters(self.mark.function)[len(self.arguments) :]}
        self.own |= {name: value for name, value in self.case.items() if name in later}
        self.reuses_inputs = program["reference"]["reuses_inputs"]
        if not program["buffers"]:
            made = self.made(program["seed"])
            again = _values.leaves(self.names, made) if len(made) == len(self.names) else []
            pairs = zip(self.held, again, strict=False)
            self.reuses_inputs = any(a.kind.is_shared(a.value, b.value) for a, b in pairs)
        if self.reuses_inputs:
            clones = {id(value): kind.clone(value) for _, value, kind in self.held}
            for index, leaf in enumerate(self.held):
                self.hold(index, clones[id(leaf.value)])

    def call(self) -> Call:
        return Call(self.mark.function, self.current_arguments(), self.own)

    def work(self) -> dict[str, float]:
        if self.marks.work is None:
            return {}
        function = self.marks.work.function
        amounts = function(**_axes.taken_by(function, self.case))
        if not isinstance(amounts, Mapping) or not amounts.keys() <= {"bytes", "flops"}:
            raise Refusal('@kernmark.work must return {"bytes": ..., "flops": ...}, or one of them')
        if not all(0 < float(amount) < float("inf") for amount in amounts.values()):
            raise Refusal(f"@kernmark.work must give amounts above zero, not {dict(amounts)}")
        return {name: float(amount) for name, amount in amounts.items()}
