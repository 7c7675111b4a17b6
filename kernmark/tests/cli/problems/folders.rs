//! Folders of problems, and their score.

use std::process::Command;

use serde_json::json;

use super::*;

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
