//! Candidates that leave out a part of the answer.

use super::*;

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
