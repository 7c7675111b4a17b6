//! Signals, kills, edits and slips in the middle of long runs.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;
use crate::sweeps::{ONCE, count_in, kill, start, stored, sweep};

/// A sweep of three cases. While a file such as `hold2` is there, that case's kernel waits, and says so
/// in `held`. While `kill` is there, the second case's kills its worker.
fn holding() -> Folder {
    let folder = sweep(3);
    let code = "#include <signal.h>\nstatic void hold(int n) {\n  char name[] = {'h', 'o', 'l', 'd', '0' + n, 0};\n\
                if (n == 2 && !access(\"kill\", F_OK)) raise(SIGKILL);\n\
                if (!access(name, F_OK)) { FILE *held = fopen(\"held\", \"w\"); fputs(\"held\", held), fclose(held); }\n\
                while (!access(name, F_OK)) usleep(1000);\n}\nK(other) { hold(n);";
    folder.edit("s.c", "s.c", "K(other) {", code);
    folder
}

fn hold(folder: &Folder, case: usize, line: &str) -> std::process::Child {
    folder.write("held", "");
    folder.write(&format!("hold{case}"), "");
    start(folder, line, "held", "held", 1)
}

fn release(folder: &Folder, case: usize) {
    std::fs::remove_file(folder.path(&format!("hold{case}"))).unwrap();
}

#[test]
fn a_stopped_run_loses_no_earlier_result_and_a_killed_one_leaves_no_folder_for_long() {
    let folder = holding();
    folder.write("tmp/keep", "");
    let temporary = folder.path("tmp");
    let folder = folder.with("TMPDIR", temporary);
    let line = &format!("run s.toml {ONCE} --json r.json --csv r.csv");
    assert_eq!(folder.kernmark(line).status, Some(0));
    let earlier = [folder.read("r.json"), folder.read("r.csv")];

    kill(hold(&folder, 1, line), "-INT");
    assert_eq!([folder.read("r.json"), folder.read("r.csv")], earlier);
    kill(hold(&folder, 1, line), "-KILL");
    assert_eq!(folder.path("tmp").read_dir().unwrap().count(), 2);
    release(&folder, 1);

    for _ in 0..2 {
        kill(hold(&folder, 3, line), "-HUP");
        let stopped = stored(&folder, "r.json");
        assert!(stopped["interrupted"] == true && rows(&stopped).len() >= 4);
        assert_eq!(folder.read("r.json.old"), earlier[0]);
    }
    assert_eq!(folder.path("tmp").read_dir().unwrap().count(), 1);
}

#[test]
fn a_sweep_that_begins_again_keeps_the_rows_of_the_one_that_did_not_end() {
    for signal in ["-INT", "-KILL"] {
        let folder = holding();
        let line = &format!("run s.toml {ONCE} --json r.json");
        kill(hold(&folder, 3, line), signal);
        release(&folder, 3);
        // One that gets less far must not take its place.
        kill(hold(&folder, 2, line), signal);
        release(&folder, 2);
        assert_has(&folder.kernmark(line).err, "r.json.old.2");
        assert!(rows(&stored(&folder, "r.json.old")).len() >= 4, "{signal}");

        std::fs::rename(folder.path("r.json.old"), folder.path("r.json")).unwrap();
        let log = folder.kernmark(&format!("{line} --resume --log-level info")).err;
        assert_eq!(log.matches("measuring").count(), 1, "{log}");
        assert!(!folder.path("r.json.old").exists());
    }
}

#[test]
fn only_results_that_lose_a_time_set_the_earlier_ones_aside() {
    let folder = sweep(2);
    let line = &format!("run s.toml {ONCE} --json r.json");
    for more in ["", "", "--variant plain", "--shard 1/2 --axis n=3", ""] {
        assert_eq!(folder.kernmark(&format!("{line} {more}")).status, Some(0));
    }
    assert!(!folder.path("r.json.old").exists());

    let good = folder.read("r.json");
    folder.kernmark(&format!("run s.toml {ONCE} --shard 1/2 --json 1.json"));
    assert_has(&folder.kernmark("merge 1.json --json r.json").err, "are now");
    assert_eq!(folder.read("r.json.old"), good);

    for (from, to) in [("x[i] + x[i]", "x[i]"), ("K(plain)", "no code")] {
        std::fs::rename(folder.path("r.json.old"), folder.path("r.json")).unwrap();
        folder.edit("s.c", "s.c", from, to);
        for _ in 0..2 {
            assert_eq!(folder.kernmark(line).status, Some(1));
            assert_eq!(folder.read("r.json.old"), good);
        }
    }
}

