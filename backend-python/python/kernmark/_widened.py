"""Has a function of 16-bit tensors compute in f32, which shows what its own rounding has cost."""

from typing import Any

from ._held import element_of, is_tensor
from ._subject import Call


def in_f32(call: Call, values: list[Any]) -> Call:
    """The 16-bit tensors among `values` are f32 during the call, and keep what it writes into them."""
    narrow = {
        id(own): (own, own.data)
        for own in values
        if is_tensor(own) and element_of(own) in ("f16", "bf16")
    }

    def widened(*arguments: Any, **keywords: Any) -> Any:
        try:
            for tensor, data in narrow.values():
                tensor.data = data.float()
            return call.function(*arguments, **keywords)
        finally:
            for tensor, data in narrow.values():
                wide, tensor.data = tensor.data, data
                if not wide.to(data.dtype).equal(data):
                    data.copy_(wide)

    return call._replace(function=widened)
