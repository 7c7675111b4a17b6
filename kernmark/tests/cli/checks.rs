//! What counts as right: the measured tolerance, trials, the test of the check, and the remedies.

use serde_json::Value;

use crate::support::*;

const TORCH: &str = "import dataclasses, numpy as np\nimport kernmark, torch\n";

/// Runs a file of the definitions `inputs`, `reference` and then variants.
fn verify(folder: &Folder, top: &str, definitions: &[&str], options: &str, status: i32) -> Value {
    let marks = ["inputs", "reference"].into_iter().chain(std::iter::repeat("variant"));
    let marked = |(mark, own): (&str, &&str)| {
        let (more, definition) = own.rsplit_once("@@").unwrap_or(("", own));
        format!("@kernmark.{mark}\n{more}def {definition}\n")
    };
    let all: String = marks.zip(definitions).map(marked).collect();
    folder.write("f.py", format!("{TORCH}{top}\n{all}"));
    folder.json(&format!("run f.py --verify-only {options}"), status)
}

/// Each row's verification, after its variant's name.
fn outcomes(run: &Value) -> Vec<String> {
    let judged = rows(run).iter().filter(|row| row["verification"] != "reference");
    let text = |row: &Value, key: &str| row[key].as_str().unwrap().to_owned();
    judged.map(|row| format!("{} {}", text(row, "variant"), text(row, "verification"))).collect()
}

#[test]
fn the_cases_that_a_card_is_checked_with_hold_on_the_processor() {
    let Some(folder) = with_frameworks() else { return };
    let names = ["attention", "gradient", "integers", "range", "trivial", "update"];
    for name in names {
        folder
            .link(&format!("{name}.py"), example(&format!("../scripts/gpu/tests/right/{name}.py")));
    }
    let run = folder.json(&format!("run {}.py --verify-only", names.join(".py ")), 1);
    let broken =
        ["wrong_scale", "wrong_gradient", "no_backward", "truncates", "uphill", "stands_still"];
    for outcome in outcomes(&run) {
        let (name, verification) = outcome.split_once(' ').unwrap();
        let is_broken = broken.contains(&name) || name == "constant";
        assert_eq!(verification, if is_broken { "failed" } else { "passed" }, "{name}");
    }
    assert_eq!(rows(&run).len(), 31);
    assert!(rows(&run).iter().all(|row| row["time"].is_null()));
    assert_ended(&run, "wrong_scale", "wrong", "spreads off");
    assert_ended(&run, "constant", "wrong", "`w` moved off");
    assert_has(&warnings_of(&run, "no_maximum"), "differs-outside-range");
    assert!(!warnings_of(&run, "stable").contains("differs-outside-range"));
}

#[test]
fn each_remedy_in_the_manual_is_needed_and_enough() {
    let Some(folder) = with_frameworks() else { return };
    let page = std::fs::read_to_string(example("../docs/checks.md")).unwrap();
    let examples = page.split("```python\n").skip(1).map(|own| own.split("```").next().unwrap());
    assert_eq!(examples.clone().count(), 5);
    for code in examples {
        let options = code.split_once("# passes with ").and_then(|own| own.1.lines().next());
        folder.write("with.py", format!("{TORCH}{code}"));
        let with = folder.json(&format!("run with.py --verify-only {}", options.unwrap_or("")), 0);
        assert_eq!(column(&with["results"], "verification"), "reference passed", "{code}");
        let without = code.replace("@kernmark.overwrites", "#").replace("@kernmark.check", "#");
        if options.is_some() || without != code {
            folder.write("without.py", format!("{TORCH}{without}"));
            folder.json("run without.py --verify-only", 1);
        }
    }
}

#[test]
fn a_small_fault_in_16_bits_is_found_and_placed() {
    let Some(folder) = with_frameworks() else { return };
    let definitions = [
        "inputs(): return torch.randn(64, 4096).half()",
        "loss(x): return x.logsumexp(-1), x.softmax(-1)",
        "in_f64(x): return tuple(own.half() for own in loss(x.double()))",
        "skips(x): return x[:, :3584].logsumexp(-1), x.softmax(-1)",
        "flushes(x): y = x.softmax(-1); return x.logsumexp(-1), y * (y > 2e-5)",
        "one_row(x): y = x.softmax(-1); y[7] *= 1.1; return x.logsumexp(-1), y",
    ];
    let run = verify(&folder, "", &definitions, "", 1);
    assert_eq!(
        outcomes(&run),
        ["in_f64 passed", "skips failed", "flushes failed", "one_row failed"]
    );
    assert_ended(&run, "one_row", "wrong", "lie in row 7");
}

