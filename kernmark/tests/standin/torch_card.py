"""A stand-in, for tests only, for a card under torch. Importing it puts every tensor on that card.

Tensors are still computed on the host. The card is a timeline, to which `launch` adds a kernel: it
starts when the stream is free, and not before the host has launched it. Variables steer it:

    STANDIN_HIP     torch's version of HIP
    STANDIN_HELD    the bytes that torch holds of the card's 80 GB
    STANDIN_LOG     a file that gets the size of each flush
"""

import contextlib
import os
import time
import types

import torch

from kernmark import _arrays

HELD = int(os.environ.get("STANDIN_HELD", "0"))
free_at = [0, 0]
captured = None


def wait_until(ns):
    while time.perf_counter_ns() < ns:
        pass


def launch(kernel_us, host_us=0, stream=0):
    wait_until(time.perf_counter_ns() + 1000 * host_us)
    if captured is not None:
        captured.append(kernel_us)
    else:
        free_at[stream] = max(free_at[stream], time.perf_counter_ns()) + 1000 * kernel_us


class Event:
    def __init__(self, enable_timing):
        self.at = None

    def record(self, stream=None):
        launch(0.001)
        self.at = free_at[0]

    def query(self):
        return self.at <= time.perf_counter_ns()

    def synchronize(self):
        wait_until(self.at)

    def elapsed_time(self, end):
        return (end.at - self.at) / 1e6


class Graph:
    def replay(self):
        launch(sum(self.kernels_us))


@contextlib.contextmanager
def capture(graph, stream):
    global captured
    graph.kernels_us = captured = []
    try:
        yield
    finally:
        captured = None


def spin(cycles):
    # Something that a profile would show.
    torch.ones(1)
    launch(cycles / 2000)


def empty(*sizes, device=None, real=torch.empty, **keywords):
    if device == "cuda:0":
        with open(os.environ["STANDIN_LOG"], "a") as log:
            print("flush", *sizes, file=log)
        sizes = [1]
    return real(*sizes, **keywords)


torch.empty = empty
torch.version.hip = os.environ.get("STANDIN_HIP")
vars(torch.cuda).update(
    Event=Event,
    CUDAGraph=Graph,
    graph=capture,
    _sleep=spin,
    set_device=lambda index: None,
    current_stream=lambda: None,
    synchronize=lambda: wait_until(max(free_at)),
    get_device_properties=lambda index: types.SimpleNamespace(L2_cache_size=4 << 20),
    cudart=lambda: types.SimpleNamespace(cudaStreamCreate=lambda address: 0),
    reset_peak_memory_stats=lambda index: None,
    memory_allocated=lambda index: HELD,
    max_memory_allocated=lambda index: HELD + 512,
    check_error=lambda status: None,
    ExternalStream=lambda handle: "a blocking stream",
)
_arrays.Torch.card = lambda self, value: 0
_arrays.Torch.card_memory = lambda self, value: _arrays.CardMemory(HELD, 0, int(80e9) - HELD)
