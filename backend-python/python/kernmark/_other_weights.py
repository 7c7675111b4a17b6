"""The weights of a problem's trial. They are drawn again, and those that would still hide a step are moved.

A candidate makes its own, so a tensor is known by its values and not by its name.
"""

import math
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from . import _held
from ._building import Fingerprint, fingerprint, is_a_pattern

# A random weight is small if it shrinks what it multiplies below this share. torch's own keep 0.58.
SMALL = 0.125

# Fewer elements than this may be small by chance, and must be far smaller to count.
FEW = 16
SMALL_IF_FEW = 1e-3


class Move(NamedTuple):
    # With none, its elements are shifted at random.
    factor: float | None
    # Whether a buffer is moved too. A candidate's own may be a workspace that starts as zeros.
    is_for_buffers: bool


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


class Moves:
    def __init__(self, state_keys: Iterable[str] = ()) -> None:
        self.state_keys = set(state_keys)
        self.moves: dict[Fingerprint, Move] = {}

    def find(self, reference: Any, under_another_seed: dict[str, Fingerprint | None]) -> None:
        """Takes the parameters that are a pattern or small, and the saved buffers of one value."""
        for name, weight in reference.named_parameters():
            if not (own := fingerprint(weight)):
                continue
            owner, _, key = name.rpartition(".")
            if own == under_another_seed.get(name) and is_a_pattern(weight):
                # One that is not trained may be a table, such as a causal mask.
                if weight.requires_grad or own[0] == own[1]:
                    self.moves[own] = Move(None, is_for_buffers=False)
            elif factor := enlargement(key, weight, reference.get_submodule(owner)):
                self.moves[own] = Move(factor, is_for_buffers=True)

        saved = reference.state_dict(keep_vars=True)
        for name, buffer in reference.named_buffers():
            own = fingerprint(buffer) if name.rpartition(".")[2] not in self.state_keys else None
            # Another lone number is a setting, which a kernel may have built in.
            if own and name in saved and own[0] == own[1] and (own[2] > 1 or own[0] in (0, 1)):
                self.moves[own] = Move(None, is_for_buffers=True)

    def move(self, _: Any, key: str, tensor: Any) -> None:
        """It is called as soon as a module has the tensor, so what `__init__` works out from it follows."""
        own = fingerprint(tensor) if self.moves else None
        if own is None or own not in self.moves:
            return
        factor, is_for_buffers = self.moves[own]
        is_a_buffer = not isinstance(tensor, sys.modules["torch"].nn.Parameter)
        if is_a_buffer and (not is_for_buffers or key in self.state_keys):
            return
        if factor:
            tensor.detach().mul_(factor)
            return
        is_symmetric = own[0] != own[1] and tensor.ndim == 2 and tensor.equal(tensor.T)
        _held.move_off(tensor, own)
        if is_symmetric:
            # A candidate may hold it transposed, and nothing tells.
            tensor.detach().copy_((tensor + tensor.T) / 2)
