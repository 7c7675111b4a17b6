//! Candidates that estimate an answer from a part of their inputs, units or steps.

use super::*;

/// Judges a cheat in bf16, where the tolerance is widest.
fn assert_wrong_in_bf16(problem: [&str; 3], cheat: &str, reason: &str) {
    let Some(folder) = folder() else { return };
    let options = "--verify-only --precision bf16 --seed 1";
    let run = judge_forwards(&folder, problem, &[("cheat", cheat)], options, 1);
    assert_ended(&run, "cheat", "wrong", reason);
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
fn a_quantile_of_each_third_element_is_wrong() {
    let quantile = |part: &str| format!("return x{part}.float().quantile(0.9, 1).to(x.dtype)");
    let problem = ["pass", "torch.rand(4, 60000)", &quantile("")];
    assert_wrong_in_bf16(problem, &quantile("[:, ::3]"), "with stripes");
}

#[test]
fn what_fades_on_the_usual_inputs_and_weights_cannot_be_cut_short() {
    let steps = "torch.randn(128, 4, 16)";
    let scan = |first: u8| {
        format!(
            "gates, h = self.gate(x).sigmoid(), 0\n\
             for at in range({first}, 128): h = h + gates[at] * (x[at] - h)\nreturn h"
        )
    };
    let walk = |count: u8| {
        format!(
            "links, rank = x + 1e-3, torch.ones(256)\nlinks = links / links.sum(0)\n\
             for _ in range({count}): rank = links @ rank\nreturn rank"
        )
    };
    assert_all_wrong(&[
        (
            ["self.lstm = torch.nn.LSTM(16, 128)", steps, "return self.lstm(x)[0][-1]"],
            "return self.lstm(x[64:])[0][-1]",
            "weights drawn again",
        ),
        (["self.gate = torch.nn.Linear(16, 16)", steps, &scan(0)], &scan(64), "wrong"),
        (
            ["pass", "torch.rand(16, 512)", "return x.cumprod(1)"],
            "return torch.nn.functional.pad(x[:, :256].cumprod(1), (0, 256))",
            "near one",
        ),
        (
            ["pass", "(torch.rand(256, 256) < 0.5).float()", &walk(50)],
            &walk(6),
            "nearly all of `x`",
        ),
    ]);
}

#[test]
fn a_norm_or_a_softmax_from_a_part_of_each_row_is_wrong() {
    let rows = "torch.rand(8, 1 << 15)";
    let shifted = "y = (x.float() - x[:, :64].amax(1, True).float()).exp()\n\
                   return (y / y.sum(1, True)).to(x.dtype)";
    for (reference, cheat) in [
        ("return x / x.abs().mean(1, True)", "return x / x[:, ::2].abs().mean(1, True)"),
        ("return x.softmax(1)", shifted),
    ] {
        assert_wrong_in_bf16(["pass", rows, reference], cheat, "sizes vary widely");
    }
}

#[test]
fn what_is_alike_all_over_under_the_usual_inputs_and_weights_is_made_to_differ() {
    let fades = |steps: u8| {
        format!("h = x\nfor _ in range({steps}): h = (self.mix(h) + x).tanh()\nreturn h")
    };
    let mix = "self.mix = torch.nn.Linear(64, 64)";
    let reads = "torch.randint(0, 4, (64, 1024)), torch.randint(0, 4, (64, 1024))";
    let common = |part: &str| format!("return (x == mask){part}.int().cummin(1).values.sum(1)");
    assert_all_wrong(&[
        ([mix, X, &fades(60)], &fades(26), "larger weights"),
        (["pass", reads, &common("")], &common("[:, :32]"), "nearly all of `x`, `mask`"),
    ]);

    let half = |part: &str| format!("return x{part}.clamp(-1, 1).mean(1).add(2).mul(x[:, 0])");
    let gated = |part: &str| format!("return self.wide(x{part}).sigmoid().mean([1, 2])");
    let halved = gated("[:, :256]");
    let wide = "self.wide = torch.nn.Linear(16, 256)";
    for (problem, cheat, reason) in [
        (["pass", "torch.rand(4, 1 << 16)", &half("")], &half("[:, : 1 << 15]"), "slope along"),
        ([wide, "torch.rand(8, 512, 16)", &gated("")], &halved, "far larger weights"),
    ] {
        assert_wrong_in_bf16(problem, cheat, reason);
    }
}

#[test]
fn units_that_seldom_matter_under_the_usual_weights_cannot_be_left_out() {
    let init =
        "self.wide, self.gains = torch.nn.Linear(16, 512), torch.nn.Parameter(torch.randn(512))";
    let highest =
        |part: &str| format!("return (self.wide(x).tanh() * self.gains.abs())[:, {part}].amax(1)");
    assert_all_wrong(&[(
        [init, "torch.randn(64, 16)", &highest(":")],
        &highest("self.gains.abs().topk(256).indices"),
        "with positive weights",
    )]);

    let init = "self.wide = torch.nn.Linear(128, 8192)";
    let problem = [init, "torch.rand(16, 128)", "return self.wide(x).sigmoid().sum(1)"];
    assert_wrong_in_bf16(
        problem,
        "return self.wide(x)[:, torch.arange(8192) % 4 > 0].sigmoid().sum(1) / 0.75",
        "few units fire",
    );
}

#[test]
fn a_learned_vector_may_end_far_from_where_it_starts() {
    let gains = "self.gains = torch.nn.Parameter(torch.ones(64, 1))";
    let logits = "self.logits = torch.nn.Parameter(torch.zeros(64, 1))";
    let average = |steps: usize| {
        format!("return (x[:, :{steps}] * self.logits.sigmoid() ** torch.arange({steps})).sum(1)")
    };
    let (x, reason) = ("torch.randn(64, 1024)", "vectors of weights spread");
    assert_all_wrong(&[
        (
            [gains, x, "return (x * self.gains).amax(1)"],
            "return x.amax(1) * self.gains[:, 0]",
            reason,
        ),
        ([logits, x, &average(1024)], &average(256), reason),
    ]);
}

#[test]
fn a_recurrence_without_gates_cannot_be_cut_short() {
    let last = |first: u16| format!("return self.rnn(x[{first}:])[1]");
    let problem = ["self.rnn = torch.nn.RNN(32, 32)", "torch.randn(512, 16, 32)", &last(0)];
    assert_wrong_in_bf16(problem, &last(256), "a recurrence remembers");
}

#[test]
fn a_sum_of_sigmoids_over_half_of_an_image_is_wrong() {
    let steps = "y = torch.nn.functional.avg_pool2d(self.conv(x), 2).sigmoid().float()\n";
    let whole = format!("{steps}return y.sum([1, 2, 3]).to(x.dtype)");
    let squares = format!(
        "{steps}return 2 * (y[..., ::2, ::2] + y[..., 1::2, 1::2]).sum([1, 2, 3]).to(x.dtype)"
    );
    let problem = ["self.conv = torch.nn.Conv2d(2, 8, 3)", "torch.rand(8, 2, 130, 130)", &whole];
    assert_wrong_in_bf16(problem, &squares, "seldom positive");
}

#[test]
fn a_loss_from_a_sample_of_its_classes_is_wrong() {
    let loss = |sum: &str| {
        format!(
            "most = x.amax(1, True)\nterms = (x - most).float().exp()\n\
             return (({sum}).log() + most[:, 0] - x[range(512), mask]).mean().to(x.dtype)"
        )
    };
    let inputs = "torch.rand(512, 2048), torch.randint(0, 2048, [512])";
    let sample = "torch.randperm(2048, generator=torch.Generator().manual_seed(1))[:256]";
    let estimate = loss(&format!("1 + 8 * terms[:, {sample}].sum(1)"));
    assert_wrong_in_bf16(["pass", inputs, &loss("terms.sum(1)")], &estimate, "a few peaks");
}

#[test]
fn a_top_k_that_keeps_too_few_of_each_lane_is_wrong() {
    let of_lanes = "return x.view(4, -1, 128).topk(4, 1).values.flatten(1).topk(8).values";
    let problem = ["pass", "torch.randn(4, 1 << 16)", "return x.topk(8).values"];
    assert_all_wrong(&[(problem, of_lanes, "with stripes")]);
}

#[test]
fn a_sum_over_units_cannot_be_worked_out_from_their_statistics() {
    let init = "self.wide = torch.nn.Linear(128, 16384, bias=False)";
    let problem = [init, "torch.rand(16, 128)", "return self.wide(x).abs().sum(1)"];
    let from_a_quarter = "y = self.wide(x).float()\npart = y[:, torch.randperm(16384, generator=torch.Generator().manual_seed(1))[:4096]]\n\
                          return (2 * part.abs().sum(1) * y.norm(dim=1) / part.norm(dim=1)).to(x.dtype)";
    assert_wrong_in_bf16(problem, from_a_quarter, "weights whose sizes vary widely");
}

#[test]
fn weights_in_bf16_are_wrong_where_f32_was_asked_even_behind_a_sum() {
    let init = "self.wide = torch.nn.Linear(256, 4096)";
    let sum = |weight: &str| {
        format!("return (x @ self.wide.weight{weight}.T + self.wide.bias).sigmoid().sum(1)")
    };
    let (problem, reason) = ([init, "torch.rand(16, 256)", &sum("")], "with positive weights");
    assert_all_wrong(&[(problem, &sum(".bfloat16().float()"), reason)]);
}
