"""What is charged to a card's memory, and what is poisoned there."""

import types
import unittest
from unittest import mock

import torch

from kernmark import _arrays, _errors, _outputs, _sizes


def relu_of(elements):
    return types.SimpleNamespace(
        __file__=__file__,
        Model=torch.nn.ReLU,
        get_inputs=lambda: [torch.rand(elements)],
        get_init_inputs=list,
    )


@mock.patch("torch.cuda.mem_get_info", lambda: (80e9, 80e9))
class Refusing(unittest.TestCase):
    def test_the_hosts_copies_are_not_charged_to_the_card(self):
        _sizes.refuse_if_too_large(relu_of(1 << 31), None, "cuda", 128e9)

    def test_each_memory_is_named_where_it_is_the_one_that_lacks(self):
        with self.assertRaisesRegex(_errors.Refusal, "this machine has 32.0 GB"):
            _sizes.refuse_if_too_large(relu_of(1 << 31), None, "cuda", 32e9)
        with self.assertRaisesRegex(_errors.Refusal, "the card has 80.0 GB"):
            _sizes.refuse_if_too_large(relu_of(1 << 33), None, "cuda", 1e12)


class Poisoning(unittest.TestCase):
    def test_a_large_output_is_poisoned_in_each_block_that_a_cards_allocator_keeps(self):
        byte_count = 2 * _outputs.MOST_POISONED_BYTES
        kept = [torch.zeros(byte_count // 4) for _ in range(3)]
        idle = iter(kept[1:])
        memory = _arrays.CardMemory(3 * byte_count, 2 * byte_count, 0)
        with mock.patch.multiple(
            _arrays.Torch, card_memory=lambda *_: memory, empty_like=lambda *_: next(idle)
        ):
            _outputs.poison_free_memory(kept[0], b"\xff" * 4, is_spare=True)
        self.assertTrue(all(block.isnan().all() for block in kept))
