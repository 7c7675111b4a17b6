"""A function whose arguments another makes. They are made once, and then written in place."""

from collections.abc import Callable
from typing import Any

from . import _errors, _passes, _seeds, _values, _widened
from ._arrays import Layout, Torch
from ._errors import Refusal
from ._held import Held, Saved, Slot, is_tensor
from ._subject import Call, CheckSetup, Program, ReferenceFacts, Subject
from ._values import Leaf


class Drawn(Subject):
    function: Callable[..., Any]
    # Its own axes.
    keywords: dict[str, Any]
    weights: Held
    # Whether its arguments are passed by their names.
    takes_names = False
    may_return_nothing = False
    # In a survey, all that the function held before its first call.
    first_state: dict[str, tuple[Slot, Saved]] | None = None

    def __init__(
        self,
        make: Callable[[], tuple[Any, ...]],
        names: list[str],
        program: Program,
        device: str = "cpu",
    ) -> None:
        self.make, self.seed, self.device = make, program["seed"], device
        self.reference = program["reference"]
        self.pass_name = _passes.pass_of(program)
        # Of the incoming gradients, which are one more argument.
        self.incoming: list[Layout] = []
        arguments = self.made(self.seed)
        # A dict that `make` gives names them.
        self.names = [
            names[index] if index < len(names) else f"argument {index + 1}"
            for index in range(len(arguments))
        ]
        if self.pass_name in ("backward", "both"):
            self.incoming = _passes.known_layouts(program) or self.find_incoming(arguments)
            self.names.append(_passes.GRADIENT)
            arguments = self.made(self.seed)
        self.take(arguments)
        self.has_graph = any(is_tensor(own.value) and own.value.grad_fn for own in self.held)
        self.drawn: tuple[int, list[Leaf]] | None = None
        self.backward: _passes.Backward | None = None
        # A broadcast view takes no memory until it is read for a check.
        needed, free = sum(own.byte_count() for own in self.layouts), program["memory_bytes"]
        if needed > free:
            raise Refusal(
                f"its inputs take {needed / 1e9:,.1f} GB when they are checked, and this machine "
                f"has {free / 1e9:,.1f} GB free; make them smaller"
            )

    def find_incoming(self, arguments: tuple[Any, ...]) -> list[Layout]:
        """Runs the forward pass once, and leaves all as it was."""
        before = Held(self.function).snapshot()
        function, positional, keywords = self.call_with(_values.cloned(arguments))
        try:
            return _passes.layouts_for(self.name, function(*positional, **keywords))
        finally:
            for slot, saved in before.values():
                if not saved.is_still(slot.get()):
                    saved.restore(slot)

    def take(self, arguments: tuple[Any, ...]) -> None:
        # `given` are those of the last call, which may have had containers of its own.
        self.arguments = self.given = arguments
        self.held = _values.leaves(self.names, arguments)
        self.layouts = [leaf.layout() for leaf in self.held]
        # What the arguments hold since the last call, by name, if there has been one since a write.
        self.left: dict[str, Leaf] | None = None

    def made(self, seed: int) -> tuple[Any, ...]:
        _seeds.seed_all(seed)
        try:
            made = _passes.as_leaves(self.make()) if self.pass_name else self.make()
            return (
                (*made, _passes.drawn(self.incoming, made, self.device)) if self.incoming else made
            )
        except Refusal:
            raise
        except Exception as error:
            why = _errors.describe(error, self.is_judged)
            raise Refusal(f"its inputs could not be made: {why}") from None

    def write(self, index: int, source: memoryview) -> None:
        _, value, kind = self.held[index]
        if self.has_graph and is_tensor(value):
            # A graph refuses to run once it has seen that one of its tensors was written.
            kind.write(value.data, source)
        else:
            super().write(index, source)

    def draw(self, index: int, seed: int) -> None:
        if self.has_graph:
            return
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

    def draw_all(self, seed: int) -> None:
        for index in range(len(self.held)):
            self.draw(index, seed)

    def hold(self, index: int, value: Any) -> None:
        super().hold(index, value)
        if self.left is not None:
            self.left[self.held[index].name] = self.held[index]

    def current(self, index: int) -> Any:
        leaf = self.held[index]
        now = (self.left or {}).get(leaf.name, leaf)
        return now.value if now.layout() == self.layouts[index] else leaf.value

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

    def clears_gradients(self) -> bool:
        """Whether each call of a batch must. A pass has only one call in a batch."""
        return self.reference["leaves_gradients"] and not self.incoming

    def call_with(self, arguments: tuple[Any, ...]) -> Call:
        if self.takes_names:
            return Call(
                self.function, (), dict(zip(self.names, arguments, strict=False)) | self.keywords
            )
        return Call(self.function, arguments, self.keywords)

    def call(self) -> Call:
        call = self.plain_call()
        if not self.is_widened:
            return call
        weights = (slot.get() for slot in self.weights.slots())
        return _widened.in_f32(call, [*(leaf.value for leaf in self.held), *weights])

    def plain_call(self) -> Call:
        self.given = self.current_arguments()
        if self.reference["changes_containers"]:
            self.given = _values.in_new_containers(self.given)
        if self.incoming:
            forward, incoming = self.call_with(self.given[:-1]), self.given[-1]
            if self.pass_name == "both" or self.is_widened:
                return _passes.both(forward, incoming)
            self.backward = _passes.Backward(forward, incoming)
            return Call(self.backward.run, (), {})
        call, function, tensors = self.call_with(self.given), self.function, self.differentiable()

        def with_no_gradients(*arguments: Any, **named: Any) -> Any:
            for tensor in tensors:
                tensor.grad = None
            return function(*arguments, **named)

        return call._replace(function=with_no_gradients) if self.clears_gradients() else call

    def lead_up(self) -> None:
        if self.backward:
            self.backward.build()

    def modules(self) -> dict[str, Any]:
        return self.weights.modules()

    def follow(self, reference: ReferenceFacts) -> None:
        self.reference = reference
        self.weights.follow(reference)

    def before_calls(self, setup: CheckSetup | None) -> None:
        self.backward = None
        self.is_widened = bool(setup and setup["is_widened"])
        self.weights.put_back()
        for tensor in self.differentiable():
            tensor.grad = None
        if setup and setup["weights"] != "usual":
            self.weights.vary(self.reference["constants"])
        if setup and setup["nudge"]:
            self.weights.nudge(setup["nudge"])

    def outputs(self, result: Any) -> dict[str, Any]:
        """What was returned, the gradients that were left in the inputs, and what their containers gained."""
        self.left = {leaf.name: leaf for leaf in _values.leaves(self.names, self.given)}
        before = {leaf.name: layout for leaf, layout in zip(self.held, self.layouts, strict=True)}
        outputs = returned(result)
        for name, leaf in self.left.items():
            if name.endswith(".grad") and name not in before:
                outputs[name] = leaf.value
            elif self.reference["changes_containers"] and leaf.layout() != before.get(name):
                outputs[f"{name} afterwards"] = leaf.value
        return outputs

    def has_grown(self) -> bool:
        """Whether the last call added an array to an object that it was given, or put a larger in one's place."""
        before = {leaf.name: layout for leaf, layout in zip(self.held, self.layouts, strict=True)}
        return any(
            "." in name and not name.endswith(".grad") and leaf.layout() != before.get(name)
            for name, leaf in (self.left or {}).items()
        )

    def fault(self) -> str | None:
        """Where a call changes its containers, the next is not like it."""
        if self.reference["changes_containers"]:
            return None
        for leaf, layout in zip(self.held, self.layouts, strict=True):
            now = leaf if self.left is None else self.left.get(leaf.name)
            if now is None:
                return f"it takes `{leaf.name}` out of its inputs, so a second call is not like the first; work on a copy"
            if now.layout() != layout:
                return f"it makes the input `{leaf.name}` {now.layout()}, which was {layout}, so a second call is not like the first; work on a copy"
        return None

    # The survey.

    def survey(self, call_again: Callable[[], object]) -> dict[str, Any]:
        """Finds what the function holds and changes. It has been called once.
        `call_again` returns a sample of the answer."""
        if self.has_grown():
            self.reference = {**self.reference, "changes_containers": True}
            self.take(_values.cloned(self.made(self.seed)))
        if fault := self.fault():
            raise Refusal(f"`{self.name}` cannot be timed: {fault}")
        first, self.first_state = self.first_state or {}, None
        state = self.find_state(call_again) if self.weights.changed_since(first) else []
        outputs = self.weights.describe(state)
        for slot in state:
            first.get(slot.name, (slot, Saved.of(None)))[1].restore(slot)
        left = (self.left or {}).keys() - {leaf.name for leaf in self.held}
        names = [*left, *(name for name, _ in outputs)]
        facts: ReferenceFacts = {
            **self.reference,
            "reuses_inputs": self.reuses_inputs,
            "leaves_gradients": any(name.endswith(".grad") for name in names),
            "restored": sorted({slot.key for slot in state}),
            "state": outputs,
            "constants": self.weights.constants(),
        }
        self.follow(facts)
        call_again()
        return {
            "reference": facts,
            "weights": self.weights.coarsest_weight(),
            "has_other_weights": bool(
                self.weights.parameters or self.weights.tensors(is_parameter=False)
                if self.is_judged
                else facts["constants"]
            ),
            "has_graph": self.has_graph,
            "may_return_nothing": self.may_return_nothing,
            "opaque": _values.opaque(self.names, self.arguments),
            "own_check": self.own_check(),
        }

    def find_state(self, call_again: Callable[[], object]) -> list[Slot]:
        """What each call changes. What only the first does is a cache, and stays. What only other inputs
        change is a workspace, unless the next answer follows it."""

        def call_on(seed: int) -> object:
            self.draw_all(seed)
            return call_again()

        call_on(self.seed)
        before = self.weights.snapshot()
        answer = call_on(self.seed)
        changed_by_a_repeat = self.weights.changed_since(before)

        call_on(self.seed + 1)
        before = self.weights.snapshot()
        follows_others = call_on(self.seed) != answer
        return self.weights.changed_since(before) if follows_others else changed_by_a_repeat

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
