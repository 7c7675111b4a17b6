"""The backward pass of a function, and the gradient that it begins with."""

import sys
from collections.abc import Callable
from typing import Any

from . import _values
from ._arrays import ELEMENTS, Layout
from ._errors import Refusal
from ._held import FRACTION_BITS, element_of, is_tensor
from ._subject import Call, Program

# The axis, and the input. `script.rs` has the same names.
PASS = "pass"
GRADIENT = "incoming gradient"


def pass_of(program: Program) -> str | None:
    name: str | None = program["case_axes"].get(PASS)
    return name


def case_axes(program: Program) -> dict[str, Any]:
    """Those that are the user's own."""
    return {name: value for name, value in program["case_axes"].items() if name != PASS}


def differentiable(result: Any) -> list[Any]:
    if is_tensor(result):
        return [result] if result.requires_grad else []
    return [own for _, own, _ in _values.parts("", result) if is_tensor(own) and own.requires_grad]


def as_leaves(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """An input that was cast or scaled after `requires_grad` would pass its gradient on unseen."""
    leaves: dict[int, tuple[Any, Any]] = {}

    def as_leaf(_: str, value: Any) -> Any:
        if not is_tensor(value) or value.is_leaf:
            return value
        return leaves.setdefault(id(value), (value, value.detach().requires_grad_()))[1]

    return tuple(_values.replaced("", arguments, as_leaf))


def known_layouts(program: Program) -> list[Layout]:
    """Those of the incoming gradients, once the reference has been surveyed."""
    own = (buffer for buffer in program["buffers"] if buffer["name"].startswith(GRADIENT))
    return [Layout(buffer["element"], tuple(buffer["shape"])) for buffer in own]


def layouts_for(name: str, result: Any) -> list[Layout]:
    """An incoming gradient for each tensor of the reference's result that has a graph."""
    tensors = differentiable(result)
    if not tensors:
        raise Refusal(
            f"`{name}` returns nothing that has a gradient, so it has no backward pass; give an input "
            "`requires_grad=True`, and do not detach the result or run under `torch.no_grad`"
        )
    if any(own.is_complex() for own in tensors):
        raise Refusal(f"`{name}` returns a complex tensor; return `torch.view_as_real` of it")
    return [Layout(element_of(own) or "f32", tuple(own.shape)) for own in tensors]


def drawn(layouts: list[Layout], arguments: tuple[Any, ...], device: Any) -> Any:
    """Its values fit the inputs' coarsest type, in which a variant may take them."""
    torch = sys.modules["torch"]
    tensors = [own for _, own, _ in _values.parts("", arguments) if is_tensor(own)]
    device = next((own.device for own in tensors if own.is_cuda), device)
    elements = {element_of(own) for own in tensors}
    coarsest = next((own for own in FRACTION_BITS if own in elements), "f64")

    def draw(layout: Layout) -> Any:
        # A loss's gradient that is near zero would hide all others, and a positive one a lost sign.
        values = (
            torch.randn(layout.shape, device=device)
            if layout.shape
            else -0.5 - torch.rand((), device=device)
        )
        rounded = values.to(getattr(torch, ELEMENTS[coarsest][0]))
        return rounded.to(getattr(torch, ELEMENTS[layout.element][0]))

    all_drawn = tuple(map(draw, layouts))
    return all_drawn[0] if len(all_drawn) == 1 else all_drawn


def matched(result: Any, incoming: Any) -> tuple[list[Any], list[Any]]:
    """A result's tensors that have a graph, and the gradient of each."""
    tensors = differentiable(result)
    gradients = list(incoming) if isinstance(incoming, tuple) else [incoming]
    if [own.shape for own in tensors] != [own.shape for own in gradients]:
        got, wanted = ([list(own.shape) for own in each] for each in (tensors, gradients))
        raise Refusal(
            f"its results that have a gradient have the shapes {got}, and the reference's {wanted}; "
            "give a kernel its backward pass through torch.autograd.Function",
            "compile",
        )
    return tensors, [own.to(like.dtype) for own, like in zip(gradients, tensors, strict=True)]


def both(forward: Call, incoming: Any) -> Call:
    function, backward = forward.function, sys.modules["torch"].autograd.backward

    def forward_and_backward(*arguments: Any, **keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        backward(*matched(result, incoming))
        return result

    return forward._replace(function=forward_and_backward)


class Backward:
    """The backward pass alone. Each call needs a graph of its own, which `build` makes."""

    def __init__(self, forward: Call, incoming: Any) -> None:
        self.forward = forward
        self.incoming = incoming
        self.backward: Callable[..., object] = sys.modules["torch"].autograd.backward

    def build(self) -> None:
        result = self.forward.function(*self.forward.arguments, **self.forward.keywords)
        self.tensors, self.gradients = matched(result, self.incoming)
        # The backward pass may write over what the forward one returned.
        (self.result,) = _values.cloned((result,))

    def run(self) -> Any:
        self.backward(self.tensors, self.gradients)
        return self.result
