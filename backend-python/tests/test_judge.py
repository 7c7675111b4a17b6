import concurrent.futures
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import safetensors.torch
import torch

import kernmark

QUICK = {"count": 4, "warmup": 1}
EXAMPLES = Path(__file__).parents[2] / "examples"

PROBLEM = """
import torch
n = 64
class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x) * 2
def get_inputs(): return [torch.randn(8, n)]
def get_init_inputs(): return []
"""


def candidate(*body, above=""):
    lines = "".join(f"        {line}\n" for line in body)
    return f"import torch, os\n{above}\nclass ModelNew(torch.nn.Module):\n    def forward(self, x):\n{lines}"


RIGHT = candidate("return (x + x).clamp(min=0)")


def descendants(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(own) for task in tasks for own in task.read_text().split()]
    return children + [own for child in children for own in descendants(child)]


def naming(folder):
    """The processes whose command line has this folder."""
    found = []
    for line in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [line.parent.name] * (os.fsencode(folder) in line.read_bytes())
        except OSError:
            pass
    return found


class InAFolder(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        cls.problem = cls.write("doubled.py", PROBLEM)
        cls.judge = kernmark.Judge(workers=2, **QUICK)
        cls.addClassCleanup(cls.judge.close)

    @classmethod
    def write(cls, name, text):
        path = cls.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if isinstance(text, str) else json.dumps(text))
        return path


class Staying(InAFolder):
    def test_threads_get_their_own_candidates_rows(self):
        sources = [RIGHT, candidate("return x * 2"), candidate("os.abort()"), "def broken(:", RIGHT]
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            rows = list(pool.map(lambda own: self.judge(self.problem, source=own), sources))
        self.assertEqual([row.status for row in rows], ["ok", "wrong", "crashed", "failed", "ok"])
        self.assertIn(
            "ModelNew", self.judge(self.problem, source='{"code": "import torch"}').reason
        )
        self.assertGreater(rows[0].speedup, 0)
        self.assertRegex(rows[0].feedback, r"Its time goes to: \d+% aten::(add|clamp)")
        self.assertRegex(rows[3].feedback, r"(?s)SyntaxError.*candidate.py:1: def broken\(:")

    def test_feedback_has_frames_places_and_what_was_printed_within_bounds(self):
        above = "def helper(x):\n    print('x' * 100000, 'the end')\n    return x[99]"
        row = self.judge(self.problem, source=candidate("return helper(x)", above=above))
        self.assertRegex(
            row.feedback,
            r"(?s)IndexError.*in forward: return helper.*4, in helper: return x\[99\].*the end",
        )
        self.assertTrue(len(row.feedback) < 4000 and "\n" not in row.reason)
        row = self.judge(
            self.problem, source=candidate("y = x.relu() * 2", "y[:, 56:] = -1", "return y")
        )
        self.assertIn("the last 8 columns", row.feedback)

    def test_feedback_reaches_the_line_of_a_triton_kernel(self):
        kernel = (
            "import triton, triton.language as tl\n@triton.jit\n"
            "def kernel(x, y):\n    at = tl.arange(0, 512)\n    tl.store(y + at, {})"
        )
        launch = "y = torch.empty_like(x)", "kernel[(1,)](x, y)", "return y"
        row = self.judge(
            self.problem, source=candidate(*launch, above=kernel.format("tl.lode(x + at)"))
        )
        self.assertIn("candidate.py:6, in kernel: tl.store(y + at, tl.lode(x + at))", row.feedback)
        row = self.judge(
            self.problem,
            source=candidate(*launch, above=kernel.format("2 * tl.maximum(tl.load(x + at), 0)")),
        )
        self.assertTrue(row.status == "ok" and "interpreted" in row.warnings, row)

    def test_right_answers_are_kept_until_the_problem_changes_and_a_wrong_candidate_times_nothing(
        self,
    ):
        calls = self.folder / "calls"
        counted = PROBLEM.replace(
            "        return", f"        open({str(calls)!r}, 'a').write('.')\n        return"
        )
        problem = self.write("counted/problem.py", counted)
        with kernmark.Judge() as judge:
            wrong = candidate("return torch.full_like(x, torch.nan)")
            self.assertEqual(judge(problem, source=wrong).status, "wrong")
            before = calls.stat().st_size
            self.assertEqual(judge(problem, source=wrong).status, "wrong")
            self.assertEqual(calls.stat().st_size, before)
            problem.write_text(counted.replace("* 2", "* 3"))
            self.assertEqual(judge(problem, source=RIGHT).status, "wrong")

    def test_crashes_and_hangs_leave_nothing_behind(self):
        def held(judge):
            pid = judge._all[0].process.pid
            return len(descendants(pid)), len(os.listdir(f"/proc/{pid}/fd"))

        hangs = candidate(
            "self.calls = getattr(self, 'calls', 0) + 1",
            "while self.calls > 2: pass",
            "return x.relu() * 2",
        )
        with kernmark.Judge(timeout="1s", **QUICK) as judge:
            judge(self.problem, source=RIGHT)
            before = held(judge)
            statuses = [
                judge(self.problem, source=own).status
                for own in (hangs, candidate("os._exit(0)"), RIGHT)
            ]
            self.assertEqual((statuses, held(judge)), (["timeout", "crashed", "ok"], before))

    def test_a_judge_whose_caller_dies_leaves_no_process(self):
        scratch, started = self.folder / "scratch", self.folder / "started"
        scratch.mkdir()
        problem = self.write(
            "dies/problem.py",
            PROBLEM.replace(
                "        return", f"        open({str(started)!r}, 'a')\n        return"
            ),
        )
        code = f"import kernmark; kernmark.Judge()({str(problem)!r}, source={candidate('while True: pass')!r})"
        with subprocess.Popen(
            [sys.executable, "-B", "-c", code], env=os.environ | {"TMPDIR": str(scratch)}
        ) as caller:
            while not started.exists() and caller.poll() is None:
                time.sleep(0.05)
            self.assertTrue(naming(scratch))
            caller.send_signal(signal.SIGKILL)
        for _ in range(600):
            if naming(scratch) or any(scratch.iterdir()):
                time.sleep(0.05)
        self.assertEqual((naming(scratch), list(scratch.iterdir())), ([], []))

    def test_the_example_for_ray_runs_on_a_cluster_of_its_own(self):
        """Ray listens on every address, so it gets a network that has only the loopback."""
        script = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 0x41))
