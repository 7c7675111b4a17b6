"""Watches the tensors of a module while it is built, and the functions of torch that are called."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import _held

# The elements that tell whether a weight is a pattern.
SAMPLE = 1 << 16

# The least element, the greatest, and their number. No other layout changes them.
Fingerprint = tuple[float, float, int]

# Takes a module, the key of one of its tensors, and that tensor.
Visitor = Callable[[Any, str, Any], object]


def fingerprint(tensor: Any) -> Fingerprint | None:
    if not _held.is_tensor(tensor) or sys.modules["torch"].nn.parameter.is_lazy(tensor):
        return None
    is_float = _held.element_of(tensor) in _held.FRACTION_BITS
    if not is_float or tensor.numel() == 0 or tensor.is_meta or tensor.is_sparse:
        return None
    least, greatest = tensor.detach().aminmax()
    return float(least), float(greatest), tensor.numel()


def is_a_pattern(weight: Any) -> bool:
    """Whether it has few values, as the identity has. A seed that the problem sets gives many."""
    some = weight.detach().flatten()[:SAMPLE].float()
    return bool(2 * some.unique().numel() <= max(2, some.numel()))


def visit(model: Any, visitor: Visitor) -> None:
    for module in model.modules():
        for key, value in [
            *module._parameters.items(),
            *module._buffers.items(),
            *vars(module).items(),
        ]:
            if _held.is_tensor(value):
                visitor(module, key, value)


@contextlib.contextmanager
def visiting(visitor: Visitor) -> Iterator[None]:
    """Visits a tensor as soon as a module has it, and again when another module takes that one."""
    registry = sys.modules["torch"].nn.modules.module

    def on_tensor(module: Any, key: str, tensor: Any) -> None:
        visitor(module, key, tensor)

    hooks = [
        registry.register_module_parameter_registration_hook(on_tensor),
        registry.register_module_buffer_registration_hook(on_tensor),
        registry.register_module_module_registration_hook(
            lambda _, __, child: None if child is None else visit(child, visitor)
        ),
    ]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()


def watching(take: Callable[[str, list[Any], Callable[[], Any]], Any]) -> Any:
    """Within it, `take` gets the name of each of torch's functions, its arguments, and what calls it."""

    class Watch(sys.modules["torch"].overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, _: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            name, named = getattr(function, "__name__", "").strip("_"), kwargs or {}
            return take(name, [*args, *named.values()], lambda: function(*args, **named))

    return Watch()
