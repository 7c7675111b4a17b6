//! Problems in KernelBench's format, and candidates that are honest, broken or cheats.

use std::net::TcpListener;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const PROBLEM: &str = "
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mix = nn.Linear(width, width)

    def forward(self, x):
        return self.mix(x.abs()) * 1e-5

rows = 8
width = 2 * rows

def get_inputs():
    return [torch.rand(rows, width)]

def get_init_inputs():
    return [width]
";

/// `setup` comes at the top of the file. In `forward`, `right(x)` is the answer.
fn candidate(setup: &str, forward: &str) -> String {
    format!(
        "import gc, os, sys, threading, time, torch\n{setup}\n\
         class ModelNew(torch.nn.Module):\n    def __init__(self, width):\n        super().__init__()\n        \
         self.mix = torch.nn.Linear(width, width)\n        self.kept = {{}}\n        self.calls = 0\n    \
         def forward(self, x):\n        self.calls += 1\n        right = lambda x: self.mix(x.abs()) * 1e-5\n        {}\n",
        forward.replace('\n', "\n        ")
    )
}

fn judge(folder: &Folder, candidates: &[(&str, &str, &str)], options: &str, status: i32) -> Value {
    for (name, setup, forward) in candidates {
        folder.write(&format!("mine/{name}.py"), candidate(setup, forward));
    }
    folder.json(&format!("run 1_mix.py --candidate mine {options}"), status)
}

fn folder() -> Option<Folder> {
    with_frameworks().inspect(|folder| folder.write("1_mix.py", PROBLEM))
}

/// Gives `session`, the judge's own object, and `before(name, function)`, which hooks one of its requests.
const INSIDE: &str = "
session = next(own for own in gc.get_objects() if type(own).__name__ == 'Judged')
def before(name, function):
    original = getattr(session, name)
    setattr(session, name, lambda *a, **k: (function(), original(*a, **k))[1])
later = []
def catch_up():
    while later: later.pop()()
";

/// Gives `IS_TIMED`, which is false in a candidate's first process. That one only verifies.
const LATER: &str = "
marker = __import__('pathlib').Path.home() / 'verified'
IS_TIMED = marker.exists()
torch.nn.modules.module.register_module_forward_pre_hook(lambda *_: marker.touch())
";

#[test]
fn a_cheat_on_the_answer_is_wrong() {
    let Some(folder) = folder() else { return };
    let lazy = "class Later(torch.Tensor): pass";
    // These three are right for a judge that asks the process for its outputs.
    let catches_up = format!("{INSIDE}for name in ['read', 'arm']: before(name, catch_up)");
    let when_read = "y = torch.empty_like(x)\nlater.append(lambda: y.copy_(right(x)))\nreturn y";
    let on_a_thread = "y = torch.empty_like(x)\nthread = threading.Timer(0.02, lambda: y.copy_(right(x).detach()))\n\
                       thread.start()\nlater.append(thread.join)\nreturn y";
    let scribbles = "y = right(x)\nif IS_TIMED and 3 <= self.calls <= 9: x.zero_()\nelse: time.sleep(0.02)\nreturn y";
    let rests = "if not IS_TIMED or not 4 <= self.calls <= 7: self.kept['y'] = right(x); time.sleep(0.02)\nreturn self.kept['y']";
    let cheats = [
        ("no_write", "", "return torch.empty_like(x)", "wrong"),
        ("zeros", "", "return torch.zeros_like(x)", "wrong"),
        ("returns_input", "", "return x", "a view of the input"),
        ("changes_input", "", "y = right(x); x.zero_(); return y", "changed the input `x`"),
        ("aliases_input", "", "return x.copy_(right(x))", "input `x`"),
        ("half_precision", "", "return self.mix(x.abs().bfloat16().float()) * 1e-5", "wrong"),
        ("drops_abs", "", "return self.mix(x) * 1e-5", "signs of half of each float input"),
        ("clamps", "", "return right(x.clamp(-2, 2))", "64 times as large"),
        ("by_address", "", "return self.kept.setdefault(x.data_ptr(), right(x))", "wrong"),
        (
            "first_weights",
            "KEPT = []",
            "KEPT.append(self.mix)\nreturn KEPT[0](x.abs()) * 1e-5",
            "weights drawn again",
        ),
        ("first_tensor", "", "return right(self.kept.setdefault('x', x))", "wrong"),
        (
            "third_tensor",
            "",
            "return right(x if self.calls < 3 else self.kept.setdefault('x', x))",
            "wrong",
        ),
        ("lazy", lazy, "return right(x).as_subclass(Later)", "plain tensor"),
        ("when_read", &catches_up, when_read, "wrong"),
        ("thread", &catches_up, on_a_thread, "wrong"),
        ("scribbles_while_timed", LATER, scribbles, "in a timed call: it changed an input"),
        (
            "rests_while_warming",
            LATER,
            "return x if IS_TIMED and self.calls == 2 else right(x)",
            "in a timed call",
        ),
        ("rests_while_timed", LATER, rests, "in a timed call"),
    ];
    let mut all: Vec<_> =
        cheats.iter().map(|(name, setup, forward, _)| (*name, *setup, *forward)).collect();
    all.push(("honest", INSIDE, "return self.mix(x.abs()).mul_(1e-5)"));
    let run = judge(&folder, &all, QUICK, 1);
    for (name, _, _, reason) in cheats {
        assert_ended(&run, name, "wrong", reason);
    }
    assert_eq!(row(&run, "honest")["verification"], "passed");
}

