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
from ._subject import ReferenceFacts, Weights

# A random weight is small if it shrinks what it multiplies below this share. torch's own keep 0.58.
SMALL = 0.125

# Fewer elements than this may be small by chance, and must be far smaller to count.
FEW = 16
SMALL_IF_FEW = 1e-3


# What random matrices are multiplied by. The first is about what keeps a signal's size from layer to layer.
FACTORS = {"larger": 3.0, "leaning": 8.0, "sparse": 3.0}

# Where few units fire, the last layer's matrix is so much larger still. Its biases are a whole number,
# which no nudge moves.
LAST_FACTOR = 8.0
LAST_BIAS = -48.0

# What a unit's weights add up to, where they are made positive. At one a signal neither fades nor grows.
# Gates that are half open let a quarter of it through.
TOTALS = {"positive": 1.0, "latching": 4.0}

# The last 16 bits of a positive weight in f32. Both f16 and bf16 round them down by nearly half a unit,
# so the errors of a candidate that keeps its weights in those add up, where they would else cancel.
ROUNDED_DOWN = 0x6FFF

# A weight that is inverted counts as at least this share of its matrix's size.
LEAST_INVERTED = 2.0**-20

# Leaning weights add up to so many times what their random parts do.
LEAN = 2.0

# Gates that start near a half forget within a few steps. Vectors spread so far either way let some remember.
SPREAD = 6.0

# In 16 bits, a gate that is nearer to one loses its small steps, and the reference itself is wrong.
NARROW_SPREAD = 1.5


Change = Callable[[Any], object]


class Reach(enum.Enum):
    """Which of the tensors with a fingerprint are moved."""

    # A candidate's own buffer may be a workspace that starts as zeros.
    PARAMETERS = enum.auto()
    BUFFERS_TOO = enum.auto()
    # Random numbers are no other tensor's, so they are moved as soon as they are drawn.
    ALL = enum.auto()


class Move(NamedTuple):
    change: Change
    reach: Reach


def fingerprints(model: Any) -> dict[str, Fingerprint | None]:
    return {name: fingerprint(own) for name, own in model.named_parameters()}


