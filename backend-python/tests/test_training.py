import contextlib
import copy
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import pandas
import torch
import transformers
from kernmark._options import KEYWORDS
from torch import nn

import kernmark

QUICK = {"count": 4, "warmup": 1}
PASSES = ["forward", "backward", "both"]


def rows_of(size=64, dtype=torch.float32):
    return lambda: torch.randn(16, size, dtype=dtype, requires_grad=True)


class Scale(torch.autograd.Function):
    """Its backward pass writes over the incoming gradient, as Liger's kernels do."""

    @staticmethod
    def forward(ctx, x, weight, fault):
        ctx.save_for_backward(x, weight)
        ctx.fault = fault
        return x * weight

    @staticmethod
    def backward(ctx, incoming):
        x, weight = ctx.saved_tensors
        of_weight = (incoming * x)[ctx.fault == "weight" :].sum(0)
        return incoming if ctx.fault == "input" else incoming.mul_(weight), of_weight, None


class Norm(nn.Module):
    def __init__(self, fault=None):
        super().__init__()
        self.gamma, self.fault = nn.Parameter(torch.zeros(64)), fault

    def forward(self, x):
        wide = x.float()
        unit = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)
        return Scale.apply(unit, self.gamma.float(), self.fault).to(x.dtype)


class Passes(unittest.TestCase):
    def test_each_gradient_of_a_module_is_checked_with_the_references_weights(self):
        for dtype in (torch.float32, torch.bfloat16):
            modules = {"torch": nn.RMSNorm(64, 1e-6), "mine": Norm()}
            modules |= {fault: Norm(fault) for fault in ("weight", "input")}
            modules = {name: own.to(dtype) for name, own in modules.items()}
            results = kernmark.compare(modules, inputs=rows_of(dtype=dtype), passes=PASSES, **QUICK)
            table = pandas.DataFrame(results.rows()).pivot(
                index="variant", columns="pass", values="verification"
            )
            self.assertEqual(list(table.loc["mine"]), ["passed"] * 3, results)
            for fault in ("weight", "input"):
                self.assertEqual(
                    list(table.loc[fault][PASSES]), ["passed", "failed", "failed"], results
                )
            self.assertEqual(
                (modules["mine"].gamma.abs().sum(), modules["torch"].weight.grad), (0, None)
            )

    def test_the_backward_pass_is_timed_without_the_forward_one(self):
        def waits(x):
            subprocess.run(["sleep", "0.03"], check=True)
            return x.sin()

        rows = kernmark.compare(waits, inputs=rows_of(), passes=["backward", "both"], **QUICK)
        self.assertLess(5 * rows[0].median_ns, rows[1].median_ns)

    def test_a_graph_that_the_inputs_hold_can_be_kept(self):
        def inputs():
            x = torch.randn(8, 32, requires_grad=True)
            return x.tanh().square(), x, torch.randn(8, 32)

        def kept(y, x, dy):
            y.backward(dy, retain_graph=True)

        def by_hand(y, x, dy):
            x.grad = (2 * dy * x.tanh() / x.cosh().square()).detach()

        def halved(y, x, dy):
            y.backward(dy / 2, retain_graph=True)

        results = kernmark.compare(kept, by_hand, halved, inputs=inputs, **QUICK)
        self.assertEqual([row.status for row in results], ["ok", "ok", "wrong"], results)
        self.assertNotIn("differs-outside-range", results["by_hand"].warnings)

    def test_inputs_that_were_cast_or_scaled_have_their_gradients_checked(self):
        def no_gradient(x):
            return x.sin().detach() + 0 * x

        for made_so in (torch.Tensor.bfloat16, torch.t, lambda x: x * 0.1):
            functions = torch.sin, lambda x: x.sin(), no_gradient
            results = kernmark.compare(
                *functions,
                inputs=lambda so=made_so: so(rows_of()()),
                passes="backward",
                verify_only=True,
            )
            self.assertEqual([row.status for row in results], ["ok", "ok", "wrong"], results)

    def test_a_gradient_that_cancels_to_zero_may_keep_a_trace_in_16_bits(self):
        def eager(q, k, v, offset=1):
            future = torch.ones(128, 128).triu(offset).bool()
            scores = (q @ k.mT / 8).masked_fill(future, -torch.inf)
            return scores.softmax(-1, dtype=torch.float32).to(q.dtype) @ v

        def fused(q, k, v):
            return nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)

        def inputs():
            return tuple(torch.randn(1, 2, 128, 64).half().requires_grad_() for _ in "qkv")

        functions = eager, fused, lambda *inputs: eager(*inputs, offset=2)
        results = kernmark.compare(*functions, inputs=inputs, passes="backward", verify_only=True)
        self.assertEqual([row.status for row in results], ["ok", "ok", "wrong"], results)

    def test_weights_are_matched_by_their_values_and_a_sparse_gradient_counts(self):
        class Gated(nn.Module):
            def __init__(self, names, layers):
                super().__init__()
                self.names = names
                for name in sorted(names):
                    self.add_module(name, copy.deepcopy(layers[names.index(name)]))

            def forward(self, x):
                gate, up = (getattr(self, name)(x) for name in self.names)
                return gate.sigmoid() * up

        layers = nn.Linear(64, 8), nn.Linear(64, 8)
        both = Gated(["gate", "up"], layers), Gated(["w3", "w1"], layers)
        kernmark.assert_right(*both, inputs=rows_of(), passes="backward")
        both = nn.Embedding(50, 8), nn.Embedding(50, 8, sparse=True)
        kernmark.assert_right(*both, inputs=lambda: torch.randint(50, (20,)), passes="backward")
        with self.assertRaisesRegex(kernmark.Error, "a sparse or jagged tensor"):
            kernmark.compare(torch.Tensor.to_sparse, inputs=lambda: torch.randn(8, 8))

    def test_bad_input_says_what_to_do(self):
        with self.assertRaisesRegex(kernmark.Error, "requires_grad=True"):
            kernmark.compare(torch.sin, inputs=lambda: torch.randn(4), passes="backward")
        results = kernmark.compare(
            torch.sin, lambda x: x.detach().sin(), inputs=rows_of(), passes="both", **QUICK
        )
        self.assertIn("torch.autograd.Function", results[1].reason)
        split = nn.Sequential(nn.Linear(64, 4), nn.Linear(4, 8, bias=False))
        results = kernmark.compare(nn.Linear(64, 8), split, inputs=rows_of(), **QUICK)
        self.assertRegex(results[1].reason, r"`self.weight` \[8, 64\].*same parameters")
        jagged = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged)
        for tensor in (jagged, torch.eye(3).to_sparse()):
            with self.assertRaisesRegex(kernmark.Error, "sparse or jagged.*offsets"):
                kernmark.compare(torch.neg, inputs=tensor)

    def test_a_problems_candidate_has_its_gradients_checked(self):
        model = "import torch\nclass {}(torch.nn.Linear):\n    def forward(self, x): return {}\n"
        rest = (
            "def get_inputs(): return [torch.randn(8, 16)]\ndef get_init_inputs(): return [16, 4]\n"
        )
        with tempfile.TemporaryDirectory() as name:
            paths = [Path(name, f"{stem}.py") for stem in ("problem", "right", "frozen")]
            paths[0].write_text(model.format("Model", "super().forward(x).tanh()") + rest)
            paths[1].write_text(model.format("ModelNew", "(x @ self.weight.T + self.bias).tanh()"))
            paths[2].write_text(
                model.format("ModelNew", "(x @ self.weight.T + self.bias.detach()).tanh()")
            )
            results = kernmark.judge(paths[0], paths[1:], passes=PASSES, **QUICK)
        statuses = [row.status for row in results if row.variant != "reference"]
        self.assertEqual(statuses, ["ok", "ok", "ok", "wrong", "ok", "wrong"], results)


