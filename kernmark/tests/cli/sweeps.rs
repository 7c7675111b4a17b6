//! Tuning, resuming, shards and Slurm.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

pub const ONCE: &str = "--count 2 --warmup 0";

/// A folder whose `s.toml` has so many cases, of which every seventh has a wrong target.
pub fn sweep(cases: usize) -> Folder {
    let folder = Folder::new();
    let code = "#include \"two.h\"\nK(plain) { EACH y[i] = TWO * x[i]; }\nK(other) { EACH y[i] = x[i] + x[i] + (n % 7 == 0); }";
    folder.write("two.h", "#define TWO 2\n");
    folder.kernels("s", X_TO_Y, code, &["plain", "other"]);
    folder.edit("s.toml", "s.toml", "[1000]", &format!("{:?}", Vec::from_iter(1..=cases)));
    folder
}

fn outline(run: &Value) -> (String, String, String) {
    (
        column(&run["results"], "id"),
        column(&run["results"], "status"),
        column(&run["comparisons"], "candidate"),
    )
}

pub fn stored(folder: &Folder, name: &str) -> Value {
    serde_json::from_str(&folder.read(name)).unwrap()
}

pub fn count_in(folder: &Folder, file: &str, part: &str) -> usize {
    String::from_utf8_lossy(&std::fs::read(folder.path(file)).unwrap_or_default())
        .matches(part)
        .count()
}

/// Starts a command, and returns once a file holds a text so many times.
pub fn start(folder: &Folder, line: &str, file: &str, part: &str, times: usize) -> Child {
    let mut child = folder.command(line).stdout(Stdio::null()).spawn().unwrap();
    while count_in(folder, file, part) < times {
        assert!(child.try_wait().unwrap().is_none(), "{line} ended early");
        std::thread::sleep(Duration::from_millis(2));
    }
    child
}

pub fn kill(mut child: Child, signal: &str) {
    Command::new("kill").args([signal, &child.id().to_string()]).status().unwrap();
    child.wait().unwrap();
}

fn tuning() -> Folder {
    let folder = Folder::new();
    let code = "K(plain) { EACH y[i] = x[i]; }\n#if TILE == 3\n#error odd\n#endif\n\
                K(tuned) { for (volatile int spin = 0; spin < (TILE == 9 ? 1 : 30000); spin++);\n\
                if (TILE == 5) abort(); EACH y[i] = x[i] + (TILE == 6); }";
    folder.kernels(
        "t",
        X_TO_Y,
        &format!("#ifndef TILE\n#define TILE 0\n#endif\n{code}"),
        &["plain", "tuned"],
    );
    let axes = format!(
        "where = 'tile != 2 && tile <= n'\n[axes]\nn = [16]\ntile = {:?}",
        Vec::from_iter(1..=20)
    );
    folder.write(
        "t.toml",
        folder.read("t.toml").replace("[axes]\nn = [1000]", &axes)
            + "defines = { TILE = 'tile' }\n",
    );
    folder
}

#[test]
fn tuning_screens_all_and_names_the_best_of_a_fresh_comparison() {
    let folder = tuning();
    let line = "run t.toml --time 10ms --json t.json";
    kill(start(&folder, line, "t.json.journal", "{\"Screened\"", 6), "-KILL");
    let journal = folder.read("t.json.journal");
    let failed = journal.split(['\n', '\t']).find(|entry| entry.contains("\"failed\"")).unwrap();
    let first: Value = serde_json::from_str(failed).unwrap();
    let said = folder.kernmark(&format!("{line} --resume"));
    assert_eq!(said.status, Some(1), "{}", said.err);
    assert_has(&said.out, "best configurations");
    let run = stored(&folder, "t.json");
    let at = |tile: i64| rows(&run).iter().find(|row| row["axes"]["tile"] == tile);
    assert_eq!((rows(&run).len(), at(2), at(17)), (16, None, None));
    assert_eq!(
        [3, 5, 6].map(|tile| at(tile).unwrap()["status"].as_str().unwrap()),
        ["failed", "crashed", "wrong"]
    );
    assert_eq!(at(3).unwrap()["reason"], first["Screened"]["reason"]);
    let best = &run["sweep"]["best"][0];
    assert_eq!(
        [&best["id"], &best["configurations"], &best["failed"], &best["ties"]],
        [&json!("t[n=16]/tuned[tile=9]@cpu-ref"), &json!(15), &json!(3), &json!([])]
    );
    let full: Vec<_> = rows(&run).iter().filter(|row| row["screened"] == false).collect();
    assert_eq!((full.len(), run["comparisons"].as_array().unwrap().len()), (8, 7));
    assert!(full.iter().all(|row| row["samples"].as_array().unwrap().len() >= 3));
}

