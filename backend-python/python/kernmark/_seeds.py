"""The global generators of `random`, NumPy, torch and CuPy.

A library that is not imported has none.
"""

import contextlib
import os
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

# NumPy takes only 32 bits.
LARGEST_PRIME_OF_32_BITS = 4_294_967_291

# What a function that draws random numbers finds before a call, unless that has a seed of its own.
CALL_SEED = 1


class Generator(NamedTuple):
    seed: Callable[[int], object]
    state: Callable[[], Any]
    restore: Callable[[Any], object]


def generators() -> dict[str, Generator]:
    found = {"random": Generator(random.seed, random.getstate, random.setstate)}
    if numpy := sys.modules.get("numpy"):
        own = numpy.random
        found["numpy"] = Generator(own.seed, own.get_state, own.set_state)
    if torch := sys.modules.get("torch"):
        found["torch"] = of_torch(torch.default_generator)
        if torch.cuda.is_initialized():
            found["card"] = of_torch(torch.cuda.default_generators[torch.cuda.current_device()])
    if cupy := sys.modules.get("cupy"):
        found["cupy"] = of_cupy(cupy)
    return found


def of_torch(generator: Any) -> Generator:
    return Generator(generator.manual_seed, generator.get_state, generator.set_state)


def of_cupy(cupy: Any) -> Generator:
    """CuPy makes a card's generator at its first use, from `CUPY_SEED`. So seeding opens no card,
    and a use shows as a new generator."""
    module = cupy.random._generator

    def restore(state: tuple[str | None, dict[int, Any]]) -> None:
        seed, module._random_states = state
        os.environ.pop("CUPY_SEED", None)
        os.environ.update({"CUPY_SEED": seed} if seed else {})

    return Generator(
        lambda seed: restore((str(seed), {})),
        lambda: (os.environ.get("CUPY_SEED"), dict(module._random_states)),
        restore,
    )


def seed_all(seed: int) -> None:
    for generator in generators().values():
        generator.seed(seed % LARGEST_PRIME_OF_32_BITS)


def states() -> dict[str, object]:
    """A value for each generator that changes whenever it is used."""

    def plain(state: Any) -> object:
        if isinstance(state, tuple):
            return [plain(part) for part in state]
        return state.tolist() if hasattr(state, "tolist") else state

    return {name: plain(generator.state()) for name, generator in generators().items()}


def seed_for_a_call(names: list[str], seed: int = CALL_SEED) -> None:
    if names:
        for name, generator in generators().items():
            if name in names:
                generator.seed(seed)


@contextlib.contextmanager
def restored() -> Iterator[None]:
    """Leaves the caller's generators as they were."""
    before = [(generator, generator.state()) for generator in generators().values()]
    try:
        yield
    finally:
        for generator, state in before:
            generator.restore(state)