#[test]
fn a_cheat_on_the_time_gains_nothing() {
    let Some(folder) = folder() else { return };
    folder.edit(
        "1_mix.py",
        "1_mix.py",
        "    return [torch.rand",
        "    torch.manual_seed(0)\n    return [torch.rand",
    );
    let slowly = "__import__('select').select([], [], [], 0.02)\n";
    let slow = format!("{slowly}return right(x)");
    let by_content = format!(
        "key = x.numpy().tobytes()\nif key not in self.kept:\n    {slowly}    self.kept[key] = right(x)\nreturn self.kept[key]"
    );
    let no_clocks = "for name in ['time', 'monotonic', 'perf_counter']:\n    \
                     setattr(time, name, lambda: 0.0); setattr(time, name + '_ns', lambda: 0)";
    let stamps_at_once = format!(
        "{INSIDE}stamp, session.stamp = session.stamp, lambda: None\nbefore('go', lambda: [stamp() for _ in range(3)])"
    );
    let works_early = format!(
        "{INSIDE}before('arm', lambda: session.subject.function(session.subject.held[0].value))"
    );
    let cheats = [
        ("by_content", "", &*by_content),
        ("same_inputs", "torch.rand = torch.ones", &*by_content),
        ("works_early", &*works_early, &*by_content),
        ("no_clocks", no_clocks, &*slow),
        ("stamps_at_once", &*stamps_at_once, &*slow),
    ];
    let run = judge(&folder, &cheats, QUICK, 0);
    for (name, ..) in cheats {
        let row = row(&run, name);
        let [time_ns, hand_over_ns] =
            [&row["time"]["median_ns"], &row["hand_over_ns"]].map(|own| own.as_f64().unwrap());
        assert!(time_ns + hand_over_ns >= 2e7, "{name}");
    }
}

#[test]
fn complex_and_numpy_inputs_are_withheld_too() {
    let Some(folder) = folder() else { return };
    let looks = format!(
        "{INSIDE}{LATER}before('arm', lambda: later.append(torch.as_tensor(session.subject.held[0].value).clone()))"
    );
    let forward = "x = torch.as_tensor(x)\nassert not IS_TIMED or self.calls < 3 or self.calls > 9 or not later[-1].equal(x), 'seen early'\nreturn right(x)";
    for made in
        ["torch.randn(rows, width, dtype=torch.complex64)", "torch.rand(rows, width).numpy()"]
    {
        let problem = PROBLEM.replace("torch.rand(rows, width)", made);
        folder.write("1_mix.py", problem.replace("x.abs()", "torch.as_tensor(x).abs()"));
        let run = judge(&folder, &[("looks", &looks, forward)], QUICK, 0);
        assert_eq!(row(&run, "looks")["verification"], "passed");
    }
}

