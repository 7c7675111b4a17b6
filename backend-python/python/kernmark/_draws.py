"""A definition's random inputs. SOL-ExecBench draws some by what their names say that they are."""

import math
import re
import sys
from typing import Any

# The ranges of the decays of state-space models.
DECAYS = {"A": (-1.0, -0.001), "A_log": (-5.0, -1.0), "A_cumsum": (-0.1, 0.0), "g": (-5.0, 0.0)}

NORM = r"(norm|.*norm\d*)"
MASKS = r"(x|text|aspect_ratio|drop|attention)_mask"
BINARY = r"binary|\{0, 1\}|0 or 1|1\.0 for valid|0\.0 for masked"
POSITIVE = r"(.*_)?(rstd|std|var)\d*|variance\d*|.*_variance"
WEIGHTS = r"(weight|.*_(weights?|projs?|weight_matrix))\d*"


def plain(shape: list[int], dtype: Any) -> Any:
    torch = sys.modules["torch"]
    if dtype.is_floating_point:
        values = torch.randn(shape)
        return (values.clamp(-2, 2) if dtype.itemsize == 1 else values).to(dtype)
    low, high = {torch.bool: (0, 2), torch.int8: (-128, 128), torch.uint8: (0, 256)}.get(
        dtype, (-1024, 1024)
    )
    return torch.randint(low, high, shape).to(dtype)


def by_name(name: str, description: str, shape: list[int], dtype: Any) -> Any:
    """`description` is in lower case."""
    if not dtype.is_floating_point or dtype.itemsize == 1:
        return plain(shape, dtype)
    torch = sys.modules["torch"]

    def is_named(pattern: str) -> bool:
        return bool(re.fullmatch(pattern, name))

    def is_described(*words: str) -> bool:
        return all(word in description for word in words)

    values, is_square = torch.randn(shape), len(shape) > 1 and shape[-1] == shape[-2]
    if is_named(f"{NORM}_weight"):
        values.fill_(1)
    elif is_named(f"{NORM}_bias"):
        values.zero_()
    elif is_square and (
        is_named("(attention|causal)_mask") or is_described("attention mask", "causal")
    ):
        values = torch.full(shape, torch.finfo(dtype).min, dtype=dtype).triu(1)
    elif is_named(MASKS) or name.endswith("_mask") and re.search(BINARY, description):
        values = values > 0
    elif is_named("(cos|sin)(_cached)?|rope_(cos|sin)"):
        angles = values.clamp(-math.pi, math.pi)
        values = angles.cos() if "cos" in name else angles.sin()
    elif is_named(POSITIVE):
        values = values.abs() + 0.1
    elif name in DECAYS:
        values.uniform_(*DECAYS[name])
        values = values.cumsum(-1) if name == "A_cumsum" else values
    elif is_named("(attn|attention|routing)_weights") or is_described("softmax", "output"):
        values = values.softmax(-1)
    elif is_named(WEIGHTS) and len(shape) > 1:
        values /= math.sqrt(shape[-1])
    return values.to(dtype)
