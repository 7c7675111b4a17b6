from typing import Any


def advance(n: int, rounds: int, x: Any, y: Any) -> None:
    # All rounds together are one product and one sum.
    of_y, of_x = 1, 0
    for _ in range(rounds):
        of_y, of_x = of_y * 1664525 % 2**32, (of_x * 1664525 + 1) % 2**32
    for i in range(n):
        y[i] = (int(y[i]) * of_y + int(x[i]) * of_x) % 2**32
