"""A file of marked functions, or those that `compare` was given."""

import sys
import types
from collections.abc import Mapping
from typing import Any

from . import _axes, _errors, _passes, _seeds, _values, _weights
from ._arrays import kind_of
from ._decorators import MARKS, Mark, overwritten_by
from ._drawn import Drawn
from ._errors import Refusal
from ._held import Held
from ._subject import CheckSetup, Program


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
        return _axes.positional(unbuilt(self.first().function))[
            isinstance(self.first().function, type) :
        ]

    def first(self) -> Mark:
        return self.reference or next(iter(self.variants.values()))

    def overwritten(self, mark: Mark) -> list[str]:
        """The arguments that a variant may destroy, by the reference's names for them."""
        names = dict(zip(_axes.positional(mark.function), self.argument_names(), strict=False))
        return [names.get(name, name) for name in overwritten_by(mark.function)]

    def outline(self) -> dict[str, Any]:
        def axes(mark: Mark) -> list[tuple[str, list[_axes.Label]]]:
            return [(name, _axes.labels(name, values)) for name, values in mark.axes.items()]

        return {
            "name": None,
            "is_a_report": False,
            "axes": axes(self.inputs),
            "variants": [(name, axes(mark)) for name, mark in self.variants.items()],
            "overwrites": [self.overwritten(mark) for mark in self.variants.values()],
            "reference": self.reference and self.reference.name,
        }


def is_a_module(value: object) -> bool:
    return _values.is_a(value, "torch.nn", "Module")


def is_a_module_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(
        value, getattr(sys.modules.get("torch.nn"), "Module", ())
    )


def unbuilt(function: Any) -> Any:
    return function.forward if is_a_module_class(function) else function


class Function(Drawn):
    # Whether `inputs` gives the reference's arguments by their names.
    is_named = False

    def __init__(self, marks: Marks, program: Program, device: str) -> None:
        self.marks, self.device, self.seed = marks, device, program["seed"]
        self.name = program["variant"]
        self.mark = marks.first() if program["is_compiled"] else marks.variants[self.name]
        self.case = _axes.resolve(_passes.case_axes(program), marks.inputs.axes)
        self.keywords = _axes.resolve(program["own_axes"], self.mark.axes)
        self.function = self.built(self.mark, self.keywords)
        if self.function is not self.mark.function:
            self.keywords = _axes.taken_by(self.function, self.keywords, by_name=True)
        # The reference, where that has had to be built.
        self.original = self.function if self.mark is marks.first() else None
        self.weights = Held(self.function)
        if is_a_module(self.function) and marks.reference and self.original is None:
            self.original = self.built(marks.reference, {})
            if is_a_module(self.original):
                needs_each = _passes.pass_of(program) in ("backward", "both")
                _weights.copy_matched(self.original, self.function, self.weights, needs_each)
        uncompiled = self.function
        if program["is_compiled"]:
            if "torch" not in sys.modules:
                raise Refusal("--compiled is for functions of torch's tensors")
            self.function = sys.modules["torch"].compile(self.function)

        names = marks.argument_names()
        super().__init__(
            lambda: self.arguments_of(self.inputs(), names, uncompiled), names, program, device
        )
        for name in marks.overwritten(self.mark):
            if not any(_values.is_within(leaf.name, name) for leaf in self.held):
                known = ", ".join(f"`{own}`" for own in self.names)
                why = f"@kernmark.overwrites names `{name}`, which is no input; there are {known}"
                raise Refusal(why, "compile")
        self.reuses_inputs = program["reference"]["reuses_inputs"]
        if not program["buffers"]:
            made = self.made(program["seed"])
            again = _values.leaves(self.names, made) if len(made) == len(self.names) else []
            pairs = zip(self.held, again, strict=False)
            self.reuses_inputs = any(a.kind.is_shared(a.value, b.value) for a, b in pairs)
        if self.reuses_inputs and not self.has_graph:
            self.take(_values.cloned(self.arguments))
        self.first_state = None if program["buffers"] else self.weights.snapshot()
        # The arguments as they were before a call that the user's check is to judge, and its result.
        self.to_judge: tuple[Any, ...] | None = None
        self.result: Any = None

    def built(self, mark: Mark, own_axes: dict[str, Any]) -> Any:
        """A class of modules is made anew for each case, from the axes that it asks for."""
        if not is_a_module_class(mark.function):
            return mark.function
        _seeds.seed_all(self.seed)
        module = mark.function(**_axes.taken_by(mark.function, self.case | own_axes, by_name=True))
        dtype = self.case.get("dtype")
        _weights.place(
            module, self.device, dtype if _values.is_a(dtype, "torch", "dtype") else None
        )
        return module

    def inputs(self) -> Any:
        make = self.marks.inputs.function
        given = _axes.taken_by(make, self.case)
        return make(**_axes.taken_by(make, {"device": self.device}, by_name=True) | given)

    def arguments_of(self, made: Any, names: list[str], function: Any) -> tuple[Any, ...]:
        """Notes how they are passed. A dict of the reference's parameters puts its keys into `names`."""
        first = self.original or self.marks.first().function
        if isinstance(made, Mapping) and _axes.takes_as_keywords(first, list(made)):
            order = {own.name: index for index, own in enumerate(_axes.parameters(first))}
            names[:] = sorted(made, key=lambda name: order.get(name, len(order)))
            self.is_named = True
            self.takes_names = _axes.takes_as_keywords(function, names)
            made = tuple(made[name] for name in names)
        arguments = made if isinstance(made, tuple) else () if made is None else (made,)
        self.keywords |= self.later_axes(function, names[: len(arguments)], len(arguments))
        return arguments

    def later_axes(self, function: Any, names: list[str], count: int) -> dict[str, Any]:
        """A function may ask for the case's axes too, after its arguments."""
        later = {own.name for own in _axes.parameters(function)[count:]} - set(names)
        return {name: value for name, value in self.case.items() if name in later}

    def before_calls(self, setup: CheckSetup | None) -> None:
        super().before_calls(setup)
        is_judged = setup is not None and setup["runs_own_check"]
        self.to_judge = self.copy_of_inputs() if is_judged else None

    def copy_of_inputs(self) -> tuple[Any, ...]:
        arguments = self.current_arguments()
        return _values.cloned(arguments[:-1] if self.incoming else arguments)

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
        if reference and reference.name == self.name:
            why = self.objection(inputs, self.result, self.result)
            return why and f"the check refuses the reference's own answer: {why}"
        expected = None
        if reference:
            _seeds.seed_all(_seeds.CALL_SEED)
            function, copies = self.original or self.built(reference, {}), _values.cloned(inputs)
            named = dict(zip(self.names, copies, strict=False)) if self.is_named else {}
            axes = self.later_axes(function, list(named), len(copies))
            expected = function(*() if named else copies, **named, **axes)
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
        return {"accepts_zeros": self.objection(self.copy_of_inputs(), zeros, self.result) is None}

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
