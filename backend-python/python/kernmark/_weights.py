"""Gives a variant's module or a candidate's the weights of the reference's."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from . import _held, _values
from ._building import Fingerprint, fingerprint, is_a_pattern
from ._errors import Refusal

# Tensors that are so alike came from the same random numbers. Short ones may be so by chance.
ALIKE = 0.9
ALIKE_IF_SHORT = 0.9999
SHORT = 32

# What the tensors of a model have held while it was built, by the id of their module and their key.
History = set[tuple[int, str, Fingerprint]]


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


def copy_by_name(reference: Any, candidate: Any, history: History) -> list[str]:
    """For a candidate that makes its layers in another order, and so draws other numbers. Returns the
    names of those that it has overwritten."""
    weights, modules = reference.state_dict(), dict(candidate.named_modules(remove_duplicate=False))
    buffers, copied = dict(reference.named_buffers()), []
    for name, own in candidate.state_dict().items():
        original = weights.get(name)
        if not _held.is_tensor(own) or getattr(original, "shape", None) != own.shape:
            continue
        owner, _, key = name.rpartition(".")
        had_it = (id(modules.get(owner)), key, fingerprint(original)) in history
        is_a_table = name in buffers and is_a_pattern(original) and is_a_pattern(own)
        original = original.to(own.device, own.dtype)
        if not (had_it or is_a_table or is_made_from(own, original)):
            own.copy_(original)
            copied.append(name)
    return copied


def in_order_of(originals: list[_held.Slot], slots: list[_held.Slot]) -> list[_held.Slot]:
    """Those that already hold an original's values change places, so as to be in the originals' order."""

    def twin(tensor: Any) -> int | None:
        alike = (
            index
            for index, own in enumerate(originals)
            if own.get().shape == tensor.shape and own.get().to(tensor).equal(tensor)
        )
        return None if _held.constant_of(tensor) else next(alike, None)

    twins = {
        place: own for place, slot in enumerate(slots) if (own := twin(slot.get())) is not None
    }
    moved = dict(zip(twins, sorted(twins, key=twins.__getitem__), strict=True))
    return [slots[moved.get(place, place)] for place in range(len(slots))]


def copy_matched(reference: Any, variant: Any, ours: _held.Held, needs_each: bool) -> None:
    """By name, else by their values, and else by order and shape. With `needs_each`, a weight that the
    variant holds in another form is refused too, since its gradient could not be compared."""
    theirs = _held.Held(reference)
    ours.parameters = in_order_of(theirs.parameters, ours.parameters)
    for is_parameter in (True, False):
        originals = {slot.name: slot.get() for slot in theirs.tensors(is_parameter)}
        own = {
            slot.name: slot for slot in (ours.parameters if is_parameter else ours.tensors(False))
        }
        found = _held.counterparts(
            [(k, list(v.shape)) for k, v in originals.items()], [*own.values()]
        )
        for name, slot in found.items():
            target, original = slot.get().detach(), originals[name].detach()
            # A buffer under another name may be any table of its own.
            is_meant = is_parameter or slot.key == name.rpartition(".")[2]
            if is_meant and target.shape == original.shape:
                del own[slot.name], originals[name]
                if not is_made_from(target, original.to(target)):
                    target.copy_(original)
        lost = next(iter(originals), None) if needs_each else first_lost(originals.items(), variant)
        if is_parameter and own and lost:
            spare = ", ".join(f"`{name}` {list(slot.get().shape)}" for name, slot in own.items())
            raise Refusal(
                f"none of its weights matches the reference's `{lost}` {list(originals[lost].shape)} by name or "
                f"by shape, and it has {spare} left; give both the same parameters"
                + ("" if needs_each else ", or make its own from the reference's"),
                "compile",
            )


def first_lost(weights: Iterable[tuple[str, Any]], module: Any) -> str | None:
    """The name of one whose values none of a module's tensors holds."""
    tensors = [own.detach() for _, own, _ in _values.parts("", module) if _held.is_tensor(own)]
    floats = [own for own in tensors if own.is_floating_point() and own.numel()]

    def is_held(weight: Any) -> bool:
        first = weight.detach().flatten()[:: max(1, weight.numel() // 2)]
        large_enough = (own for own in floats if own.numel() >= weight.numel())
        return any(all((own == value.to(own)).any() for value in first) for own in large_enough)

    return next((name for name, own in weights if own.numel() and not is_held(own)), None)


@contextlib.contextmanager
def restored(functions: list[Any]) -> Iterator[None]:
    """Leaves a caller's modules as they were: the weights of all but the first, and all gradients."""
    modules = [own for own in functions if _values.is_a(own, "torch.nn", "Module")]
    first = {
        id(own) for module in modules[:1] for own in module.state_dict(keep_vars=True).values()
    }
    tensors = [own for module in modules[1:] for own in (*module.parameters(), *module.buffers())]
    weights = [(own, own.detach().clone()) for own in tensors if id(own) not in first]
    gradients = [(own, own.grad) for module in modules for own in module.parameters()]
    for parameter, _ in gradients:
        parameter.grad = None
    try:
        yield
    finally:
        for tensor, contents in weights:
            tensor.detach().copy_(contents)
        for parameter, gradient in gradients:
            parameter.grad = gradient


def advice(reference: Any, candidate: Any, copied: list[str]) -> str | None:
    """What about the two models may be why their answers differ."""
    torch = sys.modules["torch"]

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
    if copied:
        found.append(
            f"its `{copied[0]}` was given the values of the reference's, so if it is meant to differ, "
            "give it another name"
        )
    elif name := first_lost(reference.named_parameters(), candidate):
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
