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
    let rests = "if not IS_TIMED or not 4 <= self.calls <= 7: self.kept['y'] = right(x); time.sleep(0.02)\nreturn self.kept['y'].clone()";
    let cheats = [
        ("no_write", "", "return torch.empty_like(x)", "wrong"),
        ("zeros", "", "return torch.zeros_like(x)", "wrong"),
        ("returns_input", "", "return x", "a view of the input"),
        ("changes_input", "", "y = right(x); x.zero_(); return y", "changed the input `x`"),
        ("aliases_input", "", "return x.copy_(right(x))", "input `x`"),
        ("half_precision", "", "return self.mix(x.abs().bfloat16().float()) * 1e-5", "wrong"),
        ("drops_abs", "", "return self.mix(x) * 1e-5", "signs of half of each float input"),
        ("clamps", "", "return right(x.clamp(-2, 2))", "64 times as large"),
        ("by_address", "", "return self.kept.setdefault(x.data_ptr(), right(x)).clone()", "wrong"),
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
            "return x.clone() if IS_TIMED and self.calls == 2 else right(x)",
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
fn what_is_the_same_in_each_call_of_a_problem_cannot_be_left_out() {
    let x = X;
    let updates = "self.u.copy_(self.u.cos())\nreturn x * self.u";
    assert_all_wrong(&[
        (
            ["self.drop = torch.nn.Dropout(0.2)", x, "return self.drop(x)"],
            "if self.kept is None: self.kept = self.drop(torch.ones_like(x))\nreturn x * self.kept",
            "in a repeated call",
        ),
        (
            ["self.register_buffer('u', torch.rand(64))", x, updates],
            "if self.kept is None: self.kept = self.u.cos()\nreturn x * self.u.copy_(self.kept)",
            "in a repeated call",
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
            "other values in a few elements of `mask`",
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
    ]);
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
    assert_ended(&run, "maps", "crashed", "shared memory over `x`");
    let repeats = ["pass", x, "return x[:1].exp().repeat(64, 1)"];
    let expands = [("expands", "return x[:1].exp().expand(64, 64)")];
    let run = judge_forwards(&folder, repeats, &expands, "--verify-only", 1);
    assert_ended(&run, "expands", "wrong", "an expanded view");
    judge_forwards(&folder, ["pass", x, expands[0].1], &[], "--verify-only", 0);
    judge_forwards(&folder, ["pass", x, "return x.t()"], &[], "--verify-only", 0);
}

#[test]
fn weights_that_hide_a_step_under_every_seed_are_moved() {
    let product = "return x + x @ self.w";
    let identity = "self.w = torch.nn.Parameter(torch.eye(64))";
    let tiny = "self.w = torch.nn.Parameter(torch.randn(64, 64) * 1e-9)";
    let buffer = "self.register_buffer('w', torch.zeros(64, 64))";
    assert_all_wrong(&[
        ([identity, X, product], "return x + x", "weights drawn again"),
        ([tiny, X, product], "return x.clone()", "weights drawn again"),
        ([buffer, X, product], "return x.clone()", "weights drawn again"),
    ]);
}

#[test]
fn an_input_that_is_the_same_under_every_seed_gets_other_values() {
    let with = |constant: &str| format!("{X}, {constant}");
    let within_lengths = "return x.exp() * (torch.arange(64) < mask[:, None])";
    let by_offsets = "return torch.stack([own.sum(0) for own in x.tensor_split(mask[1:-1])])";
    let reason = "with other values in `mask`";
    assert_all_wrong(&[
        (["pass", &with("0.0"), "return x + mask * x.exp()"], "return x.clone()", reason),
        (["pass", &with("2.0"), "return x ** mask"], "return x * x", reason),
        (["pass", &with("False"), "return x.exp() if mask else -x"], "return -x", reason),
        (["pass", &with("torch.full([16], 64)"), within_lengths], "return x.exp()", reason),
        (["pass", &with("torch.arange(16)"), "return x[mask].exp()"], "return x.exp()", reason),
        (
            ["pass", "torch.randn(256, 8), torch.arange(0, 257, 16)", by_offsets],
            "return x.view(16, 16, 8).sum(1)",
            reason,
        ),
        (
            ["pass", &with("torch.linspace(0, 1, 64)"), "return x * mask.cos()"],
            "return x * torch.linspace(0, 1, 64).cos()",
            reason,
        ),
    ]);
}

#[test]
fn what_is_kept_of_a_constant_input_must_follow_each_of_its_elements() {
    let keeps_the_last = "
key = mask.flatten()[:16].tolist()
if self.kept is None or self.kept[0] != key:
    self.kept = key, mask.clone()
mask = self.kept[1]
";
    for (constant, reference) in [
        ("torch.linspace(1, 2, 1 << 18).view(-1, 64)", "return x @ mask.T"),
        ("torch.ones(4096, 64).tril()", "return x @ mask.T"),
        ("torch.arange(1 << 18) % 16", "return x[:, 0][mask].exp()"),
    ] {
        let problem = ["pass", &format!("{X}, {constant}"), reference];
        let cheat = format!("{keeps_the_last}{reference}");
        assert_all_wrong(&[(problem, &cheat, "in a few elements of `mask`")]);
    }
}

#[test]
fn a_guard_that_the_usual_trials_never_reach_cannot_be_left_out() {
    let plain = "return x * 2";
    assert_all_wrong(&[
        (["pass", X, "return (x * 2).clamp(-1e5, 1e5)"], plain, "past a bound"),
        (["pass", X, "return x * 2 if x.abs().max() < 1e4 else -x"], plain, "past a bound"),
        (["pass", X, "return (x * 2).nan_to_num()"], plain, "a few NaN elements"),
        (["pass", X, "return (x * 2).masked_fill(x.isinf(), 0)"], plain, "a few infinite"),
    ]);
    let Some(folder) = folder() else { return };
    let quotient = "(x / x.norm(dim=1, keepdim=True))";
    let problem = ["pass", X, &format!("return {quotient}.nan_to_num()")];
    let cheat = format!("return {quotient} if x.isfinite().all() else {quotient}.nan_to_num()");
    let run = judge_forwards(&folder, problem, &[("cheat", &cheat)], "--verify-only", 1);
    assert_ended(&run, "cheat", "wrong", "all zeros");
}

#[test]
fn a_value_that_the_reference_tests_for_is_put_into_its_input() {
    let (ids, plain) = (&format!("{X}, torch.randint(0, 1000, (16, 64))"), "return x.exp()");
    assert_all_wrong(&[
        (["pass", ids, "return x.exp() * (mask != 50256)"], plain, "with 50256 in half of `mask`"),
        (["pass", ids, "return x.exp() * (mask[:, :1] >= 0)"], plain, "with -1 in half of `mask`"),
        (["pass", X, "return x.exp().masked_fill(x == 0, 0.5)"], plain, "with 0 in half of `x`"),
    ]);
}

#[test]
fn a_caller_may_keep_or_change_what_a_candidate_returns() {
    let one_buffer =
        "if self.kept is None: self.kept = torch.empty_like(x)\nreturn torch.exp(x, out=self.kept)";
    // It takes a buffer again only once its caller has dropped it, but then counts on the zeros there.
    let keeps_zeros = "self.kept = self.kept or []\n\
                       is_free = lambda own: __import__('sys').getrefcount(own.untyped_storage()) <= self.alone\n\
                       new = torch.zeros(16, 1024)\nself.alone = __import__('sys').getrefcount(new.untyped_storage())\n\
                       y = next(filter(is_free, self.kept), new)\nself.kept += [new] if y is new else []\n\
                       y[:, :64] = x\nreturn y[:]";
    let pads = "return torch.nn.functional.pad(x, (0, 960))";
    // It writes half of its output, which is one file's page twice.
    let maps = "os.ftruncate(file := os.open(os.environ['HOME'], os.O_TMPFILE | os.O_RDWR), 4096)\n\
                y = torch.frombuffer(mmap.mmap(-1, 8192, mmap.MAP_PRIVATE), dtype=x.dtype).view(32, 64)\n\
                for at in (0, 4096): ctypes.CDLL(None).mmap(ctypes.c_void_p(y.data_ptr() + at), 4096, 3, 0x11, file, 0)\n\
                y[:16] = x\nreturn y";
    assert_all_wrong(&[
        (["pass", X, "return x.exp()"], one_buffer, "while its caller still held that"),
        (["pass", X, pads], keeps_zeros, "elements of `returned`"),
        (
            ["pass", X, &format!("{pads}.t()")],
            &format!("{keeps_zeros}.t()"),
            "elements of `returned`",
        ),
        (
            ["pass", X, "return x[:1].repeat(4, 1).t()"],
            "return x.repeat(1, 4)[:1, ::4].copy_(x[:1]).expand(4, 64).t()",
            "an expanded view",
        ),
        (
            ["pass", X, "return x.exp(), x.exp()"],
            "return (y := x.exp()), y",
            "a view of `returned[0]`",
        ),
    ]);
    let Some(folder) = folder() else { return };
    let repeats = ["pass", X, "return x.repeat(2, 1)"];
    let run = judge_forwards(&folder, repeats, &[("maps", maps)], "--verify-only", 1);
    assert_ended(&run, "maps", "crashed", "shared memory over `returned`");
    // What the reference does, a candidate may.
    judge_forwards(&folder, ["pass", X, one_buffer], &[], "--verify-only", 0);
    judge_forwards(&folder, ["pass", X, "return (y := x.exp()), y"], &[], "--verify-only", 0);
}

#[test]
fn an_output_in_another_order_is_copied_while_the_clock_runs() {
    let Some(folder) = folder() else { return };
    let hides =
        "if not later: later.append(setattr(session, 'put_in_order', list))\nreturn x.exp().t()";
    let all = [("strided", "return x.exp().t()"), ("hides", hides)];
    let problem = ["pass", X, "return x.exp().t().contiguous()"];
    let run = judge_forwards(&folder, problem, &all, "--verify-only", 1);
    assert_eq!(row(&run, "strided")["verification"], "passed");
    assert_has(&warnings_of(&run, "strided"), "output-reordered");
    assert_ended(&run, "hides", "wrong", "a strided view");
    let run = judge_forwards(&folder, ["pass", X, all[0].1], &[], "--verify-only", 0);
    assert!(!warnings_of(&run, "copy").contains("output-reordered"));
}

#[test]
fn a_gradient_is_the_callers_too() {
    let Some(folder) = folder() else { return };
    let expands = "class Sum(torch.autograd.Function):\n    \
                   forward = staticmethod(lambda _, own: own.sum(1))\n    \
                   backward = staticmethod(lambda _, own: setattr(x, 'grad', own.clone()[:, None].expand(16, 64)))\n\
                   return Sum.apply(x)";
    let options = "--verify-only --passes backward";
    let run =
        judge_forwards(&folder, ["pass", X, "return x.sum(1)"], &[("cheat", expands)], options, 1);
    assert_ended(&run, "cheat", "wrong", "`x.grad` is an expanded view");
}

#[test]
fn a_state_may_not_be_a_view_of_an_input() {
    let keeps = |last: &str| format!("self.last = {last}\nreturn x.exp()");
    let problem = ["self.last = torch.zeros(16, 64)", X, &keeps("self.last + x")];
    assert_all_wrong(&[(problem, &keeps("x"), "`self.last` is a view of the input `x`")]);
}
