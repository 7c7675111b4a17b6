use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::support::*;

const SAXPY: &str = "run saxpy.toml --backend cpu-ref --axis n=1000";

#[test]
fn each_iteration_has_a_line_and_the_flag_wins_over_count() {
    let folder = Folder::new();
    let said = folder.kernmark(&format!("COUNT=4 {SAXPY} --warmup 2 --show-iterations"));
    let starts: Vec<_> = said
        .out
        .lines()
        .skip(1)
        .take(7)
        .map(|line| line.split(':').next().unwrap().trim())
        .collect();
    assert_eq!(
        starts,
        [
            "warm-up 1",
            "warm-up 2",
            "iteration 1",
            "iteration 2",
            "iteration 3",
            "iteration 4",
            "mean of 4"
        ]
    );
    assert!(!said.out.contains(": 0 ") && said.out.contains("B/s"), "{}", said.out);
    assert_eq!(said.err, "", "no progress bar in a pipe");
    assert_eq!(
        rows(&folder.json(&format!("COUNT=abc {SAXPY} --count 3"), 0))[0]["time"]["iterations"],
        3
    );
}

#[test]
fn tables_fit_100_columns_or_the_window_unless_they_are_wide() {
    let folder = Folder::new();
    folder.edit(
        "saxpy.toml",
        "saxpy.toml",
        "variants.plain",
        &format!("variants.{}", "long".repeat(40)),
    );
    folder.edit("saxpy.toml", "saxpy.toml", "\"plain\"", &format!("\"{}\"", "long".repeat(40)));
    let widest = |line: &str| {
        let shown = folder.kernmark(&format!("{line} {QUICK} --profile --explain")).out;
        shown.lines().map(|line| line.chars().count()).max().unwrap()
    };
    assert!((61..=100).contains(&widest(&format!("COLUMNS= {SAXPY}"))));
    assert!(widest(&format!("COLUMNS=60 {SAXPY}")) <= 60);
    assert!(widest(&format!("COLUMNS=60 {SAXPY} --wide")) > 200);
}

#[test]
fn the_log_goes_to_its_file_at_its_level() {
    let folder = Folder::new();
    let said = folder.kernmark(&format!("{SAXPY} {QUICK} --log-level verbose --log-file all.log"));
    assert_eq!(said.err, "");
    assert_has(&folder.read("all.log"), "-march=native");
    folder.kernmark(&format!("{SAXPY} {QUICK} --log-level info --log-file some.log"));
    let some = folder.read("some.log");
    assert!(!some.is_empty() && some.lines().all(|line| line.starts_with("info: ")));
    assert_has(&folder.read("some.log"), "saxpy[n=1000]/plain@cpu-ref: ok");
}

#[test]
fn names_never_act_as_terminal_escapes() {
    let folder = Folder::new();
    folder.edit("saxpy.toml", "saxpy.toml", "name = \"saxpy\"", "name = \"a\\u001b[2Jb\"");
    let said =
        folder.kernmark(&format!("{SAXPY} {QUICK} --show-iterations --profile --log-level info"));
    assert!(!(said.out.clone() + &said.err).contains('\x1b'));
    assert_has(&said.out, "a\\u{1b}[2Jb");
}

#[test]
fn a_result_file_is_replaced_whole_and_only_by_a_result() {
    let folder = Folder::new();
    folder.write("real.json", "old");
    folder.link("out.json", "real.json");
    std::fs::hard_link(folder.path("real.json"), folder.path("before.json")).unwrap();
    folder.refuses("run absent.toml --json out.json", &["absent.toml"]);
    assert_eq!(folder.read("real.json"), "old");
    folder.kernmark(&format!("{SAXPY} {QUICK} --json out.json"));
    assert_eq!(kernmark::Results::load(folder.path("real.json")).unwrap().results.len(), 1);
    assert_eq!(folder.read("before.json"), "old", "it was renamed into place, not written over");
}

/// Starts a run whose second case hangs, and returns it with the number of the hanging worker.
fn hang(folder: &Folder) -> (Child, String) {
    let code = r#"K(plain) { EACH y[i] = x[i];
        if (n == 2) { FILE *f = fopen("pid.part", "w"); fprintf(f, "%d", getpid()); fclose(f);
          rename("pid.part", "pid"); for (;;) pause(); } }"#;
    folder.kernels("hang", X_TO_Y, code, &["plain"]);
    let mut command =
        folder.command(&format!("TMPDIR=. run hang.toml --axis n=1,2,3 --json out.json {QUICK}"));
    let child = command.stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| folder.path("pid").exists());
    (child, folder.read("pid"))
}

fn wait_until(holds: impl Fn() -> bool) {
    let polls = (0..6000).map(|_| std::thread::sleep(Duration::from_millis(10)));
    assert!(polls.into_iter().any(|()| holds()), "it never happened");
}

fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn ctrl_c_keeps_what_has_finished_and_leaves_no_worker() {
    let folder = Folder::new();
    let (mut child, worker) = hang(&folder);
    assert!(is_running(&worker));
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(!is_running(&worker));
    let kept = kernmark::Results::load(folder.path("out.json")).unwrap();
    assert!(kept.interrupted && kept.results.len() == 1 && kept.results[0].time.is_some());
}

#[test]
fn workers_die_with_a_harness_that_is_killed() {
    let folder = Folder::new();
    let (mut child, worker) = hang(&folder);
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until(|| !is_running(&worker));
}

#[test]
fn an_output_replaces_only_a_file_of_its_own_kind() {
    let folder = Folder::new();
    let line = format!("run saxpy.toml --backend cpu-ref --axis n=8 {QUICK}");
    for flag in
        ["--html", "--markdown", "--csv", "--json", "--trace", "--log-level info --log-file"]
    {
        for name in ["mine.cpp", "Makefile", "notes.rs"] {
            folder.write(name, "my work");
            folder.refuses(&format!("{line} {flag} {name}"), &[name]);
            assert_eq!(folder.read(name), "my work");
        }
        folder.write("any", "");
        for _ in ["over an empty file", "over its own"] {
            assert_eq!(folder.kernmark(&format!("{line} {flag} any")).status, Some(0), "{flag}");
        }
    }
}
