"""Sets each library up as it is imported, so that what a user's file then sets has the last word."""

import contextlib
import importlib.machinery
import importlib.util
import os
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import _reports, _seeds

SetUp = Callable[[Any], object]


def set_up_on_import(seed: int) -> None:
    """Weights that a file draws as it is imported must be the same in each process."""
    seed %= _seeds.LARGEST_PRIME_OF_32_BITS

    def set_up_torch(torch: Any) -> None:
        # This also seeds a card that is opened later.
        torch.manual_seed(seed)
        # cuDNN would else compute a reference's convolutions in less than f32.
        torch.backends.cudnn.allow_tf32 = False

    pending: dict[str, SetUp] = {
        "numpy.random": lambda random: random.seed(seed),
        "cupy": lambda cupy: _seeds.of_cupy(cupy).seed(seed),
        "torch": set_up_torch,
        "triton.runtime.autotuner": tune_nothing_if_interpreted,
        "triton.testing": _reports.take_over,
        "triton.runtime.interpreter": lambda _: watch_triton(),
    }
    for name in pending.keys() & sys.modules.keys():
        pending.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, AfterImport(pending))


def tune_nothing_if_interpreted(autotuner: Any) -> None:
    """Triton's autotuner needs a card to time on. With none, all configurations tie, and the first runs."""
    bench = autotuner.Autotuner._bench

    def tied_or_timed(*arguments: Any, **keywords: Any) -> Any:
        return (
            [1.0] * 3
            if os.environ.get("TRITON_INTERPRET") == "1"
            else bench(*arguments, **keywords)
        )

    autotuner.Autotuner._bench = tied_or_timed


class AfterImport:
    """A finder that leaves the finding to the others, and follows a module's code with its own."""

    def __init__(self, pending: dict[str, SetUp]) -> None:
        self.pending = pending

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        set_up = self.pending.pop(name, None)
        if set_up is None:
            return None
        try:
            spec = importlib.util.find_spec(name)
        finally:
            # A look for a module need not be followed by its import.
            self.pending[name] = set_up
        if spec is None or spec.loader is None:
            return spec
        run_its_code = spec.loader.exec_module

        def exec_module(module: types.ModuleType) -> None:
            run_its_code(module)
            if module.__name__ == name and name in self.pending:
                self.pending.pop(name)(module)

        spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


# Triton's compilations, and the kernels that its interpreter has run.
TRITON_COUNTS = {"_do_compile": 0, "__call__": 0}


def counts() -> tuple[int, int]:
    """How often code has been compiled so far, and how often Triton's interpreter has run a kernel."""
    watch_triton()
    return compiled_graphs() + TRITON_COUNTS["_do_compile"], TRITON_COUNTS["__call__"]


def compiled_graphs() -> int:
    dynamo = sys.modules.get("torch._dynamo.utils")
    return int(dynamo.counters["stats"]["unique_graphs"]) if dynamo else 0


def watch_triton() -> None:
    def counted(method: Callable[..., Any], name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            TRITON_COUNTS[name] += 1
            return method(*arguments, **keywords)

        return call

    for module, owner_name, name in [
        ("triton.runtime.jit", "JITFunction", "_do_compile"),
        ("triton.runtime.interpreter", "GridExecutor", "__call__"),
    ]:
        owner = getattr(sys.modules.get(module), owner_name, None)
        method = vars(owner).get(name) if owner else None
        if method and method.__module__ != __name__:
            setattr(owner, name, counted(method, name))


def allow_tf32(is_allowed: bool) -> None:
    if torch := sys.modules.get("torch"):
        torch.backends.cudnn.allow_tf32 = is_allowed
        torch.backends.cuda.matmul.allow_tf32 = is_allowed


def tf32_switches() -> dict[str, Any]:
    """What has an `allow_tf32` that can be read. torch refuses once `fp32_precision` has set it."""
    found = {}
    if torch := sys.modules.get("torch"):
        owners = {"convolutions": torch.backends.cudnn, "products": torch.backends.cuda.matmul}
        for name, owner in owners.items():
            with contextlib.suppress(RuntimeError):
                _ = owner.allow_tf32
                found[name] = owner
    return found


def describe_tf32() -> str:
    switches = tf32_switches()
    if len(switches) < 2:
        return "as `fp32_precision` says"
    return " and ".join(name for name, owner in switches.items() if owner.allow_tf32) or "off"


@contextlib.contextmanager
def in_true_f32() -> Iterator[None]:
    """For a caller that has imported torch itself. One that allows TF32 in products keeps it."""
    before = [(owner, owner.allow_tf32) for owner in tf32_switches().values()]
    is_torchs_default = [was_allowed for _, was_allowed in before] == [True, False]
    if is_torchs_default:
        allow_tf32(False)
    try:
        yield
    finally:
        for owner, was_allowed in before:
            if owner.allow_tf32 != was_allowed:
                owner.allow_tf32 = was_allowed
