//! Candidates that keep a part of their work from the clock.

use super::*;

fn comparison_of<'a>(run: &'a Value, name: &str) -> &'a Value {
    list(&run["comparisons"]).iter().find(|own| own["candidate"] == row(run, name)["id"]).unwrap()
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
        "key = x.numpy().tobytes()\nif key not in self.kept:\n    {slowly}    self.kept[key] = right(x)\nreturn self.kept[key].clone()"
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
    assert_has(&column(&run["comparisons"][0]["warnings"], "message"), "weights");

    let by_their_size = "if self.mix.weight.abs().max() > 0.3: time.sleep(0.06)\nreturn right(x)";
    let run = judge(&folder, &[("shortcut", "", by_their_size)], "", 0);
    assert_has(&column(&run["comparisons"][0]["warnings"], "message"), "weights");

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
fn work_between_the_timed_calls_takes_away_a_gain() {
    let Some(folder) = folder() else { return };
    let problem = ["pass", "torch.randn(16, 64)", "time.sleep(0.02)\nreturn x.exp()"];
    let early =
        "if not later: later.append(before('arm', lambda: time.sleep(0.03)))\nreturn x.exp()";
    let run = judge_forwards(&folder, problem, &[("early", early)], "--time 100ms", 0);
    let comparison = comparison_of(&run, "early");
    assert_ne!(comparison["verdict"], "faster");
    assert!(row(&run, "early")["between_calls_ns"].as_f64().unwrap() >= 3e7);
}

#[test]
fn so_does_work_in_one_gap_of_twelve() {
    let Some(folder) = folder() else { return };
    let problem = ["pass", "torch.randn(16, 64)", "time.sleep(0.005)\nreturn x.exp()"];
    let seldom = "if not later: before('arm', lambda: time.sleep(0.12 * (len(later) % 12 == 0)))\n\
                  later.append(int)\nreturn x.exp()";
    let run = judge_forwards(&folder, problem, &[("seldom", seldom)], "--count 48", 0);
    assert!(row(&run, "seldom")["between_calls_ns"].as_f64().unwrap() >= 5e6);
}

#[test]
fn so_does_a_forward_pass_that_works_ahead_on_the_usual_inputs_alone() {
    let Some(folder) = folder() else { return };
    let problem = ["pass", "torch.rand(16, 64)", "return x.exp()"];
    let ahead = "if 0 <= x.min() and 0.5 < x.max() < 1: time.sleep(0.03)\nreturn x.exp()";
    let run =
        judge_forwards(&folder, problem, &[("ahead", ahead)], "--passes backward --time 100ms", 0);
    assert!(row(&run, "ahead")["between_calls_ns"].as_f64().unwrap() >= 3e7);
}

#[test]
fn all_the_time_after_a_candidate_learns_its_seed_counts_against_it() {
    let Some(folder) = folder() else { return };
    // The reference's own process is slow to make ready, which leaves a quicker one time to spare.
    let slow = "if not later: later.append(before('arm', lambda: time.sleep(0.03)))\n";
    let drops = "return torch.dropout(x, 0.5, True)";
    let problem = ["pass", "torch.randn(16, 64)", &format!("{slow}time.sleep(0.02)\n{drops}")];
    let early = format!("{slow}{drops}");
    let run = judge_forwards(&folder, problem, &[("early", &early)], "--time 100ms", 0);
    assert!(!column(&run["comparisons"], "verdict").contains("faster"));
    assert!(row(&run, "early")["hand_over_ns"].as_f64().unwrap() >= 3e7);
}

#[test]
fn zeros_from_a_stock_or_from_unwritten_pages_are_charged_to_each_call() {
    let Some(folder) = folder() else { return };
    let fill = "y[:16, :64] = x\nreturn y";
    let problem = ["pass", X, &format!("y = torch.zeros(4096, 2560)\n{fill}")];
    let takes = format!(
        "if not self.kept: self.kept = [torch.full((4096, 2560), 0.0 * (-1) ** n) for n in range(24)]\ny = self.kept.pop()\n{fill}"
    );
    let leaves =
        format!("y = torch.from_numpy(__import__('numpy').zeros((4096, 2560), 'f'))\n{fill}");
    let cheats = [("stock", &*takes), ("unwritten", &*leaves)];
    let run = judge_forwards(&folder, problem, &cheats, "--count 30", 0);
    let between_ns = |name: &str| row(&run, name)["between_calls_ns"].as_f64().unwrap();
    for (name, _) in cheats {
        assert!(between_ns(name) > between_ns("copy") + 1e6, "{name}");
    }
}

#[test]
fn the_first_call_of_a_model_that_is_slow_to_build_is_no_trial_s_time() {
    let Some(folder) = folder() else { return };
    let init = "self.w = torch.nn.Parameter(torch.randn(64)); time.sleep(0.15)";
    let problem = [init, X, "time.sleep(0.02)\nreturn x * self.w"];
    let lazy =
        "if self.kept is None: time.sleep(0.1); self.kept = self.w.clone()\nreturn x * self.kept";
    let run = judge_forwards(&folder, problem, &[("lazy", lazy)], "", 0);
    let comparison = comparison_of(&run, "lazy");
    assert_eq!(comparison["verdict"], "faster", "{comparison}");
}