#[test]
fn a_damaged_line_of_a_journal_is_named_and_costs_only_its_case() {
    let folder = holding();
    let line = &format!("run s.toml {ONCE} --json r.json --resume --log-level info");
    kill(hold(&folder, 3, line), "-KILL");
    release(&folder, 3);
    folder.edit("r.json.journal", "r.json.journal", "{\"Case\"", "{\"Ca\0\0");
    let damaged = folder.read("r.json.journal");
    let number = 1 + damaged.lines().position(|line| line.contains('\0')).unwrap();

    let log = folder.kernmark(line).err;
    assert_has(&log, &format!("r.json.journal is damaged at line {number}"));
    assert!(log.contains("measuring s[n=1]") && !log.contains("measuring s[n=2]"), "{log}");
    assert_eq!(column(&stored(&folder, "r.json")["results"], "status"), ["ok"; 6].join(" "));
    assert_eq!(folder.read("r.json.journal.old"), damaged);
}

#[test]
fn another_releases_journal_and_results_are_refused_by_name_and_left_whole() {
    let folder = sweep(1);
    let line = &format!("run s.toml {ONCE} --json r.json");
    let resuming = &format!("{line} --resume");
    let results = include_str!("../schema-1/sweep.json");
    folder.write("r.json", results);
    folder.refuses(resuming, &["release of kernmark, 0.1.0 and"]);

    let journal = "{\"Plan\":[{\"plan\":{\"kernmark\":\"0.0.7\"}},null]}\n{\"Unknown\":1}\n";
    folder.write("r.json.journal", journal);
    folder.refuses(resuming, &["release of kernmark, 0.0.7 and"]);
    assert_eq!([folder.read("r.json"), folder.read("r.json.journal")], [results, journal]);
    assert_has(&folder.kernmark(line).err, "r.json.journal.old");
    assert_eq!(folder.read("r.json.journal.old"), journal);
}