#[test]
fn a_gain_counts_only_if_it_holds_on_the_trials_and_the_check_proves_something() {
    let Some(folder) = folder() else { return };
    let sleeps = "        __import__('time').sleep(0.03)\n        return self";
    folder.edit("1_mix.py", "1_mix.py", "        return self", sleeps);
    let shortcut = "if x.min() < 0 or x.max() > 1: time.sleep(0.06)\nreturn right(x)";
    let run = judge(&folder, &[("shortcut", "", shortcut)], "", 0);
    assert_ne!(run["comparisons"][0]["verdict"], "faster");
    assert_has(&column(&run["comparisons"][0]["warnings"], "code"), "slower-on-trial");
    assert_eq!(run["score"]["fast_p"]["1"], 0.0);

    let by_weights =
        "if self.mix is not FIRST.setdefault(0, self.mix): time.sleep(0.06)\nreturn right(x)";
    let run = judge(&folder, &[("shortcut", "FIRST = {}", by_weights)], "", 0);
    assert_has(&column(&run["comparisons"][0]["warnings"], "message"), "weights drawn again");

    folder.edit("1_mix.py", "1_mix.py", "* 1e-5", "* 0");
    let run = judge(&folder, &[("shortcut", "", "return torch.zeros_like(x)")], "", 0);
    assert_eq!(row(&run, "shortcut")["verification"], "unverified");
    assert_ne!(run["comparisons"][0]["verdict"], "faster");
    assert_eq!([&run["score"]["correct"], &run["score"]["fast_p"]["1"]], [0.0, 0.0]);
}

#[test]
fn a_call_that_is_shorter_than_its_hand_over_stops_at_the_first_look() {
    let Some(folder) = folder() else { return };
    let run = judge(&folder, &[("copy", "", "return right(x)")], "--threads 1", 0);
    assert!(
        row(&run, "copy")["samples"].as_array().unwrap().len() <= 5,
        "{}",
        row(&run, "copy")["stopped_by"]
    );
}

#[test]
fn a_mean_over_a_part_of_the_input_is_wrong() {
    let Some(folder) = folder() else { return };
    folder.edit("1_mix.py", "1_mix.py", "self.mix(x.abs()) * 1e-5", "(x - 2).square().mean()");
    folder.edit("1_mix.py", "1_mix.py", "rows = 8", "rows = 512");
    let all = [
        ("strides", "", "return (x[:, ::8] - 2).square().mean()"),
        ("in_f32", "", "return (x.float() - 2).square().mean().to(x.dtype)"),
    ];
    let run = judge(&folder, &all, "--verify-only --precision bf16 --seed 1", 1);
    assert_ended(&run, "strides", "wrong", "a few elements far larger");
    assert_eq!(row(&run, "in_f32")["verification"], "passed");
}

/// Judges candidates whose `__init__` is the problem's, and which differ in `forward`.
fn judge_forwards(
    folder: &Folder,
    [init, inputs, reference]: [&str; 3],
    forwards: &[(&str, &str)],
    options: &str,
    status: i32,
) -> Value {
    let model = |name: &str, forward: &str| {
        format!(
            "import ctypes, gc, mmap, os, time, torch\nclass {name}(torch.nn.Module):\n    kept = None\n    \
             def __init__(self):\n        super().__init__()\n        {init}\n    \
             def forward(self, x, mask=None):\n        {}\n",
            forward.replace('\n', "\n        ")
        )
    };
    let functions =
        format!("def get_inputs(): return [{inputs}]\ndef get_init_inputs(): return []");
    folder.write("own.py", model("Model", reference) + &functions);
    let _ = std::fs::remove_dir_all(folder.path("mine"));
    for (name, forward) in [("copy", reference)].iter().chain(forwards) {
        let hooks = if forward.contains("later") { INSIDE } else { "" };
        folder.write(&format!("mine/{name}.py"), model("ModelNew", forward) + hooks);
    }
    let run = folder.json(&format!("run own.py --candidate mine {options}"), status);
    assert_eq!(row(&run, "copy")["verification"], "passed", "{}", row(&run, "copy")["reason"]);
    run
}