os.execv(sys.executable, [sys.executable, "-B", *sys.argv[1:]])
"""
        isolated = ["unshare", "--user", "--map-root-user", "--net"]
        if subprocess.run([*isolated, "true"], check=False).returncode:
            self.skipTest("this system gives no network namespace")
        files = [
            self.write("ray/right.py", RIGHT),
            self.write("ray/wrong.py", candidate("return x")),
        ]
        with tempfile.TemporaryDirectory(dir="/tmp") as short:
            done = subprocess.run(
                [
                    *isolated,
                    sys.executable,
                    "-c",
                    script,
                    EXAMPLES / "ray/judge_on_ray.py",
                    self.problem,
                    *files,
                ],
                env=os.environ
                | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": short, "RAY_ADDRESS": "local"},
                capture_output=True,
                text=True,
                check=False,
                timeout=600,
            )
        self.assertRegex(done.stdout, r"(?s)right.py: ok\. .*wrong.py: wrong\. ", done.stderr)


DEFINITION = {
    "name": "gather_scale",
    "axes": {
        "rows": {"type": "var"},
        "half": {"type": "const", "value": 16},
        "width": {"type": "expr", "expression": "2 * half"},
    },
    "inputs": {
        "table": {"shape": ["rows", "width"], "dtype": "float32"},
        "order": {"shape": ["rows"], "dtype": "int64"},
        "offset": {"shape": ["width"], "dtype": "float32"},
        "scale": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"out": {"shape": ["rows", "width"], "dtype": "float32"}},
    "custom_inputs_entrypoint": "make",
    "reference": "import torch\ndef make(axes, device): return {'order': torch.randperm(axes['rows'])}\n"
    "def run(table, order, offset, scale): return table[order] * scale + offset",
}


def workload(rows, tensors="blob/offset.safetensors", **tolerance):
    inputs = {
        "table": {"type": "random"},
        "order": {"type": "custom"},
        "offset": {"type": "safetensors", "path": tensors, "tensor_key": "k"},
        "scale": {"type": "scalar", "value": 0.5},
    }
    return (
        json.dumps(
            {"uuid": str(rows), "axes": {"rows": rows}, "inputs": inputs, "tolerance": tolerance}
        )
        + "\n"
    )


def solution(statement, path="lib/help.py", **spec):
    main = f"from .lib.help import gathered\ndef go(table, order, offset, scale, out):\n    {statement}"
    sources = {
        "main.py": main,
        path: "def gathered(table, order): return table.index_select(0, order)",
    }
    return {
        "definition": "gather_scale",
        "spec": {"languages": ["pytorch"], "entry_point": "main.py::go"} | spec,
        "sources": [{"path": name, "content": text} for name, text in sources.items()],
    }


class Suites(InAFolder):
    def define(self, name, workloads, definition=DEFINITION):
        self.write(f"{name}/definition.json", definition)
        self.write(f"{name}/workload.jsonl", workloads)
        (self.folder / "blob").mkdir(exist_ok=True)
        safetensors.torch.save_file(
            {"k": torch.arange(32.0)}, self.folder / "blob/offset.safetensors"
        )
        return self.folder / name

    def test_a_definition_has_each_kind_of_input_and_its_workloads_own_rule(self):
        problem = self.define("one", workload(8) + workload(16, required_matched_ratio=1))
        whole = "out[:] = gathered(table, order) * scale + offset"
        solutions = {
            "right": solution(whole),
            "nearly": solution(whole + "; out[0, 0] += 1"),
            "leaves": solution(whole, path="../help.py"),
            "cuda": solution(whole, languages=["cuda_cpp"]),
        }
        files = [self.write(f"solutions/{name}.json", own) for name, own in solutions.items()]
        results = kernmark.judge(problem, files, **QUICK)
        found = {name: [row for row in results if row.variant == name] for name in solutions}
        statuses = {name: " ".join(row.status for row in rows) for name, rows in found.items()}
        self.assertEqual(
            statuses,
            {
                "right": "ok ok",
                "nearly": "ok wrong",
                "leaves": "failed failed",
                "cuda": "skipped skipped",
            },
            results,
        )
        self.assertEqual(
            ["passed-by-its-suite" in found[name][0].warnings for name in ("right", "nearly")],
            [False, True],
        )
        self.assertIn("1 of 512 elements outside", found["nearly"][1].reason)
        self.assertIn("`../help.py` leaves", found["leaves"][0].reason)
        self.assertEqual((results.score["problems"], results.score["correct"]), (1, 1))

    def test_a_suites_rule_judges_the_timed_calls_too(self):
        source = """
