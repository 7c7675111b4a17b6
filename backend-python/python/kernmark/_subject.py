"""What a session runs: the functions of a file, a problem, or a manifest's steps."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypedDict

from ._arrays import Layout
from ._values import Leaf


class ReferenceFacts(TypedDict):
    """What the survey has learnt of the reference."""

    seeded: list[str]
    reuses_inputs: bool
    leaves_gradients: bool
    changes_containers: bool
    restored: list[str]
    state: list[tuple[str, list[int]]]
    constants: list[tuple[float, int]]
    views: list[str]
    strided: list[str]
    steady: list[str]
    guards: dict[str, Any]


class Nudge(TypedDict):
    seed: int
    fraction_bits: int
    units: int


Weights = Literal[
    "usual", "varied", "larger", "leaning", "positive", "latching", "uneven", "sparse", "spread"
]


class CheckSetup(TypedDict):
    """What holds for the next call alone."""

    weights: Weights
    nudge: Nudge | None
    is_widened: bool
    runs_own_check: bool
    carries_state: bool


class Program(TypedDict):
    """What the command's `Description` holds. It has no buffers before its survey."""

    kind: str
    threads: int | None
    card: int | None
    buffers: list[dict[str, Any]]
    seed: int
    memory_bytes: float

    steps: list[dict[str, Any]]
    poisons: list[list[int]]

    path: str
    workload: int
    variant: str
    is_compiled: bool
    candidate: str | None
    # What `suites` in the workload crate says of its case, as JSON.
    suite: str | None
    case_axes: dict[str, Any]
    own_axes: dict[str, Any]
    precision: str | None
    reference: ReferenceFacts
    # The one folder that a candidate may write in.
    own_folder: str


class Buffer(NamedTuple):
    """One of the command's buffers. What a function returns has an empty shape."""

    name: str
    layout: Layout
    role: str


class Call(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


class Subject:
    name: str
    # The buffers that exist before a call, in the command's order.
    held: list[Leaf]
    # Whether it is a problem or a candidate for one.
    is_judged = False
    # Whether its `inputs` returns the same arrays each time.
    reuses_inputs = False
    # Whether it computes in f32, and so gives other types than usual, until the next calls.
    is_widened = False

    def call(self) -> Call:
        """One iteration, on the buffers as they are now."""
        raise NotImplementedError

    def lead_up(self) -> None:
        """The untimed part of the next iteration."""

    def card(self) -> int | None:
        """The index of the card that it works on."""
        on_cards = (leaf.kind.card(leaf.value) for leaf in self.held)
        return next((index for index in on_cards if index is not None), None)

    def modules(self) -> dict[str, Any]:
        """torch's modules that it holds, by their names."""
        return {}

    def write(self, index: int, source: memoryview) -> None:
        leaf = self.held[index]
        self.hold(index, leaf.kind.write(leaf.value, source))

    def outputs(self, result: Any) -> dict[str, Any]:
        """What an iteration returned, by the names of its buffers."""
        raise NotImplementedError

    def current(self, index: int) -> Any:
        """A buffer as the last call left it."""
        return self.held[index].value

    def follow(self, reference: ReferenceFacts) -> None:
        """Takes what the survey has learnt."""

    def before_calls(self, setup: CheckSetup | None) -> None:
        """Puts back what earlier calls changed, but for the buffers."""

    def after_calls(self) -> None:
        """Comes once their outputs have been taken."""

    def hold(self, index: int, value: Any) -> None:
        """Takes a buffer after it was written. A number is another object then."""
        self.held[index] = self.held[index]._replace(value=value)

    def draw(self, index: int, seed: int) -> None:
        """Writes into a buffer what the user's code makes under a seed."""
        raise NotImplementedError

    def explain(self, error: BaseException) -> str:
        """What to add to the text of an exception that it has raised."""
        return ""

    def work(self) -> dict[str, float]:
        return {}

    def overruns(self) -> list[tuple[int, int]]:
        """Each buffer that was written outside of, and at which index."""
        return []

    def fault(self) -> str | None:
        """What is wrong with it, whatever its answer."""
        return None