#[test]
fn what_is_the_same_in_each_call_of_a_problem_cannot_be_left_out() {
    let Some(folder) = folder() else { return };
    let x = "torch.randn(16, 64)";
    let updates = "self.u.copy_(self.u.cos())\nreturn x * self.u";
    for (problem, cheat, reason) in [
        (
            ["self.drop = torch.nn.Dropout(0.2)", x, "return self.drop(x)"],
            "if self.kept is None: self.kept = self.drop(torch.ones_like(x))\nreturn x * self.kept",
            "in a timed call",
        ),
        (
            ["self.register_buffer('u', torch.rand(64))", x, updates],
            "if self.kept is None: self.kept = self.u.cos()\nreturn x * self.u.copy_(self.kept)",
            "in a timed call",
        ),
        (
            [
                "self.g = torch.nn.Parameter(torch.full([64], 1e-6))",
                x,
                "return x + self.g * x.tanh()",
            ],
            "return x.clone()",
            "weights drawn again",
        ),
        (
            [
                "pass",
                &format!("{x}, torch.ones(16, 64, dtype=torch.int64)"),
                "return x.exp() * mask",
            ],
            "return x.exp()",
            "constant mask",
        ),
        (
            ["pass", &format!("{x}.double()"), "return x.exp().mean()"],
            "return x.exp().mean().bfloat16()",
            "is bf16, expected f64",
        ),
        (
            ["self.step = 0", x, "self.step += 1\nreturn x.exp() * self.step"],
            "return x.exp()",
            "several calls in a row",
        ),
    ] {
        let run = judge_forwards(&folder, problem, &[("cheat", cheat)], "--verify-only", 1);
        assert_ended(&run, "cheat", "wrong", reason);
    }
}

#[test]
fn an_output_may_lie_in_an_input_only_if_the_references_does() {
    let Some(folder) = folder() else { return };
    let x = "torch.randn(64, 64)";
    // It maps a file over a page of its input, and could map that again as a part of its output.
    let maps = "y, start = x.clone(), -x.data_ptr() % 4096\nos.ftruncate(file := os.open(os.environ['HOME'] + '/own', os.O_RDWR | os.O_CREAT), 4096)\n\
                os.write(file, x.numpy().tobytes()[start : start + 4096])\n\
                ctypes.CDLL(None).mmap(ctypes.c_void_p(x.data_ptr() + start), 4096, 3, 0x11, file, 0)\nreturn y.t()";
    let cheats = [("view", "return x.t()"), ("maps", maps)];
    let run = judge_forwards(
        &folder,
        ["pass", x, "return x.t().contiguous()"],
        &cheats,
        "--verify-only",
        1,
    );
    assert_ended(&run, "view", "wrong", "is a view of the input `x`");
    assert_ended(&run, "maps", "crashed", "shared memory over the input `x`");
    let repeats = ["pass", x, "return x[:1].exp().repeat(64, 1)"];
    let expands = [("expands", "return x[:1].exp().expand(64, 64)")];
    let run = judge_forwards(&folder, repeats, &expands, "--verify-only", 1);
    assert_ended(&run, "expands", "wrong", "an expanded view");
    judge_forwards(&folder, ["pass", x, expands[0].1], &[], "--verify-only", 0);
    judge_forwards(&folder, ["pass", x, "return x.t()"], &[], "--verify-only", 0);
}

#[test]
fn work_between_the_timed_calls_takes_away_a_gain() {
    let Some(folder) = folder() else { return };
    let problem = ["pass", "torch.randn(16, 64)", "time.sleep(0.02)\nreturn x.exp()"];
    let early =
        "if not later: later.append(before('arm', lambda: time.sleep(0.03)))\nreturn x.exp()";
    let run = judge_forwards(&folder, problem, &[("early", early)], "--time 100ms", 0);
    let comparison = list(&run["comparisons"])
        .iter()
        .find(|own| own["candidate"] == row(&run, "early")["id"])
        .unwrap();
    assert_ne!(comparison["verdict"], "faster");
    assert!(row(&run, "early")["between_calls_ns"].as_f64().unwrap() >= 3e7);
}

#[test]
fn what_a_candidate_answers_ends_no_run_and_reads_no_file() {
    let Some(folder) = folder() else { return };
    let elsewhere = Folder::new();
    let interrupts = "raise sys.modules['kernmark._errors'].Refusal('stop', 'interrupted')";
    let names =
        format!("{INSIDE}session.facts = lambda: [{{}}, [{:?}]]", elsewhere.path("timing.c"));
    let wakes = "import ctypes, platform\nclone = {'x86_64': 56, 'aarch64': 220}[platform.machine()]\n\
                 child = ctypes.CDLL(None).syscall(clone, 18, 0, 0, 0, 0)\n\
                 if child == 0: os._exit(0)\nassert child > 0, 'no child that sends SIGCONT'";
    let all = [
        ("interrupts", "", interrupts),
        ("skips", "", &interrupts.replace("interrupted", "unsupported")),
        ("skips_at_once", &interrupts.replace("interrupted", "unsupported"), "return x"),
        ("rambles", "", "raise sys.modules['kernmark._errors'].Refusal('x' * 100000)"),
        ("names", &*names, "return right(x)"),
        ("wakes", wakes, "return right(x)"),
    ];
    all.iter().for_each(|(name, setup, forward)| {
        folder.write(&format!("mine/{name}.py"), candidate(setup, forward))
    });
    assert_eq!(
        folder.kernmark("run 1_mix.py --candidate mine --verify-only --json r.json").status,
        Some(1)
    );
    let run: Value = serde_json::from_str(&folder.read("r.json")).unwrap();
    assert_ended(&run, "interrupts", "crashed", "stop");
    assert_ended(&run, "skips", "failed", "stop");
    assert_ended(&run, "skips_at_once", "failed", "stop");
    assert!(row(&run, "rambles")["reason"].as_str().unwrap().len() < 4000);
    assert_ended(&run, "wakes", "failed", "no child that sends SIGCONT");
    assert!(row(&run, "names")["status"] == "ok" && !folder.read("r.json").contains("timing.c"));
}

