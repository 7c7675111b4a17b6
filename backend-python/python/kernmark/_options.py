"""The options of `kernmark run` as keywords."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._arrays import BY_DTYPE

PathLike = str | os.PathLike[str]
Pass = Literal["forward", "backward", "both"]

# For all outputs, or for each by its name, its index or its type.
Bound = float | str | Mapping[Any, float | str]


class Error(Exception):
    """Nothing could be measured. What goes wrong with one function is in its row instead."""


class Options(TypedDict, total=False):
    """A time is a text with its unit, such as `"2s"`."""

    device: str | None
    threads: int | Sequence[int] | None
    backend: str | Sequence[str] | None
    variant: str | Sequence[str] | None
    axis: Mapping[str, Any] | None
    passes: Pass | Sequence[Pass] | None
    compiled: bool
    precision: Literal["f32", "tf32", "f16", "bf16"] | None
    set: str | Mapping[str, Any] | None
    sweep: str | Mapping[str, Any] | None
    python: PathLike | None
    no_confine: bool

    rtol: Bound | None
    atol: Bound | None
    mismatch: Bound | None
    no_verify: bool
    verify_only: bool
    require_own_kernel: bool
    save_outputs: PathLike | None

    time: str | None
    count: int | None
    warmup: str | int | None
    cache: Literal["warm", "cold"] | None
    values: Literal["auto", "same", "new"] | None
    launch: Literal["batch", "single"] | None
    timeout: str | None
    seed: int | None
    baseline: str | None
    margin: str | None
    fail_on_regression: bool
    p99_under: str | None
    exhaustive: bool
    shard: str | None
    no_wait: bool

    profile: bool
    explain: bool
    layers: int | Literal["all"] | None
    trace: PathLike | None
    show_iterations: bool
    wide: bool
    html: PathLike | None
    markdown: PathLike | None
    csv: PathLike | None
    log_level: Literal["none", "error", "warning", "info", "verbose"] | None
    log_file: PathLike | None


KEYWORDS = list(Options.__annotations__)


def flags(options: Mapping[str, object]) -> list[str]:
    words = []
    for key, value in options.items():
        if key not in KEYWORDS:
            near = difflib.get_close_matches(key, KEYWORDS, 1)
            raise Error(
                f"there is no keyword `{key}`" + "".join(f"; did you mean `{own}`?" for own in near)
            )
        flag = "--" + key.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, Mapping):
            words += [f"{flag}={key_name(name)}={listed(own)}" for name, own in value.items()]
        elif value is not None and value is not False:
            words.append(f"{flag}={listed(value)}")
    return words


def key_name(key: object) -> str:
    """A number is one of the outputs that are returned, and a library's type is an element type."""
    if isinstance(key, int):
        return f"returned[{key}]"
    name = str(getattr(key, "__name__", key))
    return BY_DTYPE.get(name.removeprefix("torch."), name)


def listed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def in_keywords(message: str) -> str:
    """A message of the command's, with `time=` in the place of `--time`."""

    def keyword(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        if name not in KEYWORDS:
            return flag[0]
        return f"{name}=True" if Options.__annotations__[name] is bool else f"{name}="

    return re.sub(r"(?<![\w-])--([a-z][a-z0-9-]*)(?: \[?<[^>]*>\]?)?", keyword, message)