class Memory(unittest.TestCase):
    def test_a_calls_memory_is_what_it_allocates_at_its_peak(self):
        size = 1 << 18
        for make in (lambda: torch.rand(size), lambda: np.random.rand(size).astype("f4")):
            functions = {"steps": lambda x: abs(x + 1) + (x * 0), "lean": lambda x: x + 1}
            results = kernmark.compare(functions, inputs=make, **QUICK)
            self.assertAlmostEqual(results["lean"].call_memory_bytes / (4 * size), 1, delta=0.05)
            self.assertGreater(results["steps"].call_memory_bytes / (4 * size), 1.95)

    def test_a_backward_pass_is_charged_only_its_own(self):
        results = kernmark.compare(
            lambda x: x.exp().exp().exp(), inputs=rows_of(4096), passes=PASSES, **QUICK
        )
        self.assertEqual(
            [round(row.call_memory_bytes / (4 * 16 * 4096)) for row in results], [3, 2, 5]
        )


class Compiled(unittest.TestCase):
    def test_the_reference_is_compiled_on_request(self):
        results = kernmark.compare(
            {"eager": lambda x: x.sin() * 2}, inputs=lambda: torch.randn(64), compiled=True, **QUICK
        )
        self.assertEqual(results["compiled"].verification, "passed", results)
        self.assertNotIn("recompiled", results["compiled"].warnings)

    def test_compiling_again_while_timed_is_told(self):
        calls = []

        @torch.compile(backend="eager", dynamic=False)
        def inner(x, count):
            return x.sin() + 0 * count

        def counts(x):
            calls.append(0)
            return inner(x, len(calls))

        results = kernmark.compare(torch.sin, counts, inputs=lambda: torch.randn(8), **QUICK)
        self.assertIn("recompiled", results["counts"].warnings)