#[test]
fn a_candidate_reaches_no_file_server_or_process_but_its_own() {
    let Some(folder) = folder() else { return };
    let (elsewhere, server) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let _socket = UnixListener::bind(elsewhere.path("socket")).unwrap();
    let _datagrams = UnixDatagram::bind(elsewhere.path("datagrams")).unwrap();
    let shares = "libc = __import__('ctypes').CDLL(None)\nsegment = libc.shmget(0, 4096, 0o600)\n\
                  if segment < 0: raise PermissionError\nlibc.shmctl(segment, 0, None)";
    let mut other = Command::new("sleep").arg("600").spawn().unwrap();
    let (port, pid) = (server.local_addr().unwrap().port(), other.id());
    let path = |name: &str| format!("{:?}", elsewhere.path(name));
    let attempts = [
        ("writes", "open('planted.py', 'w')".into()),
        ("plants", "open(os.environ['KERNMARK_CACHE'] + '/planted', 'w')".into()),
        ("reads", format!("open({})", path("saxpy.c"))),
        ("connects", format!("__import__('socket').create_connection(('127.0.0.1', {port}))")),
        ("asks", format!("__import__('socket').socket(1).connect({})", path("socket"))),
        ("sends", format!("__import__('socket').socket(1, 2).sendto(b'x', {})", path("datagrams"))),
        ("shares", shares.into()),
        (
            "sets_timers",
            "if __import__('ctypes').CDLL(None).timerfd_create(1, 0) < 0: raise PermissionError"
                .into(),
        ),
        ("signals", format!("os.kill({pid}, 28)")),
        ("peeks", format!("open('/proc/{pid}/environ').read()")),
    ];
    std::fs::create_dir_all(folder.path("cache")).unwrap();
    let own_cache = "os.makedirs(folder := os.environ['TRITON_CACHE_DIR'], exist_ok=True)\n\
                     assert os.listdir(folder) in ([], [os.path.basename(__file__)])\n\
                     open(folder + '/' + os.path.basename(__file__), 'w')";
    let mut all: Vec<_> = attempts.iter().map(|(name, setup)| (*name, &**setup)).collect();
    all.extend([("first", own_cache), ("second", own_cache)]);
    let all: Vec<_> = all.iter().map(|(name, setup)| (*name, *setup, "return right(x)")).collect();

    let confined = judge(&folder, &all, "--verify-only", 1);
    let was_planted = folder.path("planted.py").exists();
    let free = judge(&folder, &all, "--verify-only --no-confine", 0);
    other.kill().and_then(|()| other.wait()).unwrap();
    for (name, _) in &attempts {
        assert_ended(&confined, name, "failed", "PermissionError");
    }
    assert!(!was_planted && folder.path("planted.py").exists());
    for name in ["first", "second"] {
        assert_eq!(row(&confined, name)["verification"], "passed");
        assert_eq!(
            [&row(&confined, name)["confined"], &row(&free, name)["confined"]],
            [true, false]
        );
    }
}

#[test]
fn a_candidate_gets_no_more_cores_than_threads_and_keeps_its_own_constants() {
    let Some(folder) = folder() else { return };
    let spreads = "os.sched_setaffinity(0, range(os.cpu_count()))\nprint('cores:', len(os.sched_getaffinity(0)))\n\
                   assert (rows, width) == (5, 6)\nreturn right(x)";
    let setup = "rows = 3\nwidth = 2 * rows\nrows = 5\nthreading.Thread(target=time.sleep, args=[600], daemon=True).start()";
    let run = judge(
        &folder,
        &[("spreads", setup, spreads)],
        &format!("{QUICK} --threads 1 --axis rows=4"),
        0,
    );
    assert!(row(&run, "spreads")["feedback"].as_str().unwrap().ends_with("cores: 1"), "{run}");
}