#[test]
fn a_condition_that_makes_no_sense_is_refused() {
    let folder = tuning();
    for (condition, part) in [
        ("tlie > 1", "did you mean `tile`"),
        ("tile > 99 && n > 99", "drops every"),
        ("n / (tile - 1) > 0", "zero"),
    ] {
        folder.edit("t.toml", "bad.toml", "tile != 2 && tile <= n", condition);
        folder.refuses("run bad.toml", &[part]);
    }
}

#[test]
fn a_killed_run_resumes_and_repeats_nothing_that_had_finished() {
    let folder = sweep(40);
    let (whole, line) = (
        folder.json(&format!("run s.toml {ONCE}"), 1),
        format!("run s.toml {ONCE} --json r.json --resume --log-level info --log-file log"),
    );
    for (cases, signal) in [(1, "-KILL"), (8, "-KILL"), (15, "-INT"), (24, "-KILL")] {
        kill(start(&folder, &line, "r.json.journal", "{\"Case\"", cases), signal);
    }
    // As a power cut leaves it.
    folder.write("r.json.journal", folder.read("r.json.journal") + "{\"Case\":{\"pla\0\0");
    for (file, from, to, part) in [
        ("two.h", "2", "2.0f", "source two.h"),
        ("s.c", "x[i] + x[i]", "2 * x[i]", "source s.c"),
        ("s.toml", "40", "41", "workload 1, s"),
    ] {
        let before = folder.read(file);
        folder.edit(file, file, from, to);
        folder.refuses(&line, &["cannot resume", part]);
        folder.write(file, before);
    }
    folder.refuses(&format!("{line} --seed 5"), &["option seed"]);
    assert_eq!(folder.kernmark(&line).status, Some(1));
    let (run, begun) = (stored(&folder, "r.json"), count_in(&folder, "log", "measuring s"));
    assert_eq!(outline(&run), outline(&whole));
    assert!((40..=44).contains(&begun) && !folder.path("r.json.journal").exists(), "{begun}");
    folder.kernmark(&line);
    assert_eq!(
        (count_in(&folder, "log", "measuring s"), &stored(&folder, "r.json")["results"]),
        (begun, &run["results"])
    );
    folder.refuses("run s.toml --resume", &["--json FILE"]);
}

#[test]
fn every_option_is_part_of_the_plan_and_no_path_is() {
    let line = format!("run s.toml {ONCE} --json r.json");
    let [here, there] = [sweep(1), sweep(1)];
    let plans = [&here, &there].map(|folder| {
        let manifest = folder.read("s.toml");
        let call = "[[variants.called]]\nsource = { c = 's.c' }\ncall = 'plain(n, x, y)'";
        folder.write("s.toml", manifest + call);
        assert_eq!(folder.kernmark(&line).status, Some(0));
        stored(folder, "r.json")["sweep"]["plan"].clone()
    });
    assert_eq!(plans[0], plans[1]);
    let options = serde_json::to_value(kernmark::Options::default()).unwrap();
    for name in options.as_object().unwrap().keys() {
        assert!(plans[0][format!("option {name}")].is_string(), "{name}");
    }
    here.refuses(&format!("{line} --resume --save-outputs out"), &["option save_outputs"]);
}