class Keywords(unittest.TestCase):
    def test_each_keyword_is_an_option_of_the_command(self):
        shown = subprocess.check_output([os.environ["KERNMARK_BINARY"], "run", "--help"], text=True)
        self.assertLessEqual(
            {own.replace("_", "-") for own in KEYWORDS}, set(re.findall(r"--([\w-]+)", shown))
        )

    def test_an_error_names_the_keyword(self):
        with self.assertRaisesRegex(kernmark.Error, "`cahce`; did you mean `cache`"):
            kernmark.compare(abs, inputs=1.0, cahce="cold")
        with self.assertRaisesRegex(kernmark.Error, "^[^-]*'cache='[^-]*$"):
            kernmark.compare(abs, inputs=1.0, cache="hot")

    def test_work_own_axes_dicts_and_the_figure_over_all_cases(self):
        def plain(x, y):
            return x + y

        def tiled(y, x, block):
            return torch.cat([a + b for a, b in zip(x.split(block), y.split(block), strict=True)])

        results = kernmark.compare(
            plain,
            tiled,
            inputs=lambda n: {"y": torch.rand(n), "x": torch.rand(n)},
            axes={"n": [512, 1024], "block": [2, 4]},
            work=lambda n: {"bytes": 12 * n},
        )
        self.assertEqual([row.variant for row in results], ["plain", "tiled", "tiled"] * 2)
        self.assertEqual([(own.cases, own.verdict) for own in results.overall], [(2, "slower")] * 2)
        self.assertAlmostEqual(results[1].speedup * results[1].ratio, 1)
        self.assertIn("B/s", str(results))
        self.assertNotRegex(str(results), "Rust|processes|--")

    def test_do_bench_gives_what_tritons_does(self):
        x, cleared = torch.randn(64, requires_grad=True), []

        def step():
            cleared.append(x.grad is None)
            x.sin().sum().backward()

        low, middle, high = kernmark.do_bench(step, 1, 5, [x], quantiles=[0, 0.5, 1])
        self.assertTrue(0 < low <= middle <= high < 100 and all(cleared[5:]))
        naps = kernmark.do_bench(
            lambda: subprocess.run(["sleep", "0.01"], check=True), rep=50, return_mode="all"
        )
        self.assertGreaterEqual(min(naps), 10)


