"""The timing on a card, against a stand-in for `torch.cuda` that has a clock of its own."""

import types
import unittest
from unittest import mock

from kernmark import _card


class StandIn:
    """Two streams. Each call takes the host a microsecond."""

    def __init__(self):
        self.now = 0
        self.free_at = [0, 0]

    def queue(self, work_ns, stream=0, host_ns=1000):
        self.now += host_ns
        self.free_at[stream] = max(self.free_at[stream], self.now) + work_ns
        return self.free_at[stream]

    def _sleep(self, cycles):
        self.queue(cycles / 2)

    def synchronize(self):
        self.now = max(self.now + 1000, *self.free_at)

    def set_device(self, index):
        pass

    def Event(self, enable_timing):
        event = types.SimpleNamespace()
        event.record = lambda: setattr(event, "at", self.queue(0))
        event.query = lambda: event.at <= self.now
        event.synchronize = lambda: setattr(self, "now", max(self.now, event.at))
        event.elapsed_time = lambda end: (end.at - event.at) / 1e6
        return event


def measure(function):
    """Its manner, and the time of one call."""
    cuda = StandIn()

    def run(calls, begin, end):
        begin()
        for _ in range(calls):
            function(cuda)
        end()

    card = _card.Card(types.SimpleNamespace(cuda=cuda), 0)
    with mock.patch("time.perf_counter_ns", lambda: cuda.now):
        card.study(run)
    run(1, *card.stamps(1))
    return card.manner, card.elapsed_ns()


class OnACard(unittest.TestCase):
    def test_the_gate_keeps_the_hosts_launching_out(self):
        manner, elapsed_ns = measure(lambda cuda: cuda.queue(5000, host_ns=40_000))
        self.assertEqual(manner, "queues")
        self.assertAlmostEqual(elapsed_ns, 5000, delta=1)

    def test_no_gate_hides_work_that_a_user_would_wait_for(self):
        functions = {
            "waits": lambda cuda: (cuda.queue(1e6), cuda.synchronize()),
            "works on the host": lambda cuda: cuda.queue(5000, host_ns=1e6),
            "uses another stream": lambda cuda: (cuda.queue(5000), cuda.queue(1e6, stream=1)),
        }
        for expected, function in functions.items():
            manner, elapsed_ns = measure(function)
            self.assertEqual(manner, expected)
            self.assertGreaterEqual(elapsed_ns, 1e6)