#[test]
fn a_full_disk_stops_the_run_and_loses_nothing() {
    let (folder, line) = (sweep(30), format!("run s.toml {ONCE} --json r.json"));
    let mut limited = folder.command_of("sh", "-c");
    limited
        .arg(format!("trap '' XFSZ; ulimit -f 80; exec \"$0\" {line}"))
        .arg(env!("CARGO_BIN_EXE_kernmark"));
    let done = limited.output().unwrap();
    assert_has(&String::from_utf8_lossy(&done.stderr), "r.json.journal: File too large");
    let log = folder.kernmark(&format!("{line} --resume --log-level info")).err;
    assert!(!log.contains("measuring s[n=3]") && log.contains("measuring s[n=30]"), "{log}");
    assert_eq!(rows(&stored(&folder, "r.json")).len(), 60);
}

#[test]
fn shards_merge_into_the_run_of_one_machine() {
    let folder = sweep(5);
    for shard in 1..=6 {
        let said =
            folder.kernmark(&format!("run s.toml {ONCE} --shard {shard}/6 --json {shard}.json"));
        assert_eq!(said.status, Some(0), "{}", said.err);
    }
    let mut elsewhere = stored(&folder, "2.json");
    elsewhere["sweep"]["parts"][0]["environment"]["host"] = "elsewhere".into();
    folder.write("2.json", elsewhere.to_string());
    let merged = folder.json("merge 6.json 5.json 4.json 3.json 2.json 1.json", 0);
    assert_eq!(outline(&merged), outline(&folder.json(&format!("run s.toml {ONCE}"), 0)));
    assert_eq!(
        (column(&merged["sweep"]["parts"], "shard"), column(&merged["sweep"]["warnings"], "code")),
        ("1 2 3 4 5 6".into(), "different-machine".into())
    );

    let partial = folder.kernmark("merge 1.json 2.json 4.json --json part.json");
    assert!(
        partial.status == Some(1) && partial.err.contains("missing: 3, 5, 6"),
        "{}",
        partial.err
    );
    assert_eq!(outline(&folder.json("merge part.json 3.json 5.json 6.json", 0)), outline(&merged));
    folder.refuses("merge part.json 2.json", &["shard 2 is doubled"]);
    folder.kernmark(&format!("run s.toml {ONCE} --shard 2/6 --seed 9 --json other.json"));
    folder.refuses("merge 1.json other.json", &["different plans", "option seed"]);
    folder.kernmark(&format!("run s.toml {ONCE} --json whole.json"));
    folder.refuses("merge whole.json", &["not a shard"]);
    ["0/4", "5/4", "1/0", "3", "1/-2"]
        .iter()
        .for_each(|shard| folder.refuses(&format!("run s.toml --shard {shard}"), &["--shard"]));
}