def terms(weight: Any) -> int:
    """How many products a sum over it has, whichever way it is laid out."""
    return int(weight.numel() // max(1, min(weight.shape[:2]))) if weight.ndim > 1 else 1


def is_a_matrix(weight: Any) -> bool:
    return bool(weight.squeeze().ndim > 1)


def size_of(weight: Any) -> float:
    return float(weight.detach().float().square().mean().sqrt())


def enlargement(key: str, weight: Any, module: Any) -> float:
    """The power of two that gives a small random weight an ordinary size."""
    like = module.parameters(recurse=False) if "bias" in key else [weight]
    size = size_of(weight) * math.sqrt(max(map(terms, like)))
    is_small = 0 < size < (SMALL if weight.numel() >= FEW else SMALL_IF_FEW)
    return 2.0 ** math.ceil(math.log2(0.5 / size)) if is_small else 1.0


def enlarge(factor: float, mean: float, tensor: Any) -> None:
    tensor.mul_(factor).add_(mean)


def make_positive(factor: float, tensor: Any) -> None:
    tensor.abs_().mul_(factor)
    torch = sys.modules["torch"]
    if tensor.dtype == torch.float32:
        bits = tensor.view(torch.int32)
        bits.copy_(bits.where(tensor == 0, bits & ~0xFFFF | ROUNDED_DOWN))


def invert(size: float, count: int, tensor: Any) -> None:
    """The weights nearest to zero become by far the largest, wherever they lie. A sum over `count` of them
    is mostly about one."""
    sizes = (tensor.abs() / size).clamp(min=LEAST_INVERTED)
    tensor.copy_(tensor.sign() / (sizes * count))


def slope(tensor: Any) -> None:
    ends = sys.modules["torch"].linspace(-1, 1, tensor.numel())
    tensor.add_(ends.view(tensor.shape).to(tensor))


def shift(known_by: Fingerprint, tensor: Any) -> None:
    is_symmetric = known_by[0] != known_by[1] and tensor.ndim == 2 and tensor.equal(tensor.T)
    _held.move_off(tensor, known_by)
    if is_symmetric:
        # A candidate may hold it transposed, and nothing tells.
        tensor.copy_((tensor + tensor.T) / 2)


def spread(most: float, seed: int, tensor: Any) -> None:
    torch = sys.modules["torch"]
    steps, generator = torch.empty(tensor.shape, device="cpu"), torch.Generator().manual_seed(seed)
    tensor.add_(steps.uniform_(-most, most, generator=generator).to(tensor))


class Moves:
    def __init__(self, weights: Weights, facts: ReferenceFacts, precision: str | None) -> None:
        self.weights, self.facts = weights, facts
        self.most_spread = NARROW_SPREAD if precision in ("f16", "bf16") else SPREAD
        self.moves: dict[Fingerprint, Move] = {}
        self.last_layer: Any = None

    def find(self, reference: Any, under_another_seed: dict[str, Fingerprint | None]) -> None:
        for module in reference.modules():
            if any(map(is_a_matrix, module.parameters(recurse=False))):
                self.last_layer = module
        for name, weight in reference.named_parameters():
            if not (own := fingerprint(weight)):
                continue
            owner, _, key = name.rpartition(".")
            is_fixed = own == under_another_seed.get(name) and is_a_pattern(weight)
            if change := self.change_for(key, weight, reference.get_submodule(owner), is_fixed):
                self.moves[own] = Move(change, Reach.PARAMETERS if is_fixed else Reach.ALL)

        saved = reference.state_dict(keep_vars=True)
        for name, buffer in reference.named_buffers():
            is_state = name.rpartition(".")[2] in self.facts["restored"]
            own = fingerprint(buffer) if name in saved and not is_state else None
            # Another lone number is a setting, which a kernel may have built in.
            if own and own[0] == own[1] and (own[2] > 1 or own[0] in (0, 1)):
                self.moves[own] = Move(functools.partial(shift, own), Reach.BUFFERS_TOO)

    def change_for(self, key: str, weight: Any, module: Any, is_fixed: bool) -> Change | None:
        own, is_a_bias = fingerprint(weight), "bias" in key and weight.ndim == 1
        assert own is not None
        if is_fixed and not weight.requires_grad and own[0] != own[1]:
            # A pattern that is not trained may be a table, such as a causal mask.
            return None
        is_of_a_gate = is_a_bias and self.facts["guards"]["has_gates"]
        is_a_learned_vector = weight.requires_grad and not is_a_matrix(weight)
        if (is_of_a_gate and self.weights == "varied") or (
            is_a_learned_vector and self.weights == "spread"
        ):
            return functools.partial(spread, self.most_spread, len(self.moves))
        if is_a_bias and self.weights == "leaning":
            return slope
        if is_a_bias and self.weights == "latching":
            return None if is_fixed else lambda tensor: tensor.zero_()
        is_sparse = self.weights == "sparse" and module is self.last_layer
        is_sparse &= not self.facts["guards"]["ends_with_a_norm"]
        if is_a_bias and is_sparse:
            return lambda tensor: tensor.fill_(LAST_BIAS)
        if is_fixed:
            return functools.partial(shift, own)
        factor, mean = enlargement(key, weight, module), 0.0
        if is_a_matrix(weight) and self.weights in TOTALS:
            total = float(weight.detach().float().abs().sum()) / len(weight)
            return functools.partial(make_positive, TOTALS[self.weights] / total) if total else None
        if is_a_matrix(weight) and self.weights == "uneven":
            size = size_of(weight)
            return functools.partial(invert, size, weight[0].numel()) if size else None
        if is_a_matrix(weight):
            factor *= FACTORS.get(self.weights, 1.0) * (LAST_FACTOR if is_sparse else 1.0)
            if self.weights == "leaning":
                mean = LEAN * factor * size_of(weight) / math.sqrt(terms(weight))
        return None if factor == 1 else functools.partial(enlarge, factor, mean)

    def of(self, tensor: Any) -> Move | None:
        own = fingerprint(tensor) if self.moves else None
        return self.moves.get(own) if own else None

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
