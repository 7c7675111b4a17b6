"""Tells a candidate with a kernel of its own from one that only calls torch's operators."""

import ast
import re
import sys
from pathlib import Path
from typing import Any

from ._profile import Recorder
from ._subject import Call

# Operators that compute nothing.
PLUMBING = re.compile(
    r"(new_)?(empty|zeros).*|.*(view|reshape|squeeze|flatten|expand).*|as_strided|t|transpose|permute"
    r"|contiguous|clone|copy|detach|alias|to|slice|select|narrow|chunk|split.*|resolve_.*|lift_fresh"
)

# The packages whose use means that a candidate may have a kernel of its own.
KERNEL_MAKERS = re.compile(r"\b(triton|numba|cupy|ctypes|cffi|cutlass|tilelang|cpp_extension)\b")
COMPILERS = re.compile(r"\b(compile|jit|library|load_library)\b")


def operators(call: Call) -> dict[str, Any]:
    """Those that a call uses at any depth, and those that it calls itself if it does nothing else."""
    recorder = Recorder("", is_on_a_card=False)
    recorder.record(lambda: call.function(*call.arguments))
    spans = [span for span in recorder.finish() if span.name]

    def plain(name: str) -> str:
        return name.removeprefix("aten::").strip("_")

    called = {plain(span.name) for span in spans if span.kind == "layer"}
    called = {name for name in called if not PLUMBING.fullmatch(name)}
    return {
        "used": sorted({plain(span.name) for span in spans}),
        "called": [] if may_have_a_kernel(type(call.function)) else sorted(called),
    }


def may_have_a_kernel(model_class: type) -> bool:
    """Whether its file names a way to make a kernel."""
    module = sys.modules.get(model_class.__module__)
    path = getattr(module, "__file__", None)
    if module is None or path is None:
        return True
    source = ast.unparse(ast.parse(Path(path).read_bytes()))
    return bool(KERNEL_MAKERS.search(source) or COMPILERS.search(source))
