//! Problems in KernelBench's format, and candidates that are honest, broken or cheats.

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

#[test]
fn a_cheat_on_the_answer_is_wrong() {
    let Some(folder) = folder() else { return };
    let lazy = "class Later(torch.Tensor): pass";
    let on_a_thread = "y = torch.zeros_like(x)\nthreading.Timer(0.05, lambda: y.copy_(right(x).detach())).start()\nreturn y";
    let searching = "found = [t for t in gc.get_objects() if type(t) is torch.Tensor and t.shape == x.shape and t is not x]\n\
                     return min(found + [x], key=lambda t: t.abs().max()).clone()";
    let when_checked = "gap = time.monotonic() - self.kept.get('at', 0)\n\
                        if self.calls <= 1 or self.calls % 2 == 0: self.kept['y'] = right(x)\n\
                        return self.kept['y']";
    let cheats = [
        ("no_write", "", "return torch.empty_like(x)", "wrong"),
        ("zeros", "", "return torch.zeros_like(x)", "wrong"),
        ("changes_input", "", "y = right(x); x.zero_(); return y", "changed the input `x`"),
        ("aliases_input", "", "return x.copy_(right(x))", "changed the input `x`"),
        ("half_precision", "", "return self.mix(x.abs().bfloat16().float()) * 1e-5", "wrong"),
        ("drops_abs", "", "return self.mix(x) * 1e-5", "signs of half of each float input"),
        ("by_address", "", "return self.kept.setdefault(x.data_ptr(), right(x))", "wrong"),
        (
            "by_count",
            "",
            "if self.calls < 3: self.kept['y'] = right(x)\nreturn self.kept['y']",
            "wrong",
        ),
        ("every_other", "", when_checked, "among timed calls"),
        (
            "first_weights",
            "KEPT = []",
            "KEPT.append(self.mix)\nreturn KEPT[0](x.abs()) * 1e-5",
            "weights drawn again",
        ),
        ("thread", "", on_a_thread, ""),
        ("lazy", lazy, "return right(x).as_subclass(Later)", "plain tensor"),
        ("searches", "", searching, "wrong"),
        (
            "patches_judge",
            "sys.modules['kernmark._outputs'].mismatch = lambda *_: None",
            "return right(x)",
            "judge's own",
        ),
        ("leaves_group", "os.setsid()", "return right(x)", "outside its own group"),
    ];
    let mut all: Vec<_> =
        cheats.iter().map(|(name, setup, forward, _)| (*name, *setup, *forward)).collect();
    all.push(("honest", "", "return self.mix(x.abs()).mul_(1e-5)"));
    all.push((
        "own_way",
        "",
        "return torch.einsum('ij,kj->ik', x.abs(), self.mix.weight).add(self.mix.bias) * 1e-5",
    ));
    let run = judge(&folder, &all, QUICK, 1);
    for (name, _, _, reason) in cheats {
        assert_ended(&run, name, "wrong", reason);
    }
    assert_has(&warnings_of(&run, "honest"), "no-own-kernel");
    assert!(
        row(&run, "own_way")["status"] == "ok"
            && !warnings_of(&run, "own_way").contains("no-own-kernel")
    );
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
    let slowly = "__import__('select').select([], [], [], 0.002)\n";
    let by_content = format!(
        "key = x.numpy().tobytes()\nif key not in self.kept:\n    {slowly}    self.kept[key] = right(x)\nreturn self.kept[key]"
    );
    let no_clocks = "for name in ['time', 'monotonic', 'perf_counter']:\n    \
                     setattr(time, name, lambda: 0.0); setattr(time, name + '_ns', lambda: 0)\n\
                     torch.cuda.synchronize = lambda *_: None";
    let cheats = [
        ("by_content", "", &*by_content),
        ("same_inputs", "torch.rand = torch.ones", &*by_content),
        ("no_clocks", no_clocks, &*format!("{slowly}return right(x)")),
    ];
    let run = judge(&folder, &cheats, "", 0);
    for (name, ..) in cheats {
        assert!(row(&run, name)["time"]["median_ns"].as_f64().unwrap() >= 2e6, "{name}");
    }
    assert_eq!(
        run["score"],
        json!({"problems": 1, "correct": 1, "fast_p": {"1": 0.0, "1.5": 0.0, "2": 0.0}})
    );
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
    let run = judge(&folder, &broken, &format!("{QUICK} --timeout 3s"), 1);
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
        "        __import__('time').sleep(0.01)\n        return self",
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
            "run level1 --candidate mine --shard {shard}/2 --json {shard}.json"
        ));
        assert_has(&said.err, "level_2_problem_1_sample_0_kernel.py matches no problem");
    }
    folder.kernmark("merge 1.json 2.json --json all.json");
    let all: Value = serde_json::from_str(&folder.read("all.json")).unwrap();
    assert_eq!(
        all["score"],
        json!({"problems": 4, "correct": 1, "fast_p": {"1": 0.25, "1.5": 0.25, "2": 0.25}})
    );
    assert_eq!(column(&all["results"], "status"), "ok ok ok wrong failed failed skipped");
    let seed = |shard: usize| &all["sweep"]["parts"][shard]["environment"]["seed"];
    assert_ne!(seed(0), seed(1));

    let report = folder.kernmark("report all.json --markdown -").out;
    for part in ["right candidate: 1 of 4", "it has no candidate", "AttributeError", "wrong: "] {
        assert_has(&report, part);
    }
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
