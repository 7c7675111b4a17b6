use serde_json::Value;

use crate::support::*;

/// Writes a workload whose work is in a header, `times` times over.
fn workload(folder: &Folder, times: u32) {
    let code = "#include \"times.h\"\nK(plain) { for (volatile int t = 0; t < TIMES; t++) EACH y[i] = 2 * x[i]; }";
    folder.kernels("k", X_TO_Y, code, &["plain"]);
    folder.write("times.h", format!("#define TIMES {times}\n"));
}

#[test]
fn against_a_revision_builds_its_sources_and_leaves_the_work_tree_alone() {
    let folder = Folder::new();
    workload(&folder, 1);
    folder.write(".gitignore", "lock\ncache\n");
    folder.git(&["init", "-q"]);
    folder.git(&["add", "."]);
    folder.git(&["commit", "-qm", "First"]);
    workload(&folder, 1000);
    let state = || {
        [
            folder.git(&["status", "--porcelain"]),
            folder.git(&["worktree", "list"]),
            folder.read("times.h"),
        ]
    };
    let before = state();
    let found = folder.json("run k.toml --against HEAD --fail-on-regression --time 50ms", 1);
    assert_eq!(state(), before);
    assert_eq!(
        column(&found["results"], "id"),
        "against:k[n=1000]/plain@cpu-ref k[n=1000]/plain@cpu-ref"
    );
    assert_eq!(column(&found["comparisons"], "verdict"), "slower");
    assert_eq!(found["gate"]["regressions"][0], "k[n=1000]/plain@cpu-ref");
    let (environment, commit) = (&found["environment"], folder.git(&["rev-parse", "HEAD"]));
    assert!(
        environment["against_commit"] == commit.trim() && environment["commit"] == commit.trim()
    );
    assert_eq!(environment["dirty"], true);

    folder.refuses("run k.toml --against no-such-thing", &["neither a file nor a git revision"]);
    folder.refuses("run k.toml --against=--all", &["neither a file nor a git revision"]);
    folder.write("new.toml", folder.read("k.toml"));
    folder.refuses("run new.toml --against HEAD", &["HEAD has no new.toml"]);

    folder.edit("k.toml", "k.toml", "'k.c'", &format!("'{}'", folder.path("k.c").display()));
    folder.git(&["commit", "-qam", "Second"]);
    folder.refuses("run k.toml --against HEAD", &["k.c as it is now", "relative path"]);
}

#[test]
fn against_a_path_pairs_each_target_with_its_twin_and_says_which_have_none() {
    let folder = Folder::new();
    workload(&folder, 1000);
    ["k.toml", "k.c", "times.h"]
        .iter()
        .for_each(|name| folder.write(&format!("old/{name}"), folder.read(name)));
    workload(&folder, 1);
    folder.edit("k.toml", "k.toml", "n = [1000]", "n = [1000, 7]");
    let found = folder.json("run k.toml --against old/k.toml --fail-on-regression --time 50ms", 0);
    assert_eq!(
        (rows(&found).len(), column(&found["comparisons"], "verdict")),
        (3, "faster".into())
    );
    assert_has(&column(&rows(&found)[2]["warnings"], "code"), "no-baseline");
    folder.edit("k.toml", "k.toml", "[1000, 7]", "[7]");
    folder.json(&format!("run k.toml --against old {QUICK}"), 1);
}

/// A result file of a real run, with each sample made the same.
fn stored(folder: &Folder, name: &str, run: &Value, ns: u64) {
    let mut run = run.clone();
    for process in run["results"][0]["samples"].as_array_mut().unwrap() {
        process["host_ns"].as_array_mut().unwrap().fill(ns.into());
    }
    folder.write(name, run.to_string());
}

#[test]
fn stored_runs_are_judged_again_from_their_samples() {
    let folder = Folder::new();
    workload(&folder, 1);
    let run = folder.json("run k.toml --time 20ms", 0);
    stored(&folder, "old.json", &run, 100_000);
    stored(&folder, "new.json", &run, 103_000);
    let verdict = |line: &str, status| column(&folder.json(line, status)["comparisons"], "verdict");
    assert_eq!(verdict("compare old.json new.json", 0), "slower");
    assert_eq!(verdict("compare old.json new.json --fail-on-regression", 1), "slower");
    assert_eq!(verdict("compare new.json old.json --fail-on-regression", 0), "faster");
    assert_eq!(
        verdict("compare old.json new.json --fail-on-regression --margin 5%", 0),
        "equivalent"
    );
    let shown = folder.kernmark("compare old.json new.json").out;
    assert!(
        shown.contains("3.0% slower") && shown.contains("--against") && !shown.contains("differ"),
        "{shown}"
    );
}

