"""A file of marked functions, or those that `compare` was given."""

import types
from collections.abc import Mapping
from typing import Any

from . import _axes, _errors, _seeds, _values
from ._arrays import kind_of
from ._decorators import MARKS, Mark, overwritten_by
from ._drawn import Drawn
from ._errors import Refusal
from ._held import Held
from ._subject import Call, CheckSetup, Program


class Marks:
    """The marks of one workload, checked."""

    def __init__(self, marks: list[Mark]) -> None:
        self.inputs = self.single(marks, "inputs") or self.refuse(
            "it has no `inputs`; mark the function that makes the arguments with @kernmark.inputs, "
            "and not under `if __name__`, which an import skips"
        )
        self.reference = self.single(marks, "reference")
        self.check = self.single(marks, "check")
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

    def argument_names(self) -> list[str]:
        first = self.reference or next(iter(self.variants.values()))
        return _axes.positional(first.function)

    def overwritten(self, mark: Mark) -> list[str]:
        """The arguments that a variant may destroy, by the reference's names for them."""
        names = dict(zip(_axes.positional(mark.function), self.argument_names(), strict=False))
        return [names.get(name, name) for name in overwritten_by(mark.function)]

    def outline(self) -> dict[str, Any]:
        def axes(mark: Mark) -> list[tuple[str, list[_axes.Label]]]:
            return [(name, _axes.labels(name, values)) for name, values in mark.axes.items()]

        return {
            "axes": axes(self.inputs),
            "variants": [(name, axes(mark)) for name, mark in self.variants.items()],
            "overwrites": [self.overwritten(mark) for mark in self.variants.values()],
            "reference": self.reference and self.reference.name,
        }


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

        super().__init__(make, marks.argument_names(), program)
        for name in marks.overwritten(self.mark):
            if not any(_values.is_within(leaf.name, name) for leaf in self.held):
                known = ", ".join(f"`{own}`" for own in self.names)
                why = f"@kernmark.overwrites names `{name}`, which is no input; there are {known}"
                raise Refusal(why, "compile")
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
            self.take(_values.cloned(self.arguments))
        self.weights = Held(self.mark.function)
        self.first_state = None if program["buffers"] else self.weights.snapshot()
        # The arguments as they were before a call that the user's check is to judge, and its result.
        self.to_judge: tuple[Any, ...] | None = None
        self.result: Any = None

    def call(self) -> Call:
        return self.call_of(self.mark.function, self.own)

    def before_calls(self, setup: CheckSetup | None) -> None:
        super().before_calls(setup)
        is_judged = setup is not None and setup["runs_own_check"]
        self.to_judge = _values.cloned(self.current_arguments()) if is_judged else None

    def outputs(self, result: Any) -> dict[str, Any]:
        self.result = result if self.marks.check else None
        outputs = super().outputs(result)
        # The state is put back at once, since other functions in this process may share it.
        return outputs | {name: own.clone() for name, own in self.weights.left_behind().items()}

    def after_calls(self) -> None:
        self.weights.put_back()

    def fault(self) -> str | None:
        inputs, self.to_judge = self.to_judge, None
        if inputs is None or self.marks.check is None:
            return super().fault()
        reference = self.marks.reference
        if reference is self.mark:
            why = self.objection(inputs, self.result, self.result)
            return why and f"the check refuses the reference's own answer: {why}"
        expected = None
        if reference:
            _seeds.seed_all(_seeds.CALL_SEED)
            later = {own.name for own in _axes.parameters(reference.function)[len(inputs) :]}
            axes = {name: value for name, value in self.case.items() if name in later}
            expected = reference.function(*_values.cloned(inputs), **axes)
        why = self.objection(inputs, self.result, expected)
        return super().fault() or why and f"the check refuses its answer: {why}"

    def objection(self, inputs: tuple[Any, ...], got: Any, expected: Any) -> str | None:
        assert self.marks.check is not None
        try:
            verdict = self.marks.check.function(inputs, got, expected)
            return (
                None if verdict is None or verdict else f"`{self.marks.check.name}` returns False"
            )
        except Exception as error:
            return _errors.describe(error)

    def own_check(self) -> dict[str, bool] | None:
        if self.marks.check is None:
            return None
        (zeros,) = _values.cloned((self.result,))

        def zeroed(_: str, value: Any) -> Any:
            kind = kind_of(value)
            byte_count = kind.layout(value).byte_count() if kind else 0
            return (
                kind.write(value, memoryview(bytearray(byte_count)))
                if kind and byte_count
                else value
            )

        zeros = _values.replaced("", zeros, zeroed)
        inputs = _values.cloned(self.current_arguments())
        return {"accepts_zeros": self.objection(inputs, zeros, self.result) is None}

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
