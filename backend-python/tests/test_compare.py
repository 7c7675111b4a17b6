import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import torch

import kernmark

QUICK = {"count": 8, "warmup": 1}


def eager(x):
    return torch.softmax(x, -1)


class Compare(unittest.TestCase):
    def test_a_key_of_the_axes_must_be_one_name(self):
        with self.assertRaisesRegex(TypeError, "names one axis"):
            kernmark.compare(eager, inputs=torch.rand, axes={("m", "n"): [(1, 2)]})

    def test_threads_hold_for_each_row_and_the_callers_settings_come_back(self):
        seen = set()

        def notes(x):
            seen.add((torch.get_num_threads(), torch.backends.cudnn.allow_tf32))
            return 2 * x

        before = torch.get_num_threads()
        kernmark.compare(notes, inputs=lambda: torch.rand(4), threads=[2, 3], **QUICK)
        self.assertEqual(seen, {(2, False), (3, False)})
        self.assertEqual((torch.get_num_threads(), torch.backends.cudnn.allow_tf32), (before, True))

    def test_rows_go_by_their_functions_names(self):
        def slow(x):
            return [eager(x) for _ in range(200)][-1]

        def unwritten(x):
            return torch.empty_like(x)

        def raises(x):
            raise ValueError("no")

        results = kernmark.compare(
            eager, slow, unwritten, raises, inputs=lambda: torch.randn(8, 64)
        )
        self.assertEqual([row.status for row in results], ["ok", "ok", "wrong", "failed"])
        self.assertEqual(results["slow"].verdict, "slower")
        self.assertGreater(results["slow"].median_ns, results["eager"].median_ns)
        self.assertIn("in-process", results["slow"].warnings)
        self.assertIsNone(results["eager"].ratio)
        self.assertEqual(results.rows()[2]["variant"], "unwritten")
        self.assertIn("WRONG", str(results))
        self.assertIn("<iframe", results._repr_html_())
        with tempfile.TemporaryDirectory() as folder:
            results.save(Path(folder, "r.json"))
            results.save(Path(folder, "r.csv"))
            self.assertEqual(json.loads(Path(folder, "r.json").read_text())["schema"], 1)
            self.assertIn("compare/slow@python", Path(folder, "r.csv").read_text())

    def test_the_callers_arrays_and_generators_are_left_alone(self):
        x = np.random.rand(50)
        before, state = x.copy(), random.getstate()
        results = kernmark.compare(
            np.ndarray.sort, lambda x: x.sort(), lambda x: None, inputs=x, **QUICK
        )
        self.assertEqual([row.variant for row in results], ["sort", "lambda", "lambda_2"])
        self.assertEqual([row.status for row in results], ["ok", "ok", "wrong"])
        self.assertTrue((x == before).all())
        self.assertEqual(random.getstate(), state)

    def test_axes_make_cases_and_lists_are_arrays(self):
        def make(n):
            return [random.random() for _ in range(n)]

        results = kernmark.compare(
            max, lambda x: -min(-own for own in x), inputs=make, axes={"n": [5, 9]}, **QUICK
        )
        self.assertEqual(
            [(row.axes["n"], row.status) for row in results][1::2], [(5, "ok"), (9, "ok")]
        )

    def test_bad_input_raises_with_the_cause(self):
        with self.assertRaisesRegex(kernmark.Error, "no_such"):
            kernmark.compare(eager, inputs=torch.ones(2), no_such=1)
        with self.assertRaisesRegex(kernmark.Error, "ZeroDivisionError"):
            kernmark.compare(eager, inputs=lambda: 1 / 0)

    def test_results_with_a_wrong_row_are_false(self):
        def inputs():
            return torch.randn(8)

        self.assertTrue(kernmark.compare(torch.sin, lambda x: x.sin(), inputs=inputs, **QUICK))
        self.assertFalse(kernmark.compare(torch.sin, torch.cos, inputs=inputs, **QUICK))

    def test_each_case_is_compiled_for_its_own_shapes(self):
        sizes = []

        def backend(graph, examples):
            sizes.extend(own.numel() for own in examples if isinstance(own, torch.Tensor))
            return graph

        compiled = torch.compile(lambda x: x.sin(), backend=backend)
        axes = {"n": list(range(2, 12))}
        kernmark.compare(torch.sin, compiled, inputs=lambda n: torch.randn(n), axes=axes, **QUICK)
        self.assertEqual([size for size in sizes if type(size) is int], axes["n"])

    def test_ctrl_c_returns_to_the_caller(self):
        def interrupted(x):
            os.kill(os.getpid(), signal.SIGINT)

        # A shell starts its background jobs with the signal ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with self.assertRaises(KeyboardInterrupt):
            kernmark.compare(eager, interrupted, inputs=lambda: torch.randn(4))
        with self.assertRaises(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)

    def test_the_package_imports_no_framework(self):
        code = "import sys, kernmark; print({'torch', 'numpy'} & sys.modules.keys())"
        self.assertEqual(subprocess.check_output([sys.executable, "-B", "-c", code]), b"set()\n")

    def test_judge_gives_the_commands_rows(self):
        model = "import torch\nclass {}(torch.nn.Module):\n    def forward(self, x): return {}\n"
        with tempfile.TemporaryDirectory() as name:
            paths = [Path(name, f"{stem}.py") for stem in ("problem", "right", "wrong")]
            rest = "n = 9\ndef get_inputs(): return [torch.rand(n)]\ndef get_init_inputs(): return []\n"
            paths[0].write_text(model.format("Model", "2 * x") + rest)
            paths[1].write_text(model.format("ModelNew", "x + x"))
            paths[2].write_text(model.format("ModelNew", "x * x"))
            results = kernmark.judge(paths[0], paths[1:], axis={"n": 70}, **QUICK)
        self.assertEqual(results["right"].status, "ok")
        self.assertIn("70 of 70", results["wrong"].reason)
        self.assertEqual(results.score["correct"], 1)