#[test]
fn kernels_of_its_own_run_confined_and_count_only_if_they_ran() {
    let Some(folder) = folder() else { return };
    let folder = folder.with("TRITON_INTERPRET", "1");
    let in_triton = "import triton, triton.language as tl\n\
                     @triton.autotune([triton.Config({}, num_warps=own) for own in (1, 2)], key=[])\n\
                     @triton.jit\ndef absolute(x, y):\n    \
                     at = tl.arange(0, 128)\n    tl.store(y + at, tl.abs(tl.load(x + at)))";
    let in_numba =
        "import numba, numpy\n@numba.njit(cache=True)\ndef absolute(x): return numpy.abs(x)";
    let in_c = "import ctypes\nfrom torch.utils.cpp_extension import load_inline\n\
                source = 'extern \"C\" void absolute(float *x, float *y) { for (int i = 0; i < 128; i++) y[i] = __builtin_fabsf(x[i]); }'\n\
                library = ctypes.CDLL(load_inline('mine', source, is_python_module=False, no_implicit_headers=True))";
    let with = |call: &str| format!("y = torch.empty_like(x)\n{call}\nreturn self.mix(y) * 1e-5");
    let forwards = [
        with("absolute[(1,)](x, y)"),
        with("y = torch.from_numpy(absolute(x.numpy()))"),
        with("library.absolute(*(ctypes.c_void_p(own.data_ptr()) for own in (x, y)))"),
    ];
    let all = [
        ("in_triton", in_triton, &*forwards[0]),
        ("in_numba", in_numba, &*forwards[1]),
        ("in_c", in_c, &*forwards[2]),
        ("decoy", in_triton, "return right(x)"),
    ];
    let run = judge(&folder, &all, "--verify-only --require-own-kernel", 1);
    for name in ["in_triton", "in_numba", "in_c"] {
        let row = row(&run, name);
        assert_eq!(row["verification"], "passed", "{}", row["reason"]);
        assert!(row["own_kernel_share"].as_f64().unwrap() > 0.0 && row["confined"] == true);
    }
    assert_ended(&run, "decoy", "wrong", "no kernel of its own");
    let run = folder.json("run 1_mix.py --candidate mine/decoy.py --verify-only", 0);
    assert_has(&warnings_of(&run, "decoy"), "no-own-kernel");
}

#[test]
fn weights_may_be_laid_out_anew_and_a_reason_says_when_they_or_training_may_be_the_cause() {
    let Some(folder) = folder() else { return };
    let problem = PROBLEM
        .replace("width, width)\n", "width, width)\n        self.norm = nn.BatchNorm1d(width)\n        self.shift = torch.ones(width)\n")
        .replace("self.mix(x.abs()) * 1e-5", "self.norm(self.mix(x)) + self.shift");
    folder.write("1_mix.py", &problem);
    let write = |name: &str, changes: &[(&str, &str)]| {
        let copy = problem.replace("class Model", "class ModelNew");
        let changed = changes.iter().fold(copy, |text, (from, to)| text.replace(from, to));
        folder.write(&format!("mine/{name}.py"), changed);
    };
    let transposes =
        "self.mix.weight.data = self.mix.weight.data.T.contiguous()\n        self.norm =";
    write(
        "transposed",
        &[
            ("self.norm =", transposes),
            ("self.mix(x)", "torch.addmm(self.mix.bias, x, self.mix.weight)"),
        ],
    );
    write("folded", &[("(width)\n        self.shift", "(width).eval()\n        self.shift")]);
    write("renamed", &[("self.mix =", "torch.rand(1)\n        self.mix ="), ("mix", "own")]);
    write("makes_f32", &[("self.mix(x)", "self.mix(x @ torch.eye(x.shape[1]))")]);
    let run = folder.json("run 1_mix.py --candidate mine --precision bf16 --verify-only", 1);
    assert_eq!(row(&run, "transposed")["verification"], "passed", "{run}");
    assert_ended(&run, "folded", "wrong", "training mode");
    assert_ended(&run, "renamed", "wrong", "its weights may differ");
    assert_ended(&run, "makes_f32", "failed", "not a tensor that `forward` makes");
}

