//! Python files, and Python steps of manifests, with the real libraries on the CPU.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::Value;

use crate::support::*;

const NUMPY: &str = "import numpy as np\nimport kernmark\n";
const TORCH: &str = "import torch\nimport kernmark\n";

const DOUBLING: &str = "
@kernmark.inputs(n=[2000])
def inputs(n):
    return np.random.default_rng().normal(size=n)

@kernmark.reference
def plain(x):
    return 2 * x
";

/// A `@kernmark.variant` for each definition.
fn variants(definitions: &[&str]) -> String {
    definitions.iter().map(|own| format!("\n@kernmark.variant\ndef {own}\n")).collect()
}

#[track_caller]
fn assert_passed(document: &Value, names: &[&str]) {
    for name in names {
        let row = row(document, name);
        assert_eq!(row["verification"], "passed", "{name}: {}", row["reason"]);
    }
}

#[test]
fn each_fault_costs_one_row_and_names_the_users_line() {
    let Some(folder) = with_frameworks() else { return };
    let faults = variants(&[
        "prints(x): print('{ hello'); return x + x",
        "changes(x): x *= 2; return x",
        "reshapes(x): return 2 * x[None]",
        "narrows(x): return (2 * x).astype('float32')",
        "forgets(x): 2 * x",
        "says(x): return 'two'",
        "unwritten(x): return np.empty_like(x)",
        "stale(x, kept={}): return kept.setdefault(id(x), 2 * x)",
        "raises(x): return np.linalg.inv(x)",
        "exits(x): raise SystemExit(0)",
        "crashes(x): __import__('ctypes').string_at(0)",
        "hangs_later(x, calls=[]):\n    calls.append(1)\n    while len(calls) > 2: pass\n    return 2 * x",
    ]);
    folder.write("f.py", format!("print('[ imported')\n{NUMPY}{DOUBLING}{faults}"));
    let run = folder.json(&format!("run f.py {QUICK} --timeout 2s"), 1);
    assert_passed(&run, &["prints"]);
    assert_eq!(row(&run, "prints")["id"], "f[n=2000]/prints@python");
    assert_ended(&run, "changes", "wrong", "changed the input `x`");
    assert_ended(&run, "reshapes", "wrong", "shape [1, 2000], expected [2000]");
    assert_ended(&run, "narrows", "wrong", "is f32, expected f64");
    assert_ended(&run, "forgets", "wrong", "returns nothing");
    assert_ended(&run, "says", "wrong", "no array or number (with Python 3.");
    assert_ended(&run, "unwritten", "wrong", "elements of `returned` are wrong");
    assert_ended(&run, "stale", "wrong", "on new inputs");
    assert_ended(&run, "raises", "failed", "f.py:38: def raises(x)");
    assert!(!row(&run, "raises")["reason"].as_str().unwrap().contains("-packages"));
    assert_ended(&run, "exits", "crashed", "SystemExit");
    assert_ended(
        &run,
        "crashes",
        "crashed",
        "(SIGSEGV) while running its first iteration, at f.py:44",
    );
    assert_ended(&run, "hangs_later", "timeout", "at f.py:49");
}

