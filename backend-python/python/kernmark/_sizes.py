"""Refuses a problem that does not fit in memory, from its shapes alone."""

import ast
import sys
import types
from pathlib import Path
from typing import Any, NamedTuple

from ._errors import Refusal
from ._values import parts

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


class Sizes(NamedTuple):
    """A problem's tensors, in bytes."""

    inputs: int
    weights: int
    outputs: int
    # The largest that any operator makes.
    largest: int

    def held_by_a_process(self) -> int:
        """Where it runs: inputs and the next ones, two sets of weights, and one call's tensors."""
        return 2 * (self.inputs + self.weights + self.largest) + self.outputs

    def held_for_checks(self) -> int:
        """On the host: two sets of inputs and the next call's, the answers of each trial, and the
        outputs of the timed calls that are kept."""
        return 4 * self.inputs + 10 * self.outputs


def refuse_if_too_large(problem: types.ModuleType, dtype: Any, device: str, free: float) -> None:
    """It needs room for one process. The targets take turns where there is none for more."""
    found = measure(problem, dtype)
    if device == "cpu":
        needs = [("this machine", found.held_for_checks() + found.held_by_a_process(), free)]
    else:
        needs = [
            # A candidate and the problem's own model are both built on the host.
            ("this machine", found.held_for_checks() + 2 * found.weights, free),
            ("the card", found.held_by_a_process(), sys.modules["torch"].cuda.mem_get_info()[0]),
        ]
    for where, needed, room in needs:
        if needed > room:
            raise Refusal(
                f"it needs {needed / 1e9:,.1f} GB of memory, with the copies that verify it, and "
                f"{where} has {room / 1e9:,.1f} GB free; "
                f"--axis can lower {', '.join(sizes(problem)) or 'nothing'}"
            )


def measure(problem: types.ModuleType, dtype: Any) -> Sizes:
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

    input_bytes = weight_bytes = 0
    try:
        with torch.device("meta"), Watch():
            inputs = problem.get_inputs()
            input_bytes = byte_count(inputs)
            model = problem.Model(*problem.get_init_inputs())
            weight_bytes = byte_count(model.state_dict())
            output_bytes = byte_count(model(*inputs))
    except Exception:
        # Some operators need values. A fault of the problem's own shows when it is run.
        output_bytes = max(made)
    return Sizes(input_bytes, weight_bytes, output_bytes, max(made))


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