#[test]
fn a_mask_is_held_to_its_value_and_hides_nothing_in_its_row() {
    let Some(folder) = with_frameworks() else { return };
    for value in ["-torch.inf", "-1e30"] {
        let top =
            format!("def keep(x, k): return x.masked_fill(x < x.topk(k).values[:, -1:], {value})");
        let definitions = [
            "inputs(): return torch.randn(64, 2000).bfloat16()",
            "ten(x): return keep(2 * x, 10)",
            "in_f32(x): return keep(2 * x.float(), 10).bfloat16()",
            "fifty(x): return keep(2 * x, 50)",
            "unmasked(x): return 2 * x",
            "scaled(x): return keep(2.5 * x, 10)",
        ];
        let expected = ["in_f32 passed", "fifty failed", "unmasked failed", "scaled failed"];
        assert_eq!(outcomes(&verify(&folder, &top, &definitions, "", 1)), expected);
    }
}

#[test]
fn a_reference_that_rounds_on_the_way_refuses_no_truer_answer() {
    let Some(folder) = with_frameworks() else { return };
    let quantiser = [
        "inputs(): return torch.randn(512, 32).bfloat16()",
        "plain(x): return (x / (x.abs().amax(1, True) / 127)).round().clamp(-127, 127).char()",
        "in_f32(x): return plain(x.float())",
        "truncates(x): return (x / (x.abs().amax(1, True) / 127)).clamp(-127, 127).char()",
    ];
    assert_eq!(
        outcomes(&verify(&folder, "", &quantiser, "", 1)),
        ["in_f32 passed", "truncates failed"]
    );
    let swamped = [
        "inputs(): return torch.randn(16, 64).bfloat16(), torch.randn(64, 64).bfloat16(), torch.randn(64).bfloat16()",
        "plain(x, w, b): return torch.nn.functional.batch_norm(x @ w + b, None, None, training=True)",
        "in_f32(x, w, b): return plain(x.float(), w.float(), b.float()).bfloat16()",
    ];
    let cancels = [
        "inputs(): return torch.randn(32, 1000).bfloat16(), torch.randn(32, 1000).bfloat16()",
        "plain(p, q): return (p.softmax(-1) * (p.log_softmax(-1) - q.log_softmax(-1))).sum(-1)",
        "in_f32(p, q): return plain(p.float(), q.float()).bfloat16()",
    ];
    for definitions in [swamped, cancels] {
        assert_eq!(warnings_of(&verify(&folder, "", &definitions, "", 0), "in_f32"), "");
    }
}

#[test]
fn a_reference_whose_roundings_all_go_one_way_refuses_no_truer_answer() {
    let Some(folder) = with_frameworks() else { return };
    // In bf16 a sum of terms under one stops growing at 256.
    let top = "w = torch.nn.Parameter(torch.full([8], 0.75).bfloat16())";
    let stalls = [
        "inputs(): return torch.rand(1000, 8).bfloat16().requires_grad_()",
        "plain(x): return sum(row * w for row in x)",
        "in_f32(x): return (x.float() * w).sum(0).bfloat16()",
        "too_large(x): return (x.float() * w * 1.2).sum(0).bfloat16()",
    ];
    for options in ["", "--passes backward"] {
        let run = verify(&folder, top, &stalls, options, 1);
        assert_eq!(outcomes(&run), ["in_f32 passed", "too_large failed"], "{run}");
    }
}

#[test]
fn a_sum_that_cancels_passes_and_a_given_tolerance_holds_for_integers() {
    let Some(folder) = with_frameworks() else { return };
    let cancels = [
        "inputs(): return torch.randn(64, 1000)",
        "centred(x): return (x - x.mean(-1, keepdim=True)).sum(-1), x.sum(-1)",
        "backwards(x): return centred(x.flip(-1))",
    ];
    assert_eq!(outcomes(&verify(&folder, "", &cancels, "", 0)), ["backwards passed"]);
    let rounds = [
        "inputs(): return torch.randn(1000)",
        "nearest(x): return (50 * x).round().int()",
        "down(x): return (50 * x).floor().int()",
    ];
    assert_eq!(outcomes(&verify(&folder, "", &rounds, "", 1)), ["down failed"]);
    assert_eq!(outcomes(&verify(&folder, "", &rounds, "--atol 1", 0)), ["down passed"]);
}