#[test]
fn compare_says_what_else_differs_and_what_only_one_side_has() {
    let folder = Folder::new();
    workload(&folder, 1);
    folder.write(
        "old.json",
        folder.json(&format!("run k.toml --axis n=1,2,3 {QUICK}"), 0).to_string(),
    );
    folder.edit("k.toml", "k.toml", "'in'", "'in', init = { constant = 1 }");
    folder.edit("k.toml", "k.toml", "entry = ", "threads = 2\nentry = ");
    folder.edit("k.c", "k.c", "{ for", "{ if (n == 3) abort(); for");
    let mut new = folder.json(&format!("run k.toml --axis n=2,3,4 --cache cold {QUICK}"), 1);
    new["environment"]["cpu"] = "another".into();
    folder.write("new.json", new.to_string());
    let found = folder.json("compare old.json new.json", 0);
    let ids = ["only_old", "broken", "only_new"].map(|list| found[list][0].as_str().unwrap());
    assert_eq!(ids, [1, 3, 4].map(|n| format!("k[n={n}]/plain@cpu-ref")));
    assert_eq!(
        column(&found["comparisons"][0]["warnings"], "code"),
        "different-inputs different-threads different-cache"
    );
    assert_eq!(column(&found["warnings"], "code"), "different-machine unpaired");
    assert_eq!(
        folder.json("compare old.json new.json --fail-on-regression", 1)["gate"]["regressions"][0],
        ids[1]
    );
}

#[test]
fn a_file_that_is_no_sound_result_is_refused_as_what_it_is() {
    let folder = Folder::new();
    workload(&folder, 1);
    let run = folder.json(&format!("run k.toml {QUICK}"), 0);
    let text = run.to_string();
    folder.write("good.json", &text);
    for (contents, part) in [
        (text[..text.len() / 2].to_owned(), "cut short"),
        (String::new(), "cut short"),
        (text.replace("\"schema\":1", "\"schema\":2"), "newer"),
        (folder.read("k.toml"), "not a kernmark result"),
        (folder.json("devices", 0).to_string(), "not a kernmark result"),
        (text.replace("\"slices\":[", "\"slices\":[9,"), "do not add up"),
    ] {
        folder.write("bad.json", contents);
        folder.refuses("compare good.json bad.json", &["bad.json", part]);
    }
    folder.write(
        "windows.json",
        format!("\u{feff}{}", serde_json::to_string_pretty(&run).unwrap().replace('\n', "\r\n")),
    );
    assert_eq!(folder.json("compare good.json windows.json", 0)["comparisons"][0]["ratio"], 1.0);
}

#[test]
fn against_notices_a_changed_answer_and_its_gate_a_target_that_broke() {
    let folder = Folder::new();
    folder.kernels(
        "old",
        X_TO_Y,
        "K(plain) { EACH y[i] = x[i]; } K(other) { plain(n, x, y); }",
        &["plain", "other"],
    );
    folder.kernels(
        "new",
        X_TO_Y,
        "K(plain) { EACH y[i] = -x[i]; } K(other) {}",
        &["plain", "other"],
    );
    let found = folder
        .json("run new.toml --against old.toml --fail-on-regression --margin 99% --time 20ms", 1);
    assert_has(&column(&rows(&found)[1]["warnings"], "code"), "different-answer");
    assert_has(&found["gate"]["regressions"].to_string(), "new[n=1000]/other@cpu-ref");
}

