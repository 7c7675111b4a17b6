"""Builds a problem's model and a candidate's, so that both have the same weights."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from . import _held, _values

# Tensors that are so alike came from the same random numbers. Short ones may be so by chance.
ALIKE = 0.9
ALIKE_IF_SHORT = 0.9999
SHORT = 32

Constants = set[tuple[float, int]]


@contextlib.contextmanager
def moving_off(constants: Constants) -> Iterator[None]:
    """Moves such parameters as soon as a module has them, so that what its parent's `__init__` works
    out from them follows."""
    registry = sys.modules["torch"].nn.modules.module
    hooks = [
        registry.register_module_parameter_registration_hook(
            lambda _, __, own: move([own], constants)
        ),
        registry.register_module_module_registration_hook(
            lambda _, __, own: move([] if own is None else own.parameters(), constants)
        ),
    ]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()


def move(parameters: Any, constants: Constants) -> None:
    for parameter in parameters if constants else []:
        is_made = parameter is not None and not sys.modules["torch"].nn.parameter.is_lazy(parameter)
        constant = _held.constant_of(parameter) if is_made else None
        if constant and constant in constants:
            _held.move_off(parameter, constant)


def is_made_from(own: Any, original: Any) -> bool:
    """Whether a tensor of the same shape is the other, laid out anew or scaled."""
    if not own.is_floating_point() or not original.is_floating_point():
        return bool(own.equal(original))
    if own.equal(original) or own.flatten().sort().values.equal(original.flatten().sort().values):
        return True
    is_square = own.ndim == 2 and own.shape[0] == own.shape[1]
    least = ALIKE if own.numel() >= SHORT else ALIKE_IF_SHORT
    forms = [original, original.T] if is_square else [original]
    return own.numel() > 2 and any(abs(correlation(own, form)) > least for form in forms)


def correlation(first: Any, second: Any) -> float:
    first, second = (own.flatten().float() - own.float().mean() for own in (first, second))
    return float(first @ second / (first.norm() * second.norm()))


def copy_by_name(reference: Any, candidate: Any) -> None:
    """For a candidate that makes its layers in another order, and so draws other numbers."""
    weights = reference.state_dict()
    for name, own in candidate.state_dict().items():
        original = weights.get(name)
        if _held.is_tensor(own) and getattr(original, "shape", None) == own.shape:
            original = original.to(own.device, own.dtype)
            if not is_made_from(own, original):
                own.copy_(original)


def advice(reference: Any, candidate: Any) -> str | None:
    """What about the two models may be why their answers differ."""
    torch = sys.modules["torch"]
    tensors = [own.detach() for _, own, _ in _values.parts("", candidate) if _held.is_tensor(own)]
    floats = [own for own in tensors if own.is_floating_point() and own.numel()]

    def is_held(weight: Any) -> bool:
        first = weight.detach().flatten()[:: max(1, weight.numel() // 2)]
        large_enough = (own for own in floats if own.numel() >= weight.numel())
        return any(all((own == value.to(own)).any() for value in first) for own in large_enough)

    def norms_in_training(model: Any) -> int:
        norms = (
            own for own in model.modules() if isinstance(own, torch.nn.modules.batchnorm._BatchNorm)
        )
        return sum(own.training for own in norms)

    found = []
    if norms_in_training(reference):
        found.append(
            "models run in training mode, so a batch norm goes by each batch's own statistics, updates "
            "its running ones, and cannot be folded"
        )
    lost = (name for name, own in reference.named_parameters() if own.numel() and not is_held(own))
    if name := next(lost, None):
        found.append(
            f"its weights may differ, since none holds the values of `{name}`; make the layers in the "
            "reference's order, or under its names"
        )
    return "; ".join(found) or None


def place(model: Any, device: str, dtype: Any) -> None:
    """As `model.to`, and also for the tensors that are plain attributes."""
    model.to(device, dtype)
    for module in model.modules():
        for key, value in vars(module).items():
            if (
                key not in _held.module_internals()
                and isinstance(value, list | tuple | dict)
                or _held.is_tensor(value)
            ):
                vars(module)[key] = placed(value, device, dtype)


def placed(values: Any, device: str, dtype: Any) -> Any:
    def place_one(_: str, value: Any) -> Any:
        if not _held.is_tensor(value):
            return value
        return value.to(device, dtype if value.is_floating_point() else None)

    return _values.replaced("", values, place_one)