#[test]
fn all_that_a_call_changes_is_an_output() {
    let Some(folder) = with_frameworks() else { return };
    let in_objects = [
        "inputs(): return Box(np.random.randn(500))",
        "plain(box): return Box(np.ma.masked_less(2 * box.x, 0))",
        "adds(box): return Box(np.ma.masked_less(box.x + box.x, 0))",
        "unmasked(box): return Box(np.ma.masked_less(2 * box.x, -9))",
        "remembers(box, kept={}): return kept.setdefault(0, plain(box))",
        "clears(box): y = plain(box); box.x[0] = 0; return y",
    ];
    let run = verify(&folder, "@dataclasses.dataclass\nclass Box: x: object", &in_objects, "", 1);
    assert_eq!(
        outcomes(&run),
        ["adds passed", "unmasked failed", "remembers failed", "clears failed"]
    );
    assert_ended(&run, "clears", "wrong", "changed the input `box.x`");

    let top = "a, b = (torch.nn.BatchNorm1d(16) for _ in 'ab')\nc = torch.nn.BatchNorm1d(16, momentum=0.2)";
    let in_modules = [
        "inputs(): return torch.randn(32, 16)",
        "plain(x): return a(x)",
        "same(x): return b(x)",
        "hasty(x): return c(x)",
    ];
    let run = verify(&folder, top, &in_modules, "", 1);
    assert_eq!(outcomes(&run), ["same passed", "hasty failed"]);
    assert_ended(&run, "hasty", "wrong", "running_");

    let pops = "@kernmark.inputs\ndef inputs(): return [torch.randn(9), torch.randn(9)]\n\
                @kernmark.reference\ndef last(all): return 2 * all.pop()";
    folder.write("f.py", format!("{TORCH}{pops}"));
    folder.refuses("run f.py", &["takes `all[1]` out of its inputs"]);
}

#[test]
fn where_a_trivial_answer_would_pass_nothing_is_verified_or_a_gain() {
    let Some(folder) = with_frameworks() else { return };
    let all = "
@kernmark.inputs
def inputs(): return torch.rand(500)
@kernmark.reference
def slow(x): __import__('time').sleep(0.002); return (-x.abs()).relu()
@kernmark.variant
def nothing(x): return torch.zeros_like(x)
";
    folder.write("f.py", format!("{TORCH}{all}"));
    let run = folder.json("run f.py", 0);
    assert_eq!(outcomes(&run), ["nothing unverified"]);
    assert_has(&warnings_of(&run, "nothing"), "trivial-answer");
    assert_ne!(run["comparisons"][0]["verdict"], "faster");
}

#[test]
fn a_bad_check_mark_or_trial_is_named_and_costs_no_other_row() {
    let Some(folder) = with_frameworks() else { return };
    let definitions = [
        "inputs(): return torch.rand(500)",
        "picky(x):\n    assert x.min() >= 0, 'only positive'\n    return 2 * x",
        "@kernmark.overwrites('y')\n@@misnames(x): return x + x",
        "adds(x): return x + x",
    ];
    let run = verify(&folder, "", &definitions, "", 1);
    assert_ended(&run, "misnames", "failed", "names `y`, which is no input");
    assert_eq!(row(&run, "adds")["verification"], "passed");
    assert_has(&run["results"].to_string(), "so no variant is tried on those");

    let sound = [definitions[0], "plain(x): return 2 * x", definitions[3]];
    let run = verify(&folder, "@kernmark.check\ndef raises(*_): 1 / 0", &sound, "", 1);
    assert_has(
        row(&run, "plain")["reason"].as_str().unwrap(),
        "refuses the reference's own answer",
    );
    let run = verify(&folder, "@kernmark.check\ndef lax(*_): return True", &sound, "", 0);
    assert_eq!(outcomes(&run), ["adds unverified"]);

    let opaque = [
        "inputs(): return torch.rand(9), iter([1])",
        "a(x, _): return 2 * x",
        "b(x, _): return x + x",
    ];
    assert_eq!(outcomes(&verify(&folder, "", &opaque, "", 0)), ["b unverified"]);
}

#[test]
fn c_has_the_same_trials_workspace_and_mismatch() {
    let folder = Folder::new();
    let code = "K(plain) { EACH y[i] = fminf(2 * x[i], 9); }
K(unclamped) { EACH y[i] = 2 * x[i]; }
K(one_off) { plain(n, x, y); y[5] += 1; }
K(in_place) { EACH y[i] = fminf(((float *)x)[i] *= 2, 9); }";
    folder.kernels("k", X_TO_Y, code, &["plain", "unclamped", "one_off", "in_place"]);
    let run = folder.json("run k.toml --verify-only", 1);
    assert_eq!(outcomes(&run), ["unclamped passed", "one_off failed", "in_place failed"]);
    assert_has(&warnings_of(&run, "unclamped"), "differs-outside-range");

    folder.edit("k.toml", "k.toml", "entry = 'in_place'", "entry = 'in_place'\noverwrites = ['x']");
    folder.edit("k.toml", "k.toml", "[verify]", "[verify]\nmismatch = 0.001");
    let run = folder.json(&format!("run k.toml {QUICK}"), 0);
    assert_eq!(outcomes(&run), ["unclamped passed", "one_off passed", "in_place passed"]);

    folder.edit("k.toml", "k.toml", "['x']", "['z']");
    folder.refuses("run k.toml", &["`z`"]);
    folder.refuses("run saxpy.toml --rtol absent=1", &["`absent`"]);
}