#[test]
fn shards_that_were_built_differently_are_not_merged() {
    let [here, there] = [sweep(3), sweep(3)];
    for folder in [&here, &there] {
        folder.write("include/two.h", folder.read("two.h"));
        std::fs::remove_file(folder.path("two.h")).unwrap();
    }
    let shard = |folder: &Folder, number: usize, variables: &str| {
        let line = format!("CPATH=include {variables} run s.toml {ONCE} --shard {number}/3");
        here.write(&format!("{number}.json"), folder.json(&line, 0).to_string());
    };
    shard(&here, 1, "");
    shard(&here, 2, "");
    shard(&there, 3, "");
    here.kernmark("merge 1.json 2.json --json part.json");
    here.json("merge part.json 3.json", 0);

    shard(&there, 3, "CC=gcc");
    here.refuses("merge part.json 3.json", &["part.json and 3.json were built differently", "$CC"]);

    there.write("bin/cc", "#!/bin/sh\nexec gcc \"$@\"");
    std::fs::set_permissions(there.path("bin/cc"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", there.path("bin").display(), std::env::var("PATH").unwrap());
    there.write("include/two.h", "#define TWO 2.0f\n");
    shard(&there.with("PATH", path), 3, "");
    here.refuses("merge 1.json 2.json 3.json", &["include/two.h", "PATH: cc"]);
}

#[test]
fn a_merge_fails_as_the_run_would() {
    let folder = sweep(1);
    for (options, status) in [("--axis n=6", 0), ("--axis n=7", 1), ("--device nowhere", 1)] {
        let run =
            folder.kernmark(&format!("run s.toml {ONCE} {options} --shard 1/1 --json 1.json"));
        let merged = folder.kernmark("merge 1.json");
        assert_eq!([run.status, merged.status], [Some(status); 2], "{options}: {}", merged.err);
    }
}

#[test]
fn a_second_run_waits_or_warns() {
    let folder = sweep(1);
    let held = std::fs::File::create(folder.path("lock")).unwrap();
    held.lock().unwrap();
    assert_has(
        &column(
            &rows(&folder.json(&format!("run s.toml {ONCE} --no-wait"), 0))[0]["warnings"],
            "code",
        ),
        "shared-machine",
    );
    let mut waiting = start(
        &folder,
        &format!("run s.toml {ONCE} --log-level info --log-file log"),
        "log",
        "waiting for another",
        1,
    );
    assert_eq!(count_in(&folder, "log", "measuring"), 0);
    drop(held);
    assert!(waiting.wait().unwrap().success());
}

#[test]
fn the_job_script_keeps_words_as_text() {
    let (folder, name) = (sweep(2), "it's $(touch hacked) \"a\";.toml");
    folder.write(name, folder.read("s.toml"));
    let line = format!("run {ONCE} --slurm 2 --json 100%.json");
    let script = folder
        .command(&line)
        .args(["--dry-run", "--sbatch", "-p gpu --gpus=1", "--", name])
        .output()
        .unwrap()
        .stdout;
    folder.write("job.sh", &script);
    let text = folder.read("job.sh");
    assert!(
        text.contains("100%%.json.shards")
            && text.matches("-p gpu").count() == 2
            && text.matches("--gpus").count() == 1,
        "{text}"
    );
    std::fs::create_dir(folder.path("100%.json.shards")).unwrap();
    assert!(
        folder.command_of("sh", "SLURM_ARRAY_TASK_ID=2 job.sh").output().unwrap().status.success()
    );
    assert_eq!(
        column(&stored(&folder, "100%.json.shards/2.json")["results"], "axes"),
        r#"{"n":2} {"n":2}"#
    );
    assert!(!folder.path("hacked").exists());
    folder.refuses(&format!("{line} s.toml"), &["add --resume"]);
    let said = folder.kernmark(&format!("PATH=/nowhere {line} s.toml --resume"));
    assert!(said.status == Some(1) && said.err.contains("cannot start sbatch"), "{}", said.err);
}

#[test]
fn a_real_slurm_gives_each_case_once_although_a_task_is_requeued() {
    let Some(_) = vendored("KERNMARK_SLURM") else { return };
    let (folder, root) = (sweep(200), example(".."));
    let mut cluster = folder.command_of(root.join("scripts/slurm-cluster"), "bash");
    let done = cluster
        .arg(root.join("kernmark/tests/slurm.sh"))
        .arg(env!("CARGO_BIN_EXE_kernmark"))
        .output()
        .unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    let run = stored(&folder, "it's all.json");
    assert_eq!(outline(&run), outline(&folder.json(&format!("run s.toml {ONCE}"), 1)));
    let parts = run["sweep"]["parts"].as_array().unwrap();
    let cases: Vec<_> =
        parts.iter().flat_map(|part| part["cases"].as_object().unwrap().keys()).collect();
    assert_eq!((parts.len(), cases.len(), BTreeSet::from_iter(&cases).len()), (4, 200, 200));
    assert_has(&folder.read("rejected"), "nvalid partition");
    assert_has(
        &folder.read("too-long"),
        "can never start, since squeue gives the reason Partition",
    );
    assert_has(&folder.read("cancelled"), "the jobs are cancelled");
    assert_has(&folder.read("failed"), "task 2 failed; its log ");
}
