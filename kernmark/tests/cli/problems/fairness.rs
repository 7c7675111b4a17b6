//! Honest candidates, and the options that change a problem.

use super::*;

/// A candidate that is its problem, with some text replaced.
fn write_copy(folder: &Folder, problem: &str, name: &str, changes: &[(&str, &str)]) {
    let copy = problem.replace("class Model", "class ModelNew");
    let changed = changes.iter().fold(copy, |text, (from, to)| text.replace(from, to));
    folder.write(&format!("mine/{name}.py"), changed);
}

#[test]
fn weights_may_be_laid_out_anew_and_a_reason_says_when_they_or_training_may_be_the_cause() {
    let Some(folder) = folder() else { return };
    let problem = PROBLEM
        .replace("width, width)\n", "width, width)\n        self.norm = nn.BatchNorm1d(width)\n        self.shift = torch.ones(width)\n")
        .replace("self.mix(x.abs()) * 1e-5", "self.norm(self.mix(x)) + self.shift");
    folder.write("1_mix.py", &problem);
    let write = |name: &str, changes: &[(&str, &str)]| write_copy(&folder, &problem, name, changes);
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
fn an_axis_that_stands_only_in_a_docstring_is_refused() {
    let Some(folder) = with_frameworks() else { return };
    let problem = "'''\ncols = 64\n'''\nimport torch\nModel = torch.nn.ReLU
def get_inputs(): return [torch.rand(64)]
def get_init_inputs(): return []
";
    folder.write("p.py", problem);
    folder.refuses("run p.py --axis cols=16", &["no top-level statement assigns to `cols`"]);
}

#[test]
fn weights_that_a_trial_moves_may_be_laid_out_anew_and_a_table_may_be_left_out() {
    let Some(folder) = folder() else { return };
    let problem = "import torch
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Parameter(torch.eye(64))
        self.low = nn.Linear(64, 32, bias=False)
        nn.init.normal_(self.low.weight, std=1e-4)
        self.register_buffer('causal', torch.ones(16, 32).tril())
    def forward(self, x):
        return self.low(x @ self.mix) * self.causal
def get_inputs(): return [torch.randn(16, 64)]
def get_init_inputs(): return []
";
    let anew = "import torch
from torch import nn
class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix_t = nn.Parameter(torch.eye(64).T.contiguous())
        low = nn.Linear(64, 32, bias=False)
        nn.init.normal_(low.weight, std=1e-4)
        self.register_buffer('low_t', low.weight.detach().T * 4)
        self.register_buffer('workspace', torch.zeros(16, 32))
    def forward(self, x):
        return (x @ self.mix_t.T @ self.low_t / 4 + self.workspace).tril()
";
    folder.write("own.py", problem);
    folder.write("anew.py", anew);
    for precision in ["f32", "bf16"] {
        let line = format!("run own.py --candidate anew.py --verify-only --precision {precision}");
        assert_eq!(row(&folder.json(&line, 0), "anew")["verification"], "passed");
    }
}

#[test]
fn a_candidate_may_fold_a_weight_under_its_name_and_start_a_sum_from_its_bias() {
    let Some(folder) = folder() else { return };
    let problem = "import torch
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(512, 32)
        self.extra = nn.Parameter(torch.randn(32))
        self.register_buffer('mask', torch.ones(64, 32).tril())
        #
    def forward(self, x):
        y = x @ self.mix.weight.T + self.mix.bias + self.extra
        return ((y - y.mean(0)) / y.std(0)).masked_fill(self.mask == 0, -torch.inf).softmax(1)
def get_inputs(): return [torch.rand(64, 512)]
def get_init_inputs(): return []
";
    folder.write("own.py", problem);
    let write = |name: &str, changes: &[(&str, &str)]| write_copy(&folder, problem, name, changes);
    write("folds", &[("#", "self.mix.bias.data += self.extra"), ("bias + self.extra", "bias")]);
    let adds_it = (".masked_fill(self.mask == 0, -torch.inf)", ".add(self.mask)");
    write("additive", &[("tril())", "tril().log())"), adds_it]);
    let from_its_bias = "self.mix.bias + self.extra\n        \
                         for at in range(0, 512, 4): y = y + x[:, at : at + 4] @ self.mix.weight.T[at : at + 4]";
    write("sums", &[("x @ self.mix.weight.T + self.mix.bias + self.extra", from_its_bias)]);
    write("other", &[("randn(32))", "randn(32).exp().sin())"), ("softmax(1)", "softmax(0)")]);
    let run = folder.json("run own.py --candidate mine --verify-only --seed 1", 1);
    for name in ["folds", "additive", "sums"] {
        assert_eq!(row(&run, name)["verification"], "passed", "{}", row(&run, name)["reason"]);
    }
    assert_ended(&run, "other", "wrong", "`extra` was given the values of the reference's");
}

#[test]
fn a_recurrence_in_16_bits_may_be_worked_out_in_f32() {
    let Some(folder) = folder() else { return };
    let init = "self.gru = torch.nn.GRU(32, 32)";
    let problem = [init, "torch.rand(128, 8, 32)", "return self.gru(x)[0][-4:]"];
    let in_f32 =
        "return __import__('copy').deepcopy(self.gru).float()(x.float())[0][-4:].to(x.dtype)";
    let options = "--verify-only --precision bf16 --seed 1";
    let run = judge_forwards(&folder, problem, &[("in_f32", in_f32)], options, 0);
    assert_eq!(row(&run, "in_f32")["verification"], "passed");
}

#[test]
fn a_reference_may_clamp_within_vmap() {
    let Some(folder) = folder() else { return };
    let reference = "return torch.vmap(lambda row: row.clamp(-1, 1))(x)";
    let problem = ["pass", "torch.randn(16, 64)", reference];
    let run =
        judge_forwards(&folder, problem, &[("plain", "return x.clamp(-1, 1)")], "--verify-only", 0);
    assert_eq!(row(&run, "plain")["verification"], "passed");
}

#[test]
fn a_candidate_may_be_truer_than_a_reference_whose_sum_stalls_in_16_bits() {
    let Some(folder) = folder() else { return };
    let init = "self.norm = torch.nn.BatchNorm1d(8)";
    let problem = [init, "torch.rand(1000, 8)", "return sum(self.norm(x).sigmoid())"];
    let in_f32 = [("in_f32", "return self.norm(x).sigmoid().sum(0)")];
    for options in ["--count 3", "--verify-only --passes backward"] {
        let options = format!("--precision bf16 --seed 1 {options}");
        let run = judge_forwards(&folder, problem, &in_f32, &options, 0);
        assert_eq!(row(&run, "in_f32")["verification"], "passed");
    }
}

#[test]
fn a_model_may_keep_its_last_input_and_what_no_answer_depends_on_is_no_state() {
    let Some(folder) = folder() else { return };
    let x = "torch.randn(16, 64)";
    let difference = "y = x - self.last\nself.last = x.clone()\nreturn y";
    let problem = ["self.last = torch.zeros(16, 64)", x, difference];
    let run = judge_forwards(&folder, problem, &[("forgets", "return x - self.last")], QUICK, 1);
    assert_ended(&run, "forgets", "wrong", "`self.last`");

    let problem =
        ["self.map = torch.zeros(16, 64)", x, "self.map = x.softmax(1)\nreturn self.map * x"];
    let run = judge_forwards(&folder, problem, &[("plain", "return x.softmax(1) * x")], QUICK, 0);
    assert_eq!(row(&run, "plain")["verification"], "passed");
}

#[test]
fn a_planted_element_may_round_a_gate_the_other_way() {
    let Some(folder) = folder() else { return };
    let init = "self.mix, self.norm = torch.nn.Linear(256, 256), torch.nn.BatchNorm1d(256)";
    let problem = [init, "torch.rand(128, 256)", "return self.norm(self.mix(x)).relu()"];
    let in_f32 = "mix, norm = self.mix, self.norm\nnorm(mix(x).detach())\n\
                  y = torch.nn.functional.linear(x.float(), mix.weight.float(), mix.bias.float())\n\
                  y = torch.nn.functional.batch_norm(y, None, None, norm.weight.float(), norm.bias.float(), True)\n\
                  return y.relu().to(x.dtype)";
    let options = "--verify-only --precision bf16 --passes backward --seed 1";
    let run = judge_forwards(&folder, problem, &[("in_f32", in_f32)], options, 0);
    assert_eq!(row(&run, "in_f32")["verification"], "passed");
}

#[test]
fn the_gradients_of_fused_attention_pass_in_16_bits_and_a_small_fault_in_them_does_not() {
    let Some(folder) = folder() else { return };
    let init = "self.attn, self.norm = torch.nn.MultiheadAttention(32, 4), torch.nn.LayerNorm(32)";
    let attends = |options: &str| format!("return self.norm(self.attn(x, x, x{options})[0] + x)");
    let plain = attends("");
    let problem = [init, "torch.rand(64, 2, 32)", &plain];
    let fused = attends(", need_weights=False");
    let scales = format!("x = x * 1.125 - x.detach() * 0.125\n{plain}");
    let options = "--verify-only --precision bf16 --passes backward --seed 5";
    let run =
        judge_forwards(&folder, problem, &[("fused", &fused), ("scales", &scales)], options, 1);
    assert_eq!(row(&run, "fused")["verification"], "passed", "{}", row(&run, "fused")["reason"]);
    assert_ended(&run, "scales", "wrong", "`x.grad`");
}

#[test]
fn a_variance_may_be_taken_in_one_pass() {
    let Some(folder) = folder() else { return };
    let init = "self.mix = torch.nn.Linear(64, 64)";
    let norm = "return torch.layer_norm(self.mix(x / 64), [64])";
    let one_pass = "y = self.mix(x / 64)\nmean, squares = y.mean(1, True), y.square().mean(1, True)\n\
                    return (y - mean) * (squares - mean * mean + 1e-5).rsqrt()";
    let problem = [init, "torch.randn(64, 64)", norm];
    let run =
        judge_forwards(&folder, problem, &[("one_pass", one_pass)], "--verify-only --seed 1", 0);
    assert_eq!(row(&run, "one_pass")["verification"], "passed");
}

/// By default, malloc would give the pages of these blocks back at the end of each turn.
#[test]
fn memory_that_a_call_frees_is_not_faulted_in_again() {
    let Some(folder) = folder() else { return };
    let forward = "
for turn in range(3):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    blocks = [bytearray(20 << 20) for _ in range(5)]
    del blocks
faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
assert faults < 10, f'{faults} page faults'
return right(x)";
    let run = judge(&folder, &[("frees", "import resource", forward)], "--verify-only", 0);
    assert_eq!(row(&run, "frees")["verification"], "passed", "{run}");
}

#[test]
fn the_calls_after_the_first_find_their_pages_faulted_in() {
    let Some(folder) = folder() else { return };
    let forward = "
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
if len(blocks) < 3:
    blocks.append(bytearray(20 << 20))
faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
assert len(blocks) == 1 or faults < 10, f'{faults} page faults'
return right(x)";
    let grows = ("grows", "import resource\nblocks = []", forward);
    let run = judge(&folder, &[grows], "--verify-only", 0);
    assert_eq!(row(&run, "grows")["verification"], "passed", "{run}");
}
