"""The weights of a problem's trial. They are drawn again, and those that would still hide a step are moved.

A candidate makes its own, so a tensor is known by its values and not by its name.
"""

import contextlib
import enum
import functools
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _held
from ._building import Fingerprint, fingerprint, is_a_pattern, watching
from ._subject import ReferenceFacts

# A random weight is small if it shrinks what it multiplies below this share. torch's own keep 0.58.
SMALL = 0.125

# Fewer elements than this may be small by chance, and must be far smaller to count.
FEW = 16
SMALL_IF_FEW = 1e-3


# Gates that start near a half forget within a few steps. Biases spread so far either way let some remember.
BIAS_SPREAD = 6.0

# In 16 bits, a gate that is nearer to one loses its small steps, and the reference itself is wrong.
NARROW_BIAS_SPREAD = 1.5


class Reach(enum.Enum):
    """Which of the tensors with a fingerprint are moved."""

    # A candidate's own buffer may be a workspace that starts as zeros.
    PARAMETERS = enum.auto()
    BUFFERS_TOO = enum.auto()
    # Random numbers are no other tensor's, so they are moved as soon as they are drawn.
    ALL = enum.auto()


class Move(NamedTuple):
    change: Callable[[Any], object]
    reach: Reach


def fingerprints(model: Any) -> dict[str, Fingerprint | None]:
    return {name: fingerprint(own) for name, own in model.named_parameters()}


def terms(weight: Any) -> int:
    """How many products a sum over it has, whichever way it is laid out."""
    return int(weight.numel() // max(1, min(weight.shape[:2]))) if weight.ndim > 1 else 1


def enlargement(key: str, weight: Any, module: Any) -> float | None:
    """The power of two that gives a small random weight an ordinary size."""
    like = module.parameters(recurse=False) if "bias" in key else [weight]
    size = float(weight.detach().float().square().mean() * max(map(terms, like))) ** 0.5
    is_small = 0 < size < (SMALL if weight.numel() >= FEW else SMALL_IF_FEW)
    return 2.0 ** math.ceil(math.log2(0.5 / size)) if is_small else None


def enlarge(factor: float, tensor: Any) -> None:
    tensor.mul_(factor)


def shift(known_by: Fingerprint, tensor: Any) -> None:
    is_symmetric = known_by[0] != known_by[1] and tensor.ndim == 2 and tensor.equal(tensor.T)
    _held.move_off(tensor, known_by)
    if is_symmetric:
        # A candidate may hold it transposed, and nothing tells.
        tensor.copy_((tensor + tensor.T) / 2)


def spread(most: float, seed: int, tensor: Any) -> None:
    torch = sys.modules["torch"]
    shares = torch.rand(tensor.shape, generator=torch.Generator().manual_seed(seed), device="cpu")
    tensor.add_((most * (2 * shares - 1)).to(tensor))


class Moves:
    def __init__(self, facts: ReferenceFacts, precision: str | None) -> None:
        self.facts = facts
        self.bias_spread = NARROW_BIAS_SPREAD if precision in ("f16", "bf16") else BIAS_SPREAD
        self.moves: dict[Fingerprint, Move] = {}

    def find(self, reference: Any, under_another_seed: dict[str, Fingerprint | None]) -> None:
        """Takes the parameters that are a pattern, small or a gate's bias, and the saved buffers of one value."""
        for index, (name, weight) in enumerate(reference.named_parameters()):
            if not (own := fingerprint(weight)):
                continue
            owner, _, key = name.rpartition(".")
            is_fixed = own == under_another_seed.get(name) and is_a_pattern(weight)
            reach = Reach.PARAMETERS if is_fixed else Reach.ALL
            if self.facts["has_gates"] and "bias" in key and weight.ndim == 1:
                self.moves[own] = Move(functools.partial(spread, self.bias_spread, index), reach)
            # A pattern that is not trained may be a table, such as a causal mask.
            elif is_fixed and (weight.requires_grad or own[0] == own[1]):
                self.moves[own] = Move(functools.partial(shift, own), reach)
            elif not is_fixed and (
                factor := enlargement(key, weight, reference.get_submodule(owner))
            ):
                self.moves[own] = Move(functools.partial(enlarge, factor), reach)

        saved = reference.state_dict(keep_vars=True)
        for name, buffer in reference.named_buffers():
            is_state = name.rpartition(".")[2] in self.facts["restored"]
            own = fingerprint(buffer) if name in saved and not is_state else None
            # Another lone number is a setting, which a kernel may have built in.
            if own and own[0] == own[1] and (own[2] > 1 or own[0] in (0, 1)):
                self.moves[own] = Move(functools.partial(shift, own), Reach.BUFFERS_TOO)

    def of(self, tensor: Any) -> Move | None:
        may_be_one = _held.is_tensor(tensor) and self.moves
        return self.moves.get(own) if may_be_one and (own := fingerprint(tensor)) else None

    def move(self, _: Any, key: str, tensor: Any) -> None:
        """It is called as soon as a module has the tensor, so what `__init__` works out from it follows."""
        if not (move := self.of(tensor)):
            return
        is_reached = move.reach != Reach.PARAMETERS and key not in self.facts["restored"]
        if is_reached or isinstance(tensor, sys.modules["torch"].nn.Parameter):
            move.change(tensor.detach())

    def as_they_are_drawn(self) -> contextlib.AbstractContextManager[object]:
        def moved(_: str, __: list[Any], run: Callable[[], Any]) -> Any:
            result = run()
            if (move := self.of(result)) and move.reach == Reach.ALL:
                move.change(result.detach())
            return result

        are_any = any(move.reach == Reach.ALL for move in self.moves.values())
        return watching(moved) if are_any else contextlib.nullcontext()