#[test]
fn the_gate_trips_on_a_changed_answer_with_or_without_a_reference() {
    let folder = Folder::new();
    let sum = |order| format!("K(plain) {{ EACH y[i] = {order}; }}");
    folder.kernels("old", X_TO_Y, &sum("x[i] * 0.3f + x[i] * 0.4f"), &["plain"]);
    folder.kernels("reordered", X_TO_Y, &sum("x[i] * 0.7f"), &["plain"]);
    folder.kernels("broken", X_TO_Y, &sum("x[i]"), &["plain"]);
    let gate = |name: &str, more: &str, status| {
        let options = "--against old.toml --fail-on-regression --margin 99% --time 20ms";
        folder.json(&format!("run {name}.toml {options} {more}"), status)["gate"].clone()
    };
    for _ in ["with", "without"] {
        assert_eq!(gate("broken", "", 1)["changed_answers"][0], "broken[n=1000]/plain@cpu-ref");
        assert_eq!(gate("broken", "--accept-new-answers", 0)["tripped"], false);
        assert_eq!(gate("reordered", "", 0)["tripped"], false);
        for file in ["old.toml", "reordered.toml", "broken.toml"] {
            folder.write(file, folder.read(file).replace("reference = 'plain'", ""));
        }
    }
}

#[test]
fn the_gate_trips_on_a_changed_source_that_nothing_runs() {
    let folder = Folder::new();
    for side in ["old", "new"] {
        folder.kernels("k", X_TO_Y, "K(plain) { EACH y[i] = 2 * x[i]; }", &["plain"]);
        let absent = "[[variants.card]]\nentry = 'card'\nsource = { unheard = 'k.unheard' }\nargs = ['x', 'y']";
        folder.write(&format!("{side}/k.toml"), folder.read("k.toml") + absent);
        folder.write(&format!("{side}/k.c"), folder.read("k.c"));
        folder.write(&format!("{side}/k.unheard"), "#include \"tile.h\"");
        folder.write(&format!("{side}/tile.h"), "16");
    }
    let line = "run new/k.toml --against old --fail-on-regression --margin 99% --time 20ms";
    folder.json(line, 0);
    folder.write("new/tile.h", "32");
    assert_has(&folder.json(line, 1)["gate"]["undone"].to_string(), "/card");
    folder.json(&format!("{line} --variant plain"), 0);
}

#[test]
fn against_works_in_a_hook_of_a_linked_work_tree() {
    let folder = Folder::new();
    for name in ["saxpy.toml", "saxpy.c", "saxpy.cu", "saxpy.wgsl"] {
        folder.write(&format!("first/bench/{name}"), folder.read(name));
    }
    let commit = "-c user.name=t -c user.email=t@example.org commit -qm first";
    for line in ["init -q", "add .", commit, "worktree add -q ../second"] {
        assert!(folder.command_of("git", &format!("-C first {line}")).status().unwrap().success());
    }
    let git_dir = folder.path("first/.git/worktrees/second");
    let folder = folder.with("GIT_DIR", git_dir);
    let line = format!("run second/bench/saxpy.toml --against HEAD --backend cpu-ref {QUICK}");
    assert!(!list(&folder.json(&line, 0)["comparisons"]).is_empty());
}

#[test]
fn the_gate_lists_new_renamed_and_removed_workloads_and_judges_the_rest() {
    let folder = Folder::new();
    workload(&folder, 1);
    folder.kernels("gone", X_TO_Y, "K(negate) { EACH y[i] = -x[i]; }", &["negate"]);
    folder.commit("First");
    folder.git(&["mv", "k.toml", "moved.toml"]);
    folder.git(&["rm", "-q", "gone.toml"]);
    folder.write("added.toml", folder.read("saxpy.toml").replace("\"saxpy\"\n\n", "\"added\"\n\n"));
    folder.write("times.h", "#define TIMES 1000\n");
    folder.commit("Second");

    let gate =
        "--against HEAD~ --fail-on-regression --time 50ms --axis n=1000 --markdown comment.md";
    let found = folder.json(&format!("run added.toml moved.toml {gate}"), 1);
    let changes = &found["environment"]["changed_workloads"];
    assert_eq!(column(changes, "change"), "new renamed removed");
    assert_eq!(column(changes, "old_path"), "null k.toml gone.toml");
    assert_eq!(found["gate"]["regressions"].to_string(), r#"["moved[n=1000]/plain@cpu-ref"]"#);
    let comment = folder.read("comment.md");
    let parts = [
        "**The gate FAILED",
        "### What tripped",
        "slower (",
        "targets timed",
        "added.toml is new",
        "gone.toml is removed",
    ];
    assert!(parts.map(|part| comment.find(part).unwrap()).is_sorted(), "{comment}");

    assert_eq!(folder.json(&format!("run added.toml {gate}"), 0)["gate"]["tripped"], false);
}