#[test]
fn a_file_that_cannot_be_read_names_the_cause_and_the_interpreter() {
    let Some(folder) = with_frameworks() else { return };
    let twice = format!("{DOUBLING}@kernmark.reference\ndef again(x): return x");
    for (text, cause) in [
        ("def f(:", "SyntaxError"),
        ("import absent_module", "No module named 'absent_module'"),
        ("@kernmark.reference\ndef f(x): return x", "no `inputs`"),
        (&twice, "`plain` and `again`"),
        (&DOUBLING.replace("2 * x", "{'a': object()}"), "`returned['a']` is of the type object"),
        (&DOUBLING.replace("return 2 * x", "pass"), "changes no input"),
        ("import os; os._exit(3)", "exit status 3"),
        (
            "import argparse as a; p = a.ArgumentParser(); p.add_argument('n'); p.parse_args()",
            "argparse",
        ),
        ("if __name__ == '__main__': kernmark.inputs(list)", "`if __name__`"),
        ("raise ValueError('lone \\udc80 half')", "lone ? half"),
    ] {
        folder.write("f.py", format!("{NUMPY}{text}\n"));
        folder.refuses("run f.py", &[cause, "bin/python3"]);
    }
    folder.write("f.py", format!("{NUMPY}{DOUBLING}"));
    folder.write("wide.py", b"\xff\xfex\0=\x001\0");
    folder.refuses("run wide.py", &["UTF-16"]);
    let latin = folder.path("").join(OsStr::from_bytes(b"caf\xe9.py"));
    std::fs::copy(folder.path("f.py"), &latin).unwrap();
    let said = folder.command("run").arg(latin).output().unwrap();
    assert_has(&String::from_utf8_lossy(&said.stderr), "must be in UTF-8");
    folder.refuses("run f.py --python ./absent", &["./absent", "--python"]);
    folder.refuses("run f.py --axis m=3", &["`m`"]);
    folder.refuses("run f.py --json f.py", &["would replace"]);
    folder.write("old/sitecustomize.py", "import sys; sys.version_info = (3, 8, 0)");
    folder.refuses("PYTHONPATH=old run f.py", &["too old", "bin/python3"]);
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_rows() {
    let Some(folder) = with_frameworks() else { return };
    folder.write("my-ké.py", format!("\u{feff}{NUMPY}{DOUBLING}").replace('\n', "\r\n"));
    let run = folder.json(&format!("run my-ké.py {QUICK}"), 0);
    assert_eq!(column(&run["results"], "id"), "my-ké[n=2000]/plain@python");
}

#[test]
fn tensors_may_be_strided_changed_in_place_and_of_any_type() {
    let Some(folder) = with_frameworks() else { return };
    let file = "
@kernmark.inputs(dtype=[torch.bfloat16, torch.float8_e4m3fn])
def inputs(dtype, device):
    wide = torch.randn(32, 64, device=device).to(dtype)
    return wide.t()[::2], torch.rand(32).expand(32, 32), torch.rand(8), float(torch.rand(())), 'sum'

@kernmark.work
def work(dtype):
    return {'bytes': 1024 * dtype.itemsize}

def answer(x, rows, state, scale):
    assert x.stride() == (2, 64) and rows.stride() == (0, 1)
    state.mul_(-1)
    y = x.float() * scale + rows
    return {'y': y.to(x.dtype), 'more': (y.abs().sum().item(), y.gt(2).nonzero(), torch.fft.fft(y))}

@kernmark.reference
def plain(x, rows, state, scale, mode):
    return answer(x, rows, state, scale)
";
    let others = variants(&[
        "same(*arguments): return answer(*arguments[:4])",
        "keeps_state(x, rows, state, scale, _): return answer(x, rows, state.clone(), scale)",
        "fixed_scale(x, rows, state, scale, _): return answer(x, rows, state, 0.0)",
    ]);
    folder.write("f.py", format!("{TORCH}{file}{others}"));
    let run =
        folder.json(&format!("run f.py {QUICK} --axis dtype=bf16,float8_e4m3fn,torch.float16"), 1);
    assert_eq!(column(&run["results"], "status"), ["ok ok wrong wrong"; 3].join(" "));
    assert_eq!(row(&run, "plain")["inputs"]["x"], "bf16[32, 32] python");
    assert_ended(&run, "keeps_state", "wrong", "`state`");
    assert!(row(&run, "same")["throughput"]["bytes_per_second"].is_f64());
}

#[test]
fn triton_numba_jax_and_a_c_extension_are_held_to_torch() {
    let Some(folder) = with_frameworks() else { return };
    let file = r#"
import os
os.environ["TRITON_INTERPRET"] = "1"
import jax, numba, triton, triton.language as tl
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <ATen/core/Tensor.h>
#include <torch/library.h>
at::Tensor twice(const at::Tensor &x) { return x.add(x); }
TORCH_LIBRARY(mine, m) { m.def("twice", &twice); }
"""
load_inline("mine", SOURCE, is_python_module=False, no_implicit_headers=True, extra_cflags=["-O0"])

@kernmark.inputs
def inputs(): return torch.randn(300)

@kernmark.reference
def eager(x): return 2 * x

@triton.jit
def kernel(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at, at < n), at < n)

@numba.njit
def by_numba(x): return x + x

by_jax = jax.jit(lambda x: 2 * x)

def launch(x, blocks):
    y = torch.empty_like(x)
    kernel[(blocks,)](x, y, len(x), BLOCK=128)
    return y
"#;
    let others = variants(&[
        "in_triton(x): return launch(x, 3)",
        "no_tail(x): return launch(x, 2)",
        "in_numba(x): return by_numba(x.numpy())",
        "in_jax(x): return by_jax(x.numpy())",
        "in_cpp(x): return torch.ops.mine.twice(x)",
    ]);
    folder.write("f.py", format!("{TORCH}{file}{others}"));
    // The compiler takes longer than this.
    let run = folder.json(&format!("run f.py {QUICK} --timeout 1s"), 1);
    assert_passed(&run, &["in_triton", "in_numba", "in_jax", "in_cpp"]);
    assert_ended(&run, "no_tail", "wrong", "44 of 300");
    assert_eq!(row(&run, "in_triton")["build"]["triton"], "3.9.0");
}

#[test]
fn a_file_that_starts_threads_is_imported_afresh_with_the_same_weights() {
    let Some(folder) = with_frameworks() else { return };
    let file = "
import jax, os
WEIGHTS = jax.numpy.asarray(np.random.rand(64))
IMPORTER = os.getpid()

@kernmark.inputs
def inputs(): return jax.numpy.asarray(np.random.rand(64))

@kernmark.reference
def plain(x): return x * WEIGHTS
";
    let other = variants(&["again(x): assert IMPORTER == os.getpid(); return WEIGHTS * x"]);
    folder.write("f.py", format!("{NUMPY}{file}{other}"));
    assert_passed(&folder.json(&format!("run f.py {QUICK}"), 0), &["again"]);
}

/// As CuPy does, it makes its generator at the first use, from `CUPY_SEED` or else by chance.
const CUPY: &str = "import os, types, numpy
_generator = types.SimpleNamespace(_random_states={})
def rand(n):
    seed = os.environ.get('CUPY_SEED')
    return _generator._random_states.setdefault(0, numpy.random.RandomState(seed and int(seed))).rand(n)
random = types.SimpleNamespace(_generator=_generator, rand=rand)
cuda = types.SimpleNamespace(is_available=lambda: False)
";

#[test]
fn a_cards_generators_are_seeded_before_a_file_draws_from_them() {
    let Some(folder) = with_frameworks() else { return };
    folder.write("cupy.py", CUPY);
    let file = "import threading, cupy
threading.Thread(target=threading.Event().wait, daemon=True).start()
assert torch.cuda._lazy_seed_tracker.manual_seed_all_cb, 'a card would open unseeded'
weights = torch.tensor(cupy.random.rand(50))
kernmark.inputs(lambda: torch.rand(50))
@kernmark.reference
def plain(x): return x * weights + cupy.random.rand(1)[0]
";
    let again = variants(&["again(x): return cupy.random.rand(1)[0] + weights * x"]);
    folder.write("f.py", format!("{TORCH}{file}{again}"));
    let run = folder.json(&format!("run f.py {QUICK}"), 0);
    assert_passed(&run, &["again"]);
    assert_has(&warnings_of(&run, "again"), "random-reference");
}

#[test]
fn seeding_a_random_reference_is_no_part_of_its_time() {
    let Some(folder) = with_frameworks() else { return };
    let file = "import time
def slow_seed(seed, real=np.random.seed): time.sleep(0.02); real(seed)
np.random.seed = slow_seed
kernmark.inputs(lambda: np.random.rand(4))
@kernmark.reference
def plain(x): return x + np.random.rand(4)
";
    let again = variants(&["again(x): return np.random.rand(4) + x"]);
    folder.write("f.py", format!("{NUMPY}{file}{again}"));
    let run = folder.json("run f.py --time 1ms --warmup 1 --values same", 0);
    assert_passed(&run, &["again"]);
    let time = &row(&run, "again")["time"];
    assert!(time["min_ns"].as_f64() < Some(200e3), "{time}");
}

#[test]
fn tf32_is_off_unless_the_file_or_an_option_asks_for_it() {
    let Some(folder) = with_frameworks() else { return };
    let file = "kernmark.inputs(lambda: torch.rand(50))
@kernmark.reference
def plain(x): raise ValueError(f'{torch.backends.cudnn.allow_tf32} in cuDNN')
";
    for (setting, option, expected) in [
        ("", "", "False in"),
        ("", "--precision tf32", "True in"),
        ("torch.backends.cudnn.allow_tf32 = True\n", "", "True in"),
    ] {
        folder.write("f.py", format!("{TORCH}{setting}{file}"));
        assert_ended(&folder.json(&format!("run f.py {option}"), 1), "plain", "failed", expected);
    }
}

#[test]
fn a_slow_first_call_is_made_once_and_not_held_to_the_time_out() {
    let Some(folder) = with_frameworks() else { return };
    let compiles = "compiles(x, done=[]):
    if not done:
        done.append(open('first calls', 'a').write('.'))
        __import__('time').sleep(3)
    return x + x";
    folder.write("f.py", format!("{NUMPY}{DOUBLING}{}", variants(&[compiles])));
    let run = folder.json("run f.py --timeout 2s", 0);
    let slow = row(&run, "compiles");
    assert!(
        slow["first_run_ns"].as_f64().unwrap() >= 3e9
            && slow["time"]["median_ns"].as_f64().unwrap() < 3e7
    );
    assert_eq!(folder.read("first calls"), ".");
    assert!(slow["samples"].as_array().unwrap().len() >= 3);
    assert_has(&warnings_of(&run, "compiles"), "one-process");
    assert!(!warnings_of(&run, "plain").contains("one-process"));
}

#[test]
fn a_function_that_remembers_is_timed_on_new_values() {
    let Some(folder) = with_frameworks() else { return };
    let file = "
import functools, time
@kernmark.inputs
def inputs(): return np.random.rand(16)

def slowly(raw):
    time.sleep(0.002)
    return np.frombuffer(raw) + 1
remembered = functools.cache(slowly)

@kernmark.reference
def plain(x): return slowly(x.tobytes())
";
    let other = variants(&["remembers(x): return remembered(x.tobytes())"]);
    folder.write("f.py", format!("{NUMPY}{file}{other}"));
    let run = folder.json("run f.py", 0);
    assert_eq!(column(&run["results"], "values"), "new new");
    assert!(row(&run, "remembers")["time"]["median_ns"].as_f64().unwrap() >= 2e6);

    folder.edit("f.py", "f.py", "np.random.rand(16)", "np.random.default_rng(0).random(16)");
    assert_has(
        &warnings_of(&folder.json(&format!("run f.py {QUICK}"), 0), "remembers"),
        "not-probed",
    );
}

#[test]
fn inputs_that_are_a_global_array_are_not_spoilt_by_a_sort_in_place() {
    let Some(folder) = with_frameworks() else { return };
    let file = "
X = np.random.rand(100)
@kernmark.inputs
def inputs(): return X
@kernmark.reference
def plain(x): x.sort()
";
    folder.write(
        "f.py",
        format!("{NUMPY}{file}{}", variants(&["idle(x): pass", "too(x): x[:] = sorted(x)"])),
    );
    let run = folder.json(&format!("run f.py {QUICK}"), 1);
    assert_eq!(column(&run["results"], "status"), "ok wrong ok");
}

#[test]
fn a_small_answer_must_follow_single_elements() {
    let Some(folder) = with_frameworks() else { return };
    let file = "
@kernmark.inputs
def inputs(): return np.random.rand(1 << 20).astype('float32')
@kernmark.reference
def plain(x): return x.max()
";
    let others = variants(&[
        "most(x): return x[:-64].max()",
        "halves(x): return x.reshape(2, -1).max(1).max()",
    ]);
    folder.write("f.py", format!("{NUMPY}{file}{others}"));
    let run = folder.json(&format!("run f.py {QUICK}"), 1);
    assert_ended(&run, "most", "wrong", "planted");
    assert_passed(&run, &["halves"]);

    // Inputs with a structure of their own keep it, since a right variant may count on it.
    let unit_rows =
        "x = np.random.randn(4, 4096); return x / np.linalg.norm(x, axis=1, keepdims=True)";
    let file = file.replace("return np.random.rand(1 << 20).astype('float32')", unit_rows);
    let file = file.replace("x.max()", "x.max(1) / np.linalg.norm(x, axis=1)");
    folder.write("f.py", format!("{NUMPY}{file}{}", variants(&["knows(x): return x.max(1)"])));
    folder.json(&format!("run f.py {QUICK}"), 0);
}

#[test]
fn a_profile_has_the_operators_of_a_torch_function() {
    let Some(folder) = with_frameworks() else { return };
    let file = "@kernmark.inputs\ndef inputs(): return torch.randn(64, 64)\n\
                @kernmark.reference\ndef plain(x): return torch.softmax(x @ x, -1)\n";
    folder.write("f.py", format!("{TORCH}{file}"));
    let run = folder.json(&format!("run f.py {QUICK} --profile --cache cold"), 0);
    assert_eq!(column(&row(&run, "plain")["layers"], "name"), "aten::matmul aten::softmax");
    assert_has(&column(&row(&run, "plain")["timeline"], "name"), "aten::mm");
}

#[test]
fn a_manifest_checks_c_against_torch_and_python_against_both() {
    let Some(folder) = with_frameworks() else { return };
    folder.kernels("m", X_TO_Y, "K(in_c) { EACH y[i] = 2 * x[i]; }", &["in_c"]);
    folder.write("k.py", "import torch\ndef scale(x, by): return by * x\n");
    let mut manifest = folder.read("m.toml").replace("reference = 'in_c'", "reference = 'returns'");
    manifest = manifest.replace("n = [1000]", "n = [1000]\nparts = [2]");
    for (name, keys) in [
        ("returns", "call = 'y = scale(x, 2)'"),
        ("writes", "setup = 'two = torch.full([n], 2.0)'\ncall = 'torch.mul(x, two, out=y)'"),
        ("half", "call = 'y[: n // parts] = 2 * x[: n // parts]'"),
        ("past", "call = 'y.as_strided([n + 1], [1]).fill_(0)[:n] = 2 * x'"),
        ("typo", "call = 'y = scael(x, 2)'"),
    ] {
        manifest += &format!("[[variants.{name}]]\nsource = {{ python = 'k.py' }}\n{keys}\n");
    }
    folder.write("m.toml", manifest);
    let run = folder.json(&format!("run m.toml {QUICK}"), 1);
    assert_passed(&run, &["in_c", "writes"]);
    assert_ended(&run, "half", "wrong", "500 of 1000");
    assert_ended(&run, "past", "wrong", "past the end of `y`, at index 1000");
    assert_ended(&run, "typo", "failed", "m.toml:");
    let checks = folder.json("check m.toml --backend python", 1);
    assert_eq!(column(&checks["checks"], "status"), "ok ok ok ok failed");
}

#[test]
fn against_and_resume_follow_the_users_imports() {
    let Some(folder) = with_frameworks() else { return };
    let folder = folder.with("PYTHONDONTWRITEBYTECODE", "1");
    folder.write(
        "src/mine/__init__.py",
        "import time\ndef twice(x): time.sleep(0.01); return 2 * x\n",
    );
    let file = DOUBLING.replace("2 * x", "mine.twice(x)").replace("[2000]", "[20, 30]");
    folder.write("bench/f.py", format!("{NUMPY}import mine\n{file}"));
    for line in
        ["init -q", "add src bench", "-c user.name=t -c user.email=t@example.org commit -qm first"]
    {
        assert!(folder.command_of("git", line).status().unwrap().success());
    }
    folder.edit("src/mine/__init__.py", "src/mine/__init__.py", "time.sleep(0.01); ", "");
    // As an editable install does.
    let source = folder.path("src");
    let folder = folder.with("PYTHONPATH", source);
    let run = folder.json(&format!("run bench/f.py --against HEAD --axis n=20 {QUICK}"), 0);
    assert!(run["comparisons"][0]["ratio"].as_f64().unwrap() < 0.01);
    assert!(!warnings_of(&run, "plain").contains("different-answer"));

    let line = format!("run bench/f.py {QUICK} --json r.json");
    assert_eq!(folder.kernmark(&line).status, Some(0));
    assert_eq!(folder.kernmark(&format!("{line} --resume")).status, Some(0));
    folder.edit("src/mine/__init__.py", "src/mine/__init__.py", "2 * x", "x + x");
    folder.refuses(&format!("{line} --resume"), &["mine/__init__.py"]);
}

#[test]
fn each_count_of_threads_reaches_numpys_blas() {
    let Some(folder) = with_frameworks() else { return };
    let file = "import threadpoolctl
kernmark.inputs(lambda: np.random.rand(4))
@kernmark.reference
def plain(x):
    blas = threadpoolctl.ThreadpoolController().select(user_api='blas').info()
    print(blas[0]['num_threads'], file=open('counts', 'a'))
    return x @ x
";
    folder.write("f.py", format!("{NUMPY}{file}"));
    folder.json("run f.py --threads 1,2 --count 1 --warmup 0 --values same", 0);
    let counts = folder.read("counts");
    assert!(counts.contains('1') && counts.contains('2'), "{counts}");
}

#[test]
fn what_is_too_large_or_cannot_be_waited_for_is_refused() {
    let Some(folder) = with_frameworks() else { return };
    for (inputs, cause) in [
        ("(lambda: torch.rand(1).expand(10**6, 10**6))", "inputs take 4,000.0 GB"),
        ("(n=range(10**6))(lambda n: torch.rand(n))", "past the limit"),
        ("(lambda: torch.empty(4, device='meta'))", "cannot wait for a tensor on `meta`"),
    ] {
        let file = format!("{TORCH}kernmark.inputs{inputs}\nkernmark.reference(torch.sum)\n");
        folder.write("f.py", file);
        folder.refuses("run f.py", &[cause]);
    }
}

#[test]
fn a_file_may_lie_in_a_package_and_start_a_pool_whatever_its_name() {
    let Some(folder) = with_frameworks() else { return };
    folder.write("own/__init__.py", "");
    folder.write("own/factors.py", "TWO = 2");
    let relative = variants(&["mine(x): return TWO * x"]);
    folder.write("own/f.py", format!("from .factors import TWO\n{NUMPY}{DOUBLING}{relative}"));
    assert_passed(&folder.json(&format!("run own/f.py {QUICK}"), 0), &["mine"]);

    let pooled = variants(&["mine(x, pools=[]):
    pools += [] if pools else [__import__('multiprocessing').get_context('spawn').Pool(1)]
    return pools[0].apply(plain, [x])"]);
    for name in ["1-first.py", "v1.2.py"] {
        folder.write(name, format!("{NUMPY}{DOUBLING}{pooled}"));
        assert_passed(&folder.json(&format!("run {name} {QUICK} --timeout 10s"), 0), &["mine"]);
    }
}

#[test]
fn a_run_leaves_no_file_behind_and_keeps_only_the_end_of_what_is_printed() {
    let Some(folder) = with_frameworks() else { return };
    let file = "import glob, os, tempfile
kept = tempfile.TemporaryDirectory()
print('a line\\n' * 10**6, flush=True)
assert all(os.path.getsize(log) < 10**5 for log in glob.glob('temporary/*/python-*/log'))
kernmark.inputs(lambda: torch.rand(200, 200))
@kernmark.reference
def plain(x): print(os.getpid(), file=open('pids', 'a')); return x @ x
";
    folder.write("f.py", format!("{TORCH}{file}"));
    std::fs::create_dir(folder.path("temporary")).unwrap();
    let mut command = folder.command(&format!("OMP_NUM_THREADS=2 run f.py {QUICK}"));
    let said = command.env("TMPDIR", folder.path("temporary")).output().unwrap();
    assert!(said.status.success(), "{}", String::from_utf8_lossy(&said.stderr));

    let names = |path: &Path| -> Vec<_> {
        path.read_dir()
            .unwrap()
            .map(|own| own.unwrap().file_name().into_string().unwrap())
            .collect()
    };
    let mut left = names(&folder.path("temporary"));
    left.retain(|name| !name.starts_with("torchinductor"));
    let pids = folder.read("pids");
    let is_its = |name: &String| pids.lines().any(|pid| name.contains(&format!("_LIB_{pid}_")));
    left.extend(names(Path::new("/dev/shm")).into_iter().filter(is_its));
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn the_file_that_init_writes_runs() {
    let Some(folder) = with_frameworks() else { return };
    assert_has(&folder.kernmark("init --python mine").out, "kernmark run mine/softmax.py");
    let run = folder.json(&format!("run mine/softmax.py {QUICK}"), 0);
    assert_eq!(column(&run["results"], "verification"), "reference passed passed");
}

#[test]
fn the_triton_example_is_right_in_the_interpreter() {
    let Some(folder) = with_frameworks() else { return };
    folder.link("softmax.py", example("triton/softmax.py"));
    let run = folder.json(
        "TRITON_INTERPRET=1 run softmax.py --count 1 --warmup 1 --axis rows=4 --variant fused",
        0,
    );
    assert_passed(&run, &["fused"]);
}

const REPORT: &str = r#"
import torch, triton

@triton.testing.perf_report(triton.testing.Benchmark(
    x_names=["n"], x_vals=[64, 256], line_arg="way", plot_name="squares", args={"rows": 8},
    line_vals=["product", "power", "cube", "untimed", "second", "sum"],
    line_names=["Product", "Power", "Cube", "Untimed", "Second", "Sum"],
))
def benchmark(rows, n, way):
    x = torch.randn(rows, n)
    lines = {"product": lambda: x * x, "power": lambda: x**2, "cube": lambda: x**3}
    if way in ("second", "sum"):
        first, second, _ = (triton.testing.do_bench(lines[own]) for own in ("cube", "power", "cube"))
        return 1 / second if way == "second" else first + second
    return triton.testing.do_bench(lines[way]) if way in lines else float("nan")

benchmark.run(show_plots=True)
"#;

#[test]
fn a_file_of_perf_report_functions_runs_as_it_is() {
    let Some(folder) = with_frameworks() else { return };
    folder.write("report.py", REPORT);
    let run = folder.json(&format!("run report.py {QUICK}"), 1);
    assert_eq!(run["results"].as_array().unwrap().len(), 12);
    assert_eq!(row(&run, "Power")["id"], "squares[n=64]/Power@python");
    assert_passed(&run, &["Power", "Second"]);
    assert_ended(&run, "Sum", "failed", "calls `do_bench` 3 times");
    let cube = row(&run, "Cube");
    assert!(cube["verification"] == "unverified" && cube["time"].is_object(), "{cube}");
    assert_ended(&run, "Untimed", "failed", "never calls `do_bench`");
}

/// `compare`, `judge` and the timing on a card are tested from Python.
#[test]
fn the_package_passes_its_own_tests() {
    let Some(folder) = with_frameworks() else { return };
    let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("../backend-python");
    let mut command =
        folder.command_of(vendored("KERNMARK_FRAMEWORKS").unwrap(), "-B -m unittest discover -v");
    command.arg(package.join("tests")).env("PYTHONPATH", package.join("python"));
    let done = command.env("KERNMARK_BINARY", env!("CARGO_BIN_EXE_kernmark")).output().unwrap();
    let said = String::from_utf8_lossy(&done.stderr);
    assert!(done.status.success(), "{said}");
    said.lines().filter(|line| line.contains("... skipped")).for_each(skip);
}