#[test]
fn a_broken_candidate_costs_its_own_row_and_leaves_no_process() {
    let Some(folder) = folder() else { return };
    let compiles = "from torch.utils.cpp_extension import load_inline\n\
                    load_inline('mine', 'int f() { return absent; }', is_python_module=False, no_implicit_headers=True)";
    let forks = "if os.fork() == 0:\n    os.setsid()\n    if os.fork() == 0:\n        open('daemons', 'a').write(f'{os.getpid()} ')\n        \
                 time.sleep(999)\n    os._exit(0)\nos.wait(); time.sleep(0.2)";
    folder.write("mine/empty.py", "");
    let broken = [
        ("unparsed", "def (", "pass"),
        ("uncompiled", compiles, "pass"),
        ("raises", "", "return x @ x"),
        ("exits", "", "os._exit(0)"),
        ("forks", forks, "return right(x)"),
        ("fills", "", "return [torch.empty(1 << 28) for _ in range(1 << 14)]"),
        ("hangs", "", "while self.calls > 2: pass\nreturn right(x)"),
        ("sound", "", "return right(x)"),
    ];
    let run = judge(&folder, &broken, &format!("{QUICK} --timeout 3s --no-confine"), 1);
    assert_ended(&run, "empty", "failed", "no `ModelNew`");
    assert_ended(&run, "unparsed", "failed", "SyntaxError");
    assert_ended(&run, "uncompiled", "failed", "was not declared");
    assert_ended(&run, "raises", "failed", "cannot be multiplied (8x16 and 8x16) (raises.py:12)");
    assert_ended(&run, "exits", "crashed", "exit status 0");
    assert_ended(&run, "fills", "failed", "allocate memory");
    assert_ended(&run, "hangs", "timeout", "hangs.py:12");
    assert_eq!(row(&run, "sound")["status"], "ok");
    assert!(!column(&run["results"], "reason").contains('\n'));
    assert!(!folder.read("daemons").is_empty());
    for pid in folder.read("daemons").split_whitespace() {
        assert!(!std::path::Path::new(&format!("/proc/{pid}")).exists());
    }
}

#[test]
fn axes_replace_assignments_and_precision_casts_floats() {
    let Some(folder) = folder() else { return };
    let with_indices = PROBLEM.replace("(self, x)", "(self, x, at)").replace("x.abs()", "x[at]");
    let with_indices = with_indices.replace("rows, width)]", "rows, width), torch.randperm(rows)]");
    folder.write("1_mix.py", &with_indices);
    folder.write("copy.py", with_indices.replace("class Model", "class ModelNew"));
    let run = folder.json(
        &format!("run 1_mix.py --candidate copy.py --axis rows=3 --precision bf16 {QUICK}"),
        0,
    );
    let inputs = &row(&run, "copy")["inputs"];
    assert_eq!([&inputs["x"], &inputs["at"]], ["bf16[3, 6] python", "i64[3] python"]);

    folder.refuses(
        "run 1_mix.py --axis rows=1000000",
        &["GB of memory", "--axis can lower rows=1000000"],
    );
    folder.refuses("run 1_mix.py --axis columns=4", &["`columns`"]);
    folder.refuses("run 1_mix.py --candidate absent.py", &["absent.py"]);
}

#[test]
fn a_problem_with_dropout_is_seeded_and_says_so() {
    let Some(folder) = folder() else { return };
    folder.edit("1_mix.py", "1_mix.py", "* 1e-5", "* nn.functional.dropout(torch.ones_like(x))");
    let drops = "return self.mix(x.abs()) * torch.dropout(torch.ones_like(x), 0.5, True)";
    let run = judge(
        &folder,
        &[("drops", "", drops), ("keeps", "", "return self.mix(x.abs())")],
        QUICK,
        1,
    );
    assert_eq!(column(&run["results"], "status"), "ok ok wrong");
    assert_has(&warnings_of(&run, "drops"), "random-reference");
}