import pathlib
marker, calls = pathlib.Path.home() / "has been checked", []
is_timed = marker.exists()
marker.touch()
def run(table, order, offset, scale):
    calls.append(0)
    return table if is_timed and len(calls) in (4, 5) else table[order] * scale + offset
"""
        row = self.judge(self.define("timed", workload(8)), source=source)
        self.assertRegex(row.reason, "^in a timed call: by its suite's rule")

    def test_a_problem_that_is_malformed_costs_only_itself(self):
        four_bits = DEFINITION | {
            "name": "b",
            "outputs": {"out": {"shape": [], "dtype": "float4_e2m1"}},
        }
        self.define("many/a", workload(4))
        self.define("many/b", workload(4), four_bits)
        self.define("many/c", workload(4), "{")
        self.define("many/d", workload(4, "absent.safetensors"), DEFINITION | {"name": "d"})
        files = [
            self.write(f"for_many/{name}.py", DEFINITION["reference"])
            for name in ("gather_scale", "b", "c", "d")
        ]
        results = kernmark.judge(self.folder / "many", files, verify_only=True)
        reasons = [row.reason or "" for row in results if row.variant == "reference"]
        for reason, part in zip(
            reasons[1:], ["float4_e2m1", "c/definition.json", "absent.safetensors"], strict=True
        ):
            self.assertIn(part, reason)
        self.assertEqual((results.score["problems"], results.score["correct"]), (4, 1))

    def task(self, name, device):
        self.write("shared.py", "LIMIT = 1e-4")
        reference = f"""
import torch
from utils import LIMIT
def generate_input(n, seed):
    a = torch.randn(n, n, device={device!r}, generator=torch.Generator({device!r}).manual_seed(seed))
    return a @ a.T + torch.eye(n)
def ref_kernel(data): return torch.linalg.cholesky(data), data.trace()
def check_implementation(data, output):
    return (output[0] @ output[0].T - data).abs().max() < LIMIT * len(data), "it is no factor"
"""
        self.write(f"{name}/reference.py", reference)
        listed = """
files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "utils.py", "source": "../shared.py"}
  - {"name": "reference.py", "source": "reference.py"}
tests:
  - {"n": 3, "seed": 1}
benchmarks:
  - n: 8
    seed: 2
  - {"n": 16, "seed": 3}
"""
        return self.write(f"{name}/task.yml", listed).parent

    def test_a_task_is_judged_by_its_own_check_and_timed_on_its_benchmarks(self):
        submission = "import torch\ndef custom_kernel(data): return {}, data.trace()"
        forms = {
            "negated": "-torch.linalg.cholesky(data)",
            "upper": "torch.linalg.cholesky(data).T",
        }
        files = [
            self.write(f"submissions/{name}.py", submission.format(own))
            for name, own in forms.items()
        ]
        results = kernmark.judge(self.task("factor", "cpu"), files, **QUICK)
        rows = [row for row in results if row.variant == "negated"]
        self.assertEqual(
            [(row.verification, row.median_ns is None) for row in rows],
            [("passed", True), ("passed", False), ("passed", False)],
            results,
        )
        self.assertEqual([(own.variant, own.cases) for own in results.overall], [("negated", 2)])
        self.assertIn("it is no factor", self.judge(self.folder / "factor", files[1]).reason)
        row = self.judge(self.task("on_a_card", "cuda"), files[0])
        self.assertTrue(row.status == "skipped" and "`cuda`" in row.reason, row)
