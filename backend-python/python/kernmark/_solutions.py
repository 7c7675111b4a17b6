"""Loads a solution for a definition: a file of JSON with its sources, or a Python file with `run`."""

import importlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _axes, _loading
from ._errors import Refusal

# Parts of the names of the languages that need a card, such as `cuda_cpp` and `cute_dsl`.
FOR_CARDS = ("cu", "hip", "tilelang")
COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu")


def read(path: str) -> tuple[dict[str, Any], dict[str, str | None]]:
    """Its `spec`, and its sources by their paths."""
    try:
        solution = json.loads(Path(path).read_bytes())
        return dict(solution["spec"]), {
            own["path"]: own.get("content") for own in solution["sources"]
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Refusal(f"{os.path.basename(path)} is no solution: {error!r}", "compile") from None


def is_for_a_card(path: str) -> bool:
    spec, sources = read(path)
    languages = str(spec.get("languages") or spec.get("language")).lower()
    return any(part in languages for part in FOR_CARDS) or any(
        own.endswith(".cu") for own in sources
    )


def load(path: str, folder: str, inputs: int) -> tuple[Callable[..., Any], bool]:
    """Its function, and whether that is passed its outputs after so many inputs."""
    if not path.endswith(".json"):
        function = _loading.function_of(path, "run")
        needed = [
            own
            for own in _axes.parameters(function)
            if own.default is own.empty and own.kind < own.VAR_POSITIONAL
        ]
        return function, len(needed) > inputs
    spec, sources = read(path)
    file, _, name = str(spec.get("entry_point")).partition("::")
    if file not in sources or not name:
        why = f"its `entry_point` is `{spec.get('entry_point')}`; name one of its sources and a function, as main.py::run"
        raise Refusal(why, "compile")
    root = write(sources, Path(path).parent, Path(folder, "sources"))
    takes_outputs = spec.get("destination_passing_style", True)
    if file.endswith(".py"):
        sys.path.insert(0, str(root))
        # As a package, since its files may import each other relatively.
        (root / "__init__.py").touch()
        function = _loading.function_of(str(root / file), name)
        parameters = _axes.parameters(function)
        if (
            takes_outputs
            and len(parameters) == inputs
            and all(own.kind < own.VAR_POSITIONAL for own in parameters)
        ):
            why = f"`{name}` takes only the inputs; set `destination_passing_style` to false, or take the outputs too"
            raise Refusal(why, "compile")
    else:
        function = getattr(built([str(root / own) for own in sources], spec, root), name)
    return function, takes_outputs


def write(sources: dict[str, str | None], beside: Path, root: Path) -> Path:
    """A source with no content is the file of its name beside the solution."""
    for name, content in sources.items():
        if os.path.isabs(name) or ".." in Path(name).parts:
            raise Refusal(
                f"the path of its source `{name}` leaves the solution's folder", "compile"
            )
        is_beside = not content and (beside / name).is_file()
        if content is None and not is_beside:
            raise Refusal(
                f"its source `{name}` has no `content`, and is no file beside it", "compile"
            )
        text = (beside / name).read_bytes() if is_beside else (content or "").encode()
        file = root / name
        # One that is written again would be compiled again.
        if not file.is_file() or file.read_bytes() != text:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text)
    return root


def built(files: list[str], spec: dict[str, Any], root: Path) -> Any:
    """FlashInfer-Bench, whose solutions have one `language`, binds through TVM-FFI unless it is told otherwise."""
    files = [own for own in files if own.endswith(COMPILED)]
    if (spec.get("binding") or ("torch" if "languages" in spec else "tvm-ffi")) != "torch":
        ffi = importlib.import_module("tvm_ffi.cpp")
        by_kind = {"cuda_files": [own for own in files if own.endswith(".cu")]}
        by_kind["cpp_files"] = [own for own in files if own not in by_kind["cuda_files"]]
        return ffi.load(
            "solution",
            **by_kind,
            extra_include_paths=[str(root)],
            build_directory=str(root.with_name("built")),
        )
    options = spec.get("compile_options")
    if options is not None:
        options = {"cuda_cflags": ["-O3", "--use_fast_math"], "ld_flags": ["-lcuda"]} | options
    cutlass = Path(os.environ.get("CUTLASS_DIR", "/usr/local/cutlass"))
    return importlib.import_module("torch.utils.cpp_extension").load(
        "benchmark_kernel",
        files,
        extra_cflags=(options or {}).get("cflags"),
        extra_cuda_cflags=(options or {}).get("cuda_cflags"),
        extra_ldflags=(options or {}).get("ld_flags"),
        extra_include_paths=[
            str(own) for own in (root, cutlass / "include", cutlass / "tools/util/include")
        ],
    )