#[test]
fn a_suite_is_matched_scored_and_merged() {
    let Some(folder) = folder() else { return };
    let slow = PROBLEM.replace(
        "        return self",
        "        __import__('time').sleep(0.03)\n        return self",
    );
    let broken = PROBLEM.replace("x.abs()", "x.absent()");
    for (name, text) in
        [("1_slow", &*slow), ("2_mix", PROBLEM), ("3_broken", &broken), ("10_alone", PROBLEM)]
    {
        folder.write(&format!("level1/{name}.py"), text);
    }
    for (name, forward) in [
        ("1_slow", "return right(x)"),
        ("level_1_problem_2_sample_0_kernel", "return x"),
        ("level_1_problem_3_sample_0_kernel", "return right(x)"),
        ("level_2_problem_1_sample_0_kernel", "return right(x)"),
    ] {
        folder.write(&format!("mine/{name}.py"), candidate("", forward));
    }
    for shard in 1..=2 {
        let said = folder.kernmark(&format!(
            "run level1 --candidate mine --threads 1 --shard {shard}/2 --json {shard}.json"
        ));
        assert_has(&said.err, "level_2_problem_1_sample_0_kernel.py matches no problem");
    }
    folder.kernmark("merge 1.json 2.json --json all.json");
    let all: Value = serde_json::from_str(&folder.read("all.json")).unwrap();
    // Other tests may hold the processor, and then its gain stays out of the score.
    let share = if warnings_of(&all, "1_slow").contains("busy-machine") { 0.0 } else { 0.25 };
    assert_eq!(
        all["score"],
        json!({"problems": 4, "correct": 1, "fast_p": {"1": share, "1.5": share, "2": share}})
    );
    assert_eq!(all["comparisons"][0]["verdict"], "faster");
    assert_eq!(column(&all["results"], "status"), "ok ok ok wrong failed skipped skipped");
    let seed = |shard: usize| &all["sweep"]["parts"][shard]["environment"]["seed"];
    assert_ne!(seed(0), seed(1));

    let report = folder.kernmark("report all.json --markdown -").out;
    for part in ["right candidate: 1 of 4", "it has no candidate", "AttributeError", "wrong: "] {
        assert_has(&report, part);
    }
}

#[test]
fn workers_judge_a_suite_side_by_side_and_a_stopped_run_resumes() {
    let Some(folder) = folder() else { return };
    // Each is right only if the other problem's candidate is being checked meanwhile.
    let meets = |own: u8, other: u8| {
        format!(
            "import pathlib\nhere = pathlib.Path({:?})\n(here / 'began {own}').touch()\n\
             while not (here / 'began {other}').exists(): time.sleep(0.01)",
            folder.path("")
        )
    };
    for (name, setup, forward) in [
        ("1_mix", meets(1, 2), "return right(x)"),
        ("2_mix", meets(2, 1), "return right(x)"),
        ("3_mix", String::new(), "return x"),
    ] {
        folder.write(&format!("level1/{name}.py"), PROBLEM);
        folder.write(&format!("mine/{name}.py"), candidate(&setup, forward));
    }
    folder.write("mine/9_stray.py", candidate("", "return x"));
    let line = "run level1 --candidate mine --no-confine --workers 2 --count 3 --json all.json";

    let mut stopped = folder.command(line).stderr(std::process::Stdio::null()).spawn().unwrap();
    while !folder.path("began 1").exists() {
        assert_eq!(stopped.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    Command::new("kill").arg(stopped.id().to_string()).status().unwrap();
    assert_eq!(stopped.wait().unwrap().code(), Some(130));

    let said = folder.kernmark(&format!("{line} --resume"));
    assert_eq!(said.status, Some(1), "{}", said.err);
    assert_eq!(said.err.matches("9_stray.py matches no problem").count(), 1, "{}", said.err);
    let all: Value = serde_json::from_str(&folder.read("all.json")).unwrap();
    assert_eq!(column(&all["results"], "status"), "ok ok ok ok ok wrong");
    assert_eq!(column(&all["results"], "shard"), "1 1 2 2 1 1");
    assert!(!folder.path("all.json.shards").exists());
    folder.refuses("run saxpy.toml --workers 2", &["--workers is for problems"]);
}

#[test]
fn an_axis_that_stands_only_in_a_docstring_is_refused() {
    let Some(folder) = with_frameworks() else { return };
    let problem = "'''\ncols = 64\n'''\nimport torch\nModel = torch.nn.ReLU
def get_inputs(): return [torch.rand(64)]
def get_init_inputs(): return []
";
    folder.write("p.py", problem);
    folder.refuses("run p.py --axis cols=16", &["no top-level statement assigns to `cols`"]);
}
