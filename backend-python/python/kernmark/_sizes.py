"""Refuses a problem that does not fit in memory, from its shapes alone."""

import ast
import sys
import types
from pathlib import Path
from typing import Any

from ._errors import Refusal
from ._values import parts

# The reference and a candidate each hold a copy, new values make another, and the checks keep three.
COPIES = 6

MOST_NAMED = 8


def assigned_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Assign):
        targets = statement.targets
    elif isinstance(statement, ast.AnnAssign) and statement.value:
        targets = [statement.target]
    else:
        return set()
    nodes = (node for target in targets for node in ast.walk(target))
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def refuse_if_too_large(problem: types.ModuleType, dtype: Any, device: str, free: float) -> None:
    needed = needed_bytes(problem, dtype)
    where = "this machine"
    if device != "cpu" and (on_card := sys.modules["torch"].cuda.mem_get_info()[0]) < free:
        free, where = on_card, "the card"
    if needed > free:
        raise Refusal(
            f"it needs {needed / 1e9:,.1f} GB of memory, with the copies that verify it, and {where} "
            f"has {free / 1e9:,.1f} GB free; --axis can lower {', '.join(sizes(problem)) or 'nothing'}"
        )


def needed_bytes(problem: types.ModuleType, dtype: Any) -> int:
    """Runs it on tensors that have no memory, as far as it goes on those."""
    torch = sys.modules["torch"]

    def byte_count(values: Any) -> int:
        tensors = [own for _, own, _ in parts("", values) if isinstance(own, torch.Tensor)]
        return sum(
            own.numel() * (dtype if dtype and own.is_floating_point() else own.dtype).itemsize
            for own in tensors
        )

    made = [0]

    class Watch(torch.overrides.TorchFunctionMode):  # type: ignore[misc,name-defined]
        def __torch_function__(self, call: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = call(*args, **kwargs or {})
            if isinstance(result, torch.Tensor) and not result._is_view():
                made.append(byte_count(result))
            return result

    held = 0
    try:
        with torch.device("meta"), Watch():
            inputs = problem.get_inputs()
            held += COPIES * byte_count(inputs)
            model = problem.Model(*problem.get_init_inputs())
            # Both sides have two sets of weights.
            held += 4 * byte_count(model.state_dict())
            held += COPIES * byte_count(model(*inputs))
    except Exception:
        # Some operators need values. A fault of the problem's own shows when it is run.
        return max(held, COPIES * max(made))
    return held + 2 * max(made)


def sizes(problem: types.ModuleType) -> list[str]:
    """The top-level assignments of whole numbers that derive from no other, the largest first."""
    found = {}
    for statement in ast.parse(Path(str(problem.__file__)).read_bytes()).body:
        reads = [n for n in ast.walk(statement) if isinstance(n, ast.Name)]
        if any(isinstance(name.ctx, ast.Load) and name.id in vars(problem) for name in reads):
            continue
        for name in assigned_by(statement):
            value: Any = vars(problem).get(name)
            extents = value if isinstance(value, tuple | list) else [value]
            if extents and all(type(own) is int for own in extents) and max(extents) > 1:
                found[f"{name}={'x'.join(map(str, extents))}"] = max(extents)
    return sorted(found, key=lambda own: (-found[own], own))[:MOST_NAMED]
