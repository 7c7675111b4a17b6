"""Finds the steps of a reference that only unusual inputs would reach, by watching one call."""

import sys
from collections.abc import Callable
from typing import Any

from ._held import is_tensor

# torch's functions that hold a tensor to a number, or compare it with one.
BOUNDING = {
    *("clamp", "clamp_min", "clamp_max", "clip", "hardtanh", "relu6", "threshold"),
    *("minimum", "maximum", "fmin", "fmax", "hardshrink", "softshrink"),
    *("gt", "ge", "lt", "le", "greater", "greater_equal", "less", "less_equal"),
}

NOT_FINITE = {
    *("nan_to_num", "isnan", "isinf", "isfinite", "isposinf", "isneginf"),
    *("nansum", "nanmean", "nanmedian", "nanquantile"),
}

# A bound that is further off stands for none, as the type's largest number does.
FARTHEST = 2.0**30


def distances(arguments: list[Any]) -> list[float]:
    """Each number among a function's arguments, as a multiple of the largest element of its tensor."""
    tensor, *others = arguments
    if not is_tensor(tensor) or not tensor.is_floating_point() or tensor.numel() == 0:
        return []
    lone = (own for own in others if is_tensor(own) and own.numel() == 1)
    bounds = [*(own for own in others if type(own) in (int, float)), *(own.item() for own in lone)]
    largest = float(tensor.detach().float().abs().max()) if bounds else 0.0
    return [abs(bound) / largest for bound in bounds if largest > 0]


def found_in(call: Callable[[], object]) -> dict[str, Any]:
    """As `Guards` in `survey.rs` has them."""
    found: dict[str, Any] = {"farthest_bound": 0.0, "looks_for_nan": False}

    class Watch(sys.modules["torch"].overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, _: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            name, arguments = getattr(function, "__name__", "").strip("_"), [*args]
            arguments += (kwargs or {}).values()
            is_with_itself = name in ("ne", "eq") and arguments[0] is arguments[-1]
            found["looks_for_nan"] |= name in NOT_FINITE or is_with_itself
            if name in BOUNDING:
                near_enough = (own for own in distances(arguments) if own < FARTHEST)
                found["farthest_bound"] = max([found["farthest_bound"], *near_enough])
            return function(*args, **(kwargs or {}))

    with Watch():
        call()
    return found
