"""Calls a function so many times between two stamps. This is all that is timed."""

import ctypes
import functools
import itertools
import socket
import sys
from collections.abc import Callable
from typing import Any

from . import _values
from ._card import Stamp
from ._subject import Call

# The arguments are written out, since `*arguments` and `**keywords` would cost each call 100 ns.
LOOP = """
def loop(all_but_the_last, begin, end, function, settle, {parameters}):
    begin()
    for _ in all_but_the_last:
        {call}
    result = {call}
    end()
    return result
"""


@functools.cache
def loop_for(arguments: int, keywords: tuple[str, ...], settles: bool) -> Callable[..., Any]:
    names = [f"a{index}" for index in range(arguments + len(keywords))]
    by_name = [f"{key}={name}" for key, name in zip(keywords, names[arguments:], strict=True)]
    call = f"function({', '.join(names[:arguments] + by_name)})"
    source = LOOP.format(parameters=", ".join(names), call=f"settle({call})" if settles else call)
    made: dict[str, Callable[..., Any]] = {}
    exec(compile(source, "<kernmark loop>", "exec"), {}, made)
    return made["loop"]


def run(call: Call, iterations: int, begin: Stamp, end: Stamp, settles: bool) -> Any:
    """Returns what the last call did."""
    if iterations == 0:
        begin()
        end()
        return None
    loop = loop_for(len(call.arguments), tuple(call.keywords), settles)
    repeats = itertools.repeat(None, iterations - 1)
    return loop(
        repeats, begin, end, call.function, settle, *call.arguments, *call.keywords.values()
    )


def stamp_on(clock: socket.socket) -> Stamp:
    """Sends one byte. The system notes when, so the time holds no wait for the command to wake.

    Unlike `socket.send`, it lets no other Python thread run.
    """
    send = ctypes.PyDLL(None).send
    return functools.partial(send, clock.fileno(), b".", 1, int(socket.MSG_DONTWAIT))


def is_lazy(value: object) -> bool:
    """Whether it may put off its work: a JAX array, or an instance of a tensor's subclass."""
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return type(value) not in (torch.Tensor, torch.nn.Parameter)
    return hasattr(type(value), "block_until_ready")


def settle(result: Any) -> Any:
    """Has all that was put off done."""
    if hasattr(type(result), "block_until_ready"):
        return result.block_until_ready()
    return _values.replaced("", result, lambda _, value: settled(value))


def settled(value: Any) -> Any:
    if hasattr(type(value), "block_until_ready"):
        return value.block_until_ready()
    if not is_lazy(value):
        return value
    plain = sys.modules["torch"].empty(tuple(value.shape), dtype=value.dtype, device=value.device)
    plain.copy_(value.detach())
    return plain
