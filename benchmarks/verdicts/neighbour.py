"""The other programs of a busy machine."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# On every core it computes and copies memory in bursts, as a build does.
NEIGHBOUR = """
import os, random, time
parent, block = os.getppid(), bytearray(48 << 20)
while os.getppid() == parent:
    end = time.monotonic() + random.uniform(0.05, 1.5)
    while time.monotonic() < end:
        bytes(block), sum(range(300_000))
    time.sleep(random.uniform(0.0, 0.75))
"""


@contextmanager
def neighbours(count: int) -> Iterator[None]:
    started = [subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) for _ in range(count)]
    try:
        yield
    finally:
        for process in started:
            process.kill()
            process.wait()
