"""Keeps page faults of malloc's heap out of timed calls, where chance would put them."""

import ctypes

M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3

# By itself, glibc's malloc raises its threshold up to this, as it sees large blocks freed.
LARGEST_BLOCK = 32 << 20

# The room for later calls, as a multiple of what the first one took, and its limit.
ROOM_PER_BYTE = 10
MOST_ROOM = 128 << 20

# Room is made of blocks of this size, so that they fill the heap's gaps too.
ROOM_BLOCK = 256 << 10


def keep_freed_memory() -> None:
    """Has malloc keep the pages of its heap, and not give them back to the system.

    It gives back only the heap's end, so chance decides whether each call must fault its pages in
    again. That can double the time in one process and not in the next.
    """
    libc = ctypes.CDLL(None)
    libc.mallopt(M_TRIM_THRESHOLD, -1)
    libc.mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK)


def heap_end() -> int:
    sbrk = ctypes.CDLL(None).sbrk
    sbrk.restype = ctypes.c_size_t
    return int(sbrk(ctypes.c_ssize_t(0)))


class Room:
    """Free pages for the calls after a process's first.

    An aligned block seldom fits the gap that its like has left, so the heap grows for some calls.
    A process that makes only a few calls would have page faults in most of them.
    """

    def __init__(self) -> None:
        self.calls = 0
        self.first_end = 0

    def before_a_call(self) -> None:
        self.calls += 1
        if self.calls == 1:
            self.first_end = heap_end()
        elif self.calls == 2:
            byte_count = min(ROOM_PER_BYTE * (heap_end() - self.first_end), MOST_ROOM)
            blocks = [bytearray(ROOM_BLOCK) for _ in range(byte_count // ROOM_BLOCK)]
            del blocks
