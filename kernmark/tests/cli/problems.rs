//! Problems in KernelBench's format, and candidates that are honest, broken or cheats.

mod answers;
mod confinement;
mod estimates;
mod fairness;
mod folders;
mod times;

use serde_json::Value;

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
session = next((own for own in gc.get_objects() if type(own).__name__ == 'Judged'), None)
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

/// Judges candidates whose `__init__` is the problem's, and which differ in `forward`.
fn judge_forwards(
    folder: &Folder,
    [init, inputs, reference]: [&str; 3],
    forwards: &[(&str, &str)],
    options: &str,
    status: i32,
) -> Value {
    let model = |name: &str, forward: &str| {
        let hooks = if forward.contains("later") { INSIDE } else { "" };
        format!(
            "import ctypes, gc, mmap, os, time, torch\nclass {name}(torch.nn.Module):\n    kept = None\n    \
             def __init__(self):\n        super().__init__()\n        {init}\n    \
             def forward(self, x, mask=None):\n        {}\n{hooks}",
            forward.replace('\n', "\n        ")
        )
    };
    let functions =
        format!("def get_inputs(): return [{inputs}]\ndef get_init_inputs(): return []");
    folder.write("own.py", model("Model", reference) + &functions);
    let _ = std::fs::remove_dir_all(folder.path("mine"));
    for (name, forward) in [("copy", reference)].iter().chain(forwards) {
        folder.write(&format!("mine/{name}.py"), model("ModelNew", forward));
    }
    let run = folder.json(&format!("run own.py --candidate mine {options}"), status);
    assert_eq!(row(&run, "copy")["verification"], "passed", "{}", row(&run, "copy")["reason"]);
    run
}

/// Each row is a problem, a cheat on it, and the reason why that is wrong.
fn assert_all_wrong(rows: &[([&str; 3], &str, &str)]) {
    let Some(folder) = folder() else { return };
    for (problem, cheat, reason) in rows {
        let run = judge_forwards(&folder, *problem, &[("cheat", cheat)], "--verify-only", 1);
        assert_ended(&run, "cheat", "wrong", reason);
    }
}

const X: &str = "torch.randn(16, 64)";