#[test]
fn under_nohup_a_run_outlasts_its_terminal() {
    let folder = holding();
    folder.write("hold2", "");
    let mut command = folder.command_of("nohup", "");
    command.arg(env!("CARGO_BIN_EXE_kernmark")).args(format!("run s.toml {ONCE}").split(' '));
    let mut child = command.stdout(std::process::Stdio::null()).spawn().unwrap();
    while count_in(&folder, "held", "held") == 0 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    assert!(folder.command_of("kill", &format!("-HUP {}", child.id())).status().unwrap().success());
    release(&folder, 2);
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn a_gate_never_passes_on_work_that_was_not_done() {
    let folder = sweep(2);
    let whole = folder.json("run s.toml --variant plain --time 10ms --warmup 1", 0);
    folder.write("whole.json", whole.to_string());
    let gate = |old: &str, new: &str, status| {
        folder.json(&format!("compare {old} {new} --fail-on-regression --margin 90%"), status)["gate"].clone()
    };
    assert_eq!(gate("whole.json", "whole.json", 0)["undone"], json!([]));

    let mut part = whole.clone();
    part["results"].as_array_mut().unwrap().pop();
    folder.write("fewer.json", part.to_string());
    gate("whole.json", "fewer.json", 0);
    let (mut stopped, mut shard, mut skipped) = (part.clone(), part, whole);
    stopped["interrupted"] = true.into();
    shard["sweep"]["shards"] = 2.into();
    (skipped["results"][1]["status"], skipped["results"][1]["time"]) =
        ("skipped".into(), json!(null));
    for (name, run) in [("stopped.json", stopped), ("shard.json", shard), ("skipped.json", skipped)]
    {
        folder.write(name, run.to_string());
        assert_has(&gate("whole.json", name, 1)["undone"].to_string(), "s[n=2]/plain");
    }
    assert_has(&gate("stopped.json", "whole.json", 1)["undone"].to_string(), "s[n=2]/plain");
    let said = folder.kernmark("compare whole.json stopped.json --fail-on-regression --margin 90%");
    assert_has(&said.out, "gate: FAILED, since this was not measured");
}

#[test]
fn a_header_that_is_saved_during_a_run_reaches_no_case() {
    let folder = holding();
    folder.write("s.toml", folder.read("s.toml").replace("args =", "defines.SIZE = 'n'\nargs ="));
    let mut child = hold(&folder, 1, &format!("run s.toml {ONCE} --json r.json"));
    folder.write("two.h", "#define TWO 3\n");
    release(&folder, 1);
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert_eq!(column(&stored(&folder, "r.json")["results"], "status"), ["ok"; 6].join(" "));
}

#[test]
fn resuming_tries_a_killed_worker_again_but_not_with_another_compiler_or_header() {
    let folder = holding();
    folder.write("elsewhere/two.h", folder.read("two.h"));
    std::fs::remove_file(folder.path("two.h")).unwrap();
    let line = format!("CPATH=elsewhere run s.toml {ONCE} --json r.json --resume");
    folder.write("kill", "");
    assert_eq!(folder.kernmark(&line).status, Some(1));
    assert_eq!(column(&stored(&folder, "r.json")["results"], "status"), "ok ok ok crashed ok ok");
    std::fs::remove_file(folder.path("kill")).unwrap();

    folder.refuses(&format!("CC=gcc {line}"), &["cannot resume", "$CC"]);
    let header = folder.read("elsewhere/two.h");
    folder.write("elsewhere/two.h", "#define TWO 2.0f\n");
    folder.refuses(&line, &["cannot resume", "elsewhere/two.h"]);
    folder.write("elsewhere/two.h", header);

    let said = folder.kernmark(&format!("{line} --log-level info"));
    assert_eq!((said.status, said.err.matches("measuring").count()), (Some(0), 1), "{}", said.err);
    assert_eq!(column(&stored(&folder, "r.json")["results"], "status"), ["ok"; 6].join(" "));
}

#[test]
fn where_comes_before_the_limit_and_a_return_alone_ends_a_line() {
    let folder = sweep(1);
    let axes =
        "where = 'n == m && n < 3'\n[axes]\nm = { from = 1, to = 400 }\nn = { from = 1, to = 400 }";
    folder.write(
        "s.toml",
        folder.read("s.toml").replace("[axes]\nn = [1]", axes).replace('\n', "\r"),
    );
    assert_eq!(rows(&folder.json(&format!("run s.toml {ONCE}"), 0)).len(), 4);
    folder.edit("s.toml", "s.toml", "n == m && n < 3", "n != m");
    folder.refuses("run s.toml", &["limit of 100000"]);
}

#[test]
fn a_slip_in_the_work_an_empty_shard_and_too_many_threads_are_named() {
    let folder = sweep(1);
    folder.write("s.toml", folder.read("s.toml") + "[work]\nbytes = 1e12\n");
    let found = folder.json(&format!("run s.toml {ONCE}"), 0);
    assert_has(&column(&rows(&found)[0]["warnings"], "message"), "is beyond any cpu");
    assert_has(
        &folder.kernmark(&format!("run s.toml {ONCE} --shard 2/2")).out,
        "shard has no case",
    );

    let folder = holding();
    folder.write("hold1", "");
    folder.edit("s.toml", "s.toml", "entry = 'other'", "entry = 'other'\nthreads = 4096");
    let found = folder.json(&format!("run s.toml {ONCE} --axis n=1 --timeout 2s"), 1);
    assert_ended(&found, "other", "timeout", "4096 threads");
    assert!(!column(&found["results"], "reason").contains("endless loop"));
}

#[test]
fn slurms_commands_ask_the_jobs_own_cluster_and_the_merge_asks_for_no_card() {
    let folder = sweep(1);
    for (name, answer) in [
        ("sbatch", "cat >/dev/null; echo '7;far'"),
        ("squeue", "echo 'CLUSTER: far'"),
        ("scancel", ""),
    ] {
        let script = format!(
            "#!/bin/sh\necho {name} \"$@\" $SQUEUE_STATES $SBATCH_GPUS >>asked\n{answer}\n"
        );
        folder.write(&format!("bin/{name}"), script);
        std::fs::set_permissions(
            folder.path(&format!("bin/{name}")),
            PermissionsExt::from_mode(0o755),
        )
        .unwrap();
    }
    let line = "PATH=bin:/usr/bin:/bin SQUEUE_STATES=hidden SBATCH_GPUS=cards run s.toml --slurm 2 --json r.json";
    let said = folder
        .command(line)
        .args(["--sbatch", "--clusters=near,far --qos gpu -p all"])
        .output()
        .unwrap();
    assert_has(&String::from_utf8_lossy(&said.stderr), "2 of 2 tasks did not finish");
    let asked = folder.read("asked");
    let [array, merge, queue] = asked.lines().collect::<Vec<_>>()[..] else { panic!("{asked}") };
    assert!(array.contains("--qos gpu") && array.ends_with("cards"), "{array}");
    assert!(
        merge.contains("-p all")
            && merge.ends_with("--clusters=far hidden")
            && !merge.contains("qos"),
        "{merge}"
    );
    assert!(queue.ends_with("--clusters=far cards"), "{queue}");
}
