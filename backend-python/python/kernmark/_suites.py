"""What a problem's format must give. KernelBench's is in `_problems.py`, and each other is a module."""

from collections.abc import Callable
from typing import Any

from ._errors import Refusal


class Format:
    # Those of a call's arguments.
    names: list[str]

    def inputs(self, device: str) -> tuple[Any, ...]:
        """They follow the global generators' seed."""
        raise NotImplementedError

    def reference(self) -> Callable[..., Any]:
        raise NotImplementedError

    def admit(self, path: str, device: str) -> None:
        """Refuses a candidate that cannot run on this device. It runs none of its code."""

    def candidate(self, path: str, folder: str) -> Callable[..., Any]:
        """Runs its file. It may write in the folder."""
        raise NotImplementedError

    def before_a_call(self, device: str) -> None:
        """What the suite does outside a call's time."""

    def objection(self, inputs: tuple[Any, ...], outputs: dict[str, Any]) -> str | None:
        """Why its own rule refuses what a call has returned. The inputs are as they were before it."""
        raise NotImplementedError


def needs_a_card(what: str) -> Refusal:
    """A row with this is skipped."""
    return Refusal(f"{what} is written for `cuda`, and torch finds no card here", "unsupported")
