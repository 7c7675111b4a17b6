"""A function whose arguments another makes. They are made once, and then written in place."""

from collections.abc import Callable
from typing import Any

from . import _errors, _seeds, _values
from ._arrays import Torch
from ._errors import Refusal
from ._held import Held, Saved, Slot
from ._subject import Call, CheckSetup, Program, ReferenceFacts, Subject
from ._values import Leaf


class Drawn(Subject):
    weights: Held
    # In a survey, all that the function held before its first call.
    first_state: dict[str, tuple[Slot, Saved]] | None = None

    def __init__(
        self, make: Callable[[], tuple[Any, ...]], names: list[str], program: Program
    ) -> None:
        self.make = make
        self.reference = program["reference"]
        arguments = self.made(program["seed"])
        self.names = [
            names[index] if index < len(names) else f"argument {index + 1}"
            for index in range(len(arguments))
        ]
        self.take(arguments)
        self.drawn: tuple[int, list[Leaf]] | None = None
        # A broadcast view takes no memory until it is read for a check.
        needed, free = sum(own.byte_count() for own in self.layouts), program["memory_bytes"]
        if needed > free:
            raise Refusal(
                f"its inputs take {needed / 1e9:,.1f} GB when they are checked, and this machine "
                f"has {free / 1e9:,.1f} GB free; make them smaller"
            )

    def take(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments
        self.held = _values.leaves(self.names, arguments)
        self.layouts = [leaf.layout() for leaf in self.held]
        # What the arguments hold since the last call, by name, if there has been one since a write.
        self.left: dict[str, Leaf] | None = None

    def made(self, seed: int) -> tuple[Any, ...]:
        _seeds.seed_all(seed)
        try:
            return self.make()
        except Refusal:
            raise
        except Exception as error:
            why = _errors.describe(error, self.is_judged)
            raise Refusal(f"its inputs could not be made: {why}") from None

    def draw(self, index: int, seed: int) -> None:
        if self.drawn is None or self.drawn[0] != seed:
            made = self.made(seed)
            new = _values.leaves(self.names, made) if len(made) == len(self.names) else []
            by_name = {leaf.name: leaf for leaf in new}
            new = [by_name[leaf.name] for leaf in self.held if leaf.name in by_name]
            if [leaf.layout() for leaf in new] != self.layouts:
                why = "its inputs have other shapes or types each time; vary those by an axis"
                raise Refusal(why, "unsupported")
            self.drawn = seed, new
        _, value, kind = self.held[index]
        if self.layouts[index].byte_count():
            self.hold(index, kind.assign(value, self.drawn[1][index].value))
        if index == len(self.layouts) - 1:
            self.drawn = None

    def hold(self, index: int, value: Any) -> None:
        super().hold(index, value)
        if self.left is not None:
            self.left[self.held[index].name] = self.held[index]

    def current(self, index: int) -> Any:
        leaf = self.held[index]
        return (self.left or {}).get(leaf.name, leaf).value

    def current_arguments(self) -> tuple[Any, ...]:
        """With each buffer back in its place, where a call has put another there."""
        held = {leaf.name: leaf.value for leaf in self.held}

        def own(name: str, value: Any) -> Any:
            if f"{name}.grad" in held:
                held[name].grad = held[f"{name}.grad"]
            return held.get(name, value)

        named = zip(self.names, self.arguments, strict=True)
        self.arguments = tuple(_values.replaced(name, value, own) for name, value in named)
        return self.arguments

    # Calls.

    def differentiable(self) -> list[Any]:
        """The tensors that a backward pass would leave a gradient in, which start with none."""
        names = {leaf.name for leaf in self.held}
        tensors = [leaf for leaf in self.held if isinstance(leaf.kind, Torch)]
        found = [leaf.value for leaf in tensors if f"{leaf.name}.grad" not in names]
        if self.reference["leaves_gradients"]:
            found += [slot.get() for slot in self.weights.parameters]
        return [own for own in found if own.requires_grad and own.is_leaf]

    def call_of(self, function: Callable[..., Any], keywords: dict[str, Any]) -> Call:
        tensors = self.differentiable()

        def with_no_gradients(*arguments: Any, **named: Any) -> Any:
            for tensor in tensors:
                tensor.grad = None
            return function(*arguments, **named)

        clears = self.reference["leaves_gradients"]
        return Call(with_no_gradients if clears else function, self.current_arguments(), keywords)

    def follow(self, reference: ReferenceFacts) -> None:
        self.reference = reference
        self.weights.follow(reference)

    def before_calls(self, setup: CheckSetup | None) -> None:
        self.weights.put_back()
        for tensor in self.differentiable():
            tensor.grad = None
        if setup and setup["varies_weights"]:
            self.weights.vary(self.reference["constants"])
        if setup and setup["nudge"]:
            self.weights.nudge(setup["nudge"])

    def outputs(self, result: Any) -> dict[str, Any]:
        """What was returned, and the gradients that were left in the inputs."""
        self.left = {leaf.name: leaf for leaf in _values.leaves(self.names, self.arguments)}
        names = {leaf.name for leaf in self.held}
        new = (leaf for leaf in self.left.values() if leaf.name not in names)
        gradients = {leaf.name: leaf.value for leaf in new if leaf.name.endswith(".grad")}
        return returned(result) | gradients

    def fault(self) -> str | None:
        """Where a call changes its containers, the next is not like it."""
        for leaf, layout in zip(self.held, self.layouts, strict=True):
            now = leaf if self.left is None else self.left.get(leaf.name)
            if now is None:
                return f"it takes `{leaf.name}` out of its inputs, so a second call is not like the first; work on a copy"
            if now.layout() != layout:
                return f"it makes the input `{leaf.name}` {now.layout()}, which was {layout}, so a second call is not like the first; work on a copy"
        return None

    # The survey.

    def survey(self, call_again: Callable[[], object]) -> dict[str, Any]:
        """Finds what the function holds and changes. It has been called once."""
        first, self.first_state = self.first_state or {}, None
        state = []
        if self.weights.changed_since(first):
            # What only the first call changes is a cache, and stays.
            second = self.weights.snapshot()
            call_again()
            state = self.weights.changed_since(second)
        restored, outputs = self.weights.describe(state)
        for slot in state:
            first.get(slot.name, (slot, Saved.of(None)))[1].restore(slot)
        left = (self.left or {}).keys() - {leaf.name for leaf in self.held}
        names = [*left, *(name for name, _ in outputs)]
        facts: ReferenceFacts = {
            **self.reference,
            "reuses_inputs": self.reuses_inputs,
            "leaves_gradients": any(name.endswith(".grad") for name in names),
            "restored": restored,
            "state": outputs,
            "constants": self.weights.constants(),
        }
        self.follow(facts)
        call_again()
        return {
            "reference": facts,
            "weights": self.weights.coarsest_weight(),
            "has_other_weights": bool(
                self.weights.parameters if self.is_judged else facts["constants"]
            ),
            "opaque": _values.opaque(self.names, self.arguments),
            "own_check": self.own_check(),
        }

    def own_check(self) -> dict[str, bool] | None:
        """What is known of the user's own check, if there is one."""
        return None


def returned(result: Any) -> dict[str, Any]:
    """The arrays and numbers of a result. Anything else is kept where it is all of it, to be refused."""

    found = list(_values.parts("returned", result))
    outputs = {
        name: value
        for name, value, kind in found
        if kind or value is not None and (len(found) == 1 or not _values.is_plain(value))
    }
    # What lies under a mask is no part of the answer.
    for name, data in outputs.items():
        mask = outputs.get(name.removesuffix(".data") + ".mask") if name.endswith(".data") else None
        if _values.is_a(mask, "numpy", "ndarray") and _values.is_a(data, "numpy", "ndarray"):
            outputs[name] = data.copy()
            outputs[name][mask] = 0
    return outputs
