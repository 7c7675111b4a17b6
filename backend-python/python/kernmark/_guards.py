"""Finds the steps of a reference that only unusual inputs would reach, by watching one call."""

import collections
import contextlib
import operator
from collections.abc import Callable
from typing import Any

from ._building import watching
from ._held import is_tensor

# torch's functions that hold a tensor to a number, or compare it with one.
BOUNDING = {
    *("clamp", "clamp_min", "clamp_max", "clip", "hardtanh", "relu6", "threshold"),
    *("minimum", "maximum", "fmin", "fmax", "hardshrink", "softshrink"),
    *("gt", "ge", "lt", "le", "greater", "greater_equal", "less", "less_equal"),
}

COMPARING = {"eq", "ne", "gt", "ge", "lt", "le"}

NOT_FINITE = {
    *("nan_to_num", "isnan", "isinf", "isfinite", "isposinf", "isneginf"),
    *("nansum", "nanmean", "nanmedian", "nanquantile"),
}

PRODUCTS = {"cumprod", "prod"}

# A recurrence is one of torch's own, or a loop. One with gates may also be a gate with a scan.
WITHOUT_GATES = {"rnn_tanh", "rnn_relu", "rnn_tanh_cell", "rnn_relu_cell"}
WITH_GATES = {"lstm", "gru", "lstm_cell", "gru_cell"}
GATES = {"sigmoid", "logsigmoid", "log_sigmoid", "softplus", "exp"}
SCANS = {"cumprod", "cumsum", "logcumsumexp"}

# How the names of torch's layers begin, and those of its norms and of what one is made from.
LAYERS = ("linear", "conv", "matmul", "addmm", "mm", "bmm", "einsum")
NORMS = ("batch_norm", "group_norm", "instance_norm", "layer_norm", "var", "std")

# So many calls of one function on one shape are a loop over steps, and not a stack of layers.
LOOP = 64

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


def sentinels(name: str, arguments: list[Any], inputs: list[Any]) -> list[tuple[int, float]]:
    """Where all of an input is on one side of a number, its index with a value that is on the other."""
    tensor, number = arguments[:2]
    if type(number) not in (int, float) or not abs(number) < FARTHEST or tensor.numel() == 0:
        return []
    # A nudge would move any other float off that value.
    if tensor.is_floating_point() and (name not in ("eq", "ne") or number != 0):
        return []
    compare, memory = getattr(operator, name), tensor.untyped_storage().data_ptr()
    indices = [
        index
        for index, own in enumerate(inputs)
        if is_tensor(own) and own.untyped_storage().data_ptr() == memory
    ]
    sides = compare(tensor, number).unique().tolist() if indices else []
    return [
        (index, value)
        for index in indices
        for value in (number, number - 1, number + 1)
        if compare(value, number) not in sides
    ]


def found_in(call: Callable[[], object], inputs: list[Any]) -> dict[str, Any]:
    """As `Guards` in `script.rs` has them."""
    calls: collections.Counter[tuple[str, object]] = collections.Counter()
    bounds, layers_and_norms = [0.0], [""]
    sought: list[tuple[int, float]] = []

    def note(name: str, arguments: list[Any], run: Callable[[], Any]) -> Any:
        first: Any = arguments[0] if arguments else None
        is_with_itself = name in ("ne", "eq") and first is arguments[-1]
        calls["isnan" if is_with_itself else name, first.shape if is_tensor(first) else None] += 1
        if name.startswith(LAYERS + NORMS):
            layers_and_norms.append(name)
        # A tensor within `vmap` shows no values.
        with contextlib.suppress(RuntimeError):
            if name in BOUNDING:
                bounds.extend(own for own in distances(arguments) if own < FARTHEST)
            if name in COMPARING and is_tensor(first):
                sought.extend(sentinels(name, arguments, inputs))
        return run()

    with watching(note):
        call()
    names = {name for name, _ in calls}
    has_a_loop = any(count >= LOOP for (name, _), count in calls.items() if name != "get")
    return {
        "farthest_bound": max(bounds),
        "sentinel": sought[0] if sought else None,
        "looks_for_nan": bool(names & NOT_FINITE),
        "has_a_product": bool(names & PRODUCTS),
        "is_recurrent": has_a_loop or bool(names & (WITHOUT_GATES | WITH_GATES)),
        "has_gates": bool(names & WITH_GATES or names & GATES and (names & SCANS or has_a_loop)),
        "ends_with_a_norm": layers_and_norms[-1].startswith(NORMS),
    }