class Asserts(unittest.TestCase):
    def test_pytest_sees_each_outcome_and_ends_with_a_summary(self):
        tests = """
import kernmark, numpy as np
def make(): return np.random.rand(64)
def slow(x): return [np.sin(x) for _ in range(100)][-1]
def test_right(): kernmark.assert_right(np.sin, slow, inputs=make)
def test_wrong(): kernmark.assert_right(np.sin, np.cos, inputs=make)
def test_faster(): kernmark.assert_faster(slow, np.sin, inputs=make, by=3)
def test_not_by_so_much(): kernmark.assert_faster(slow, np.sin, inputs=make, by=1000)
"""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "test_it.py").write_text(tests)
            done = subprocess.run(
                [sys.executable, "-B", "-m", "pytest", "-rf"],
                cwd=folder,
                capture_output=True,
                text=True,
                check=False,
            )
        self.assertEqual(
            re.findall(r"FAILED \S+::(\w+)", done.stdout),
            ["test_wrong", "test_not_by_so_much"],
            done.stdout,
        )
        self.assertRegex(
            done.stdout,
            r"(?s)= kernmark =.*test_wrong: cos wrong.*test_faster: sin passed, [\d.]+ times as fast",
        )


def tiny_gpt():
    config = transformers.GPT2Config(
        n_layer=2, n_embd=32, n_head=2, vocab_size=99, bos_token_id=0, eos_token_id=0
    )
    return transformers.GPT2LMHeadModel(config).eval()


class Models(unittest.TestCase):
    def test_operators_have_their_shapes_and_modules_and_serve_as_inputs(self):
        found = kernmark.operators(tiny_gpt(), torch.randint(99, (1, 12)))
        widest = next(own for own in found if own.name == "aten::addmm" and own.shapes[0] == (128,))
        self.assertEqual(
            (widest.shapes, widest.dtypes, widest.count),
            (((128,), (12, 32), (32, 128)), ("float32",) * 3, 2),
        )
        self.assertEqual(widest.modules, ("transformer.h.0.mlp.c_fc", "transformer.h.1.mlp.c_fc"))
        self.assertAlmostEqual(sum(own.share for own in found), 1)
        self.assertIn("transformer.h.*.mlp.c_fc", str(widest))
        kernmark.assert_right(torch.addmm, lambda b, x, w: x @ w + b, inputs=widest)

    def test_operators_include_those_of_a_backward_pass(self):
        layers = nn.Sequential(nn.Linear(8, 8), nn.GELU())
        found = kernmark.operators(lambda x: layers(x).sum().backward(), torch.randn(4, 8))
        self.assertLessEqual({"aten::mm", "aten::gelu_backward"}, {own.name for own in found})

    def test_a_hugging_face_model_is_a_function_with_its_cache_and_its_output_class(self):
        model = tiny_gpt()
        other = copy.deepcopy(model)
        other.transformer.h[1].attn.scaling = 1.0
        other.transformer.h[1].attn.scale_attn_weights = False

        def next_token():
            cache = model(torch.randint(99, (1, 9))).past_key_values
            return {"input_ids": torch.randint(99, (1, 1)), "past_key_values": cache}

        for inputs in (lambda: torch.randint(99, (1, 9)), next_token):
            with torch.no_grad(), contextlib.redirect_stderr(None):
                results = kernmark.compare(
                    {"model": model, "same": tiny_gpt(), "other": other}, inputs=inputs, **QUICK
                )
            self.assertEqual(
                [row.verification for row in results], ["reference", "passed", "failed"], results
            )

    def test_the_example_takes_distilgpt2_to_a_fused_kernel(self):
        example = Path(__file__).parents[2] / "examples/distilgpt2/fuse_gelu.py"
        done = subprocess.run(
            [sys.executable, "-B", example], capture_output=True, text=True, check=False
        )
        shown = r"(?s)aten::tanh\(float32\[1, 128, 3072\]\) +h\.\*\.mlp\.act.*pass=backward.*fused +python +passed.*patched +python.* passed +\d"
        self.assertRegex(done.stdout, shown, done.stderr)
