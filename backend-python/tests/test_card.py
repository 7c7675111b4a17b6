"""The readings on a card, against a stand-in for `torch.cuda` that has a clock of its own."""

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

    def current_stream(self):
        return 0

    def Event(self, enable_timing):
        event = types.SimpleNamespace()
        event.record = lambda stream=0: setattr(event, "at", self.queue(0))
        event.query = lambda: event.at <= self.now
        event.synchronize = lambda: setattr(self, "now", max(self.now, event.at))
        event.elapsed_time = lambda end: (end.at - event.at) / 1e6
        return event


def readings(function, count, gate_ns):
    cuda = StandIn()

    def calls(begin, end):
        begin()
        for _ in range(count):
            function(cuda)
        end()

    card = _card.Card(types.SimpleNamespace(cuda=cuda), 0)
    with mock.patch("time.perf_counter_ns", lambda: cuda.now):
        return types.SimpleNamespace(**card.run_part(calls, gate_ns)[1])


def short(cuda):
    cuda.queue(3000, host_ns=25_000)


class OnACard(unittest.TestCase):
    def test_the_gate_keeps_all_of_the_hosts_launching_out(self):
        gated = readings(short, 100, 5e6)
        self.assertAlmostEqual(gated.device_ns, 100 * 3000, delta=1)
        self.assertEqual(gated.launch_ns, 100 * 25_000)
        self.assertAlmostEqual(gated.gate_ns, 5e6, delta=0.05 * 5e6)
        self.assertFalse(gated.has_gate_opened_early)

    def test_with_no_gate_the_events_show_the_hosts_rate(self):
        free = readings(short, 100, None)
        self.assertGreater(free.device_ns, 100 * 25_000)
        self.assertIsNone(free.gate_ns)

    def test_a_wait_opens_the_gate_early(self):
        waits = readings(lambda cuda: (short(cuda), cuda.synchronize()), 1, 5e6)
        self.assertTrue(waits.has_gate_opened_early)

    def test_another_stream_shows_in_the_last_wait(self):
        strays = readings(lambda cuda: cuda.queue(1e6, stream=1), 1, None)
        self.assertGreater(strays.last_wait_ns, 0.99e6)
