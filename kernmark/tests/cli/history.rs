//! `history`, and the trend and the exports of stored runs. Each change of speed here is a hundredfold.

use serde_json::Value;

use crate::support::*;

fn kernel(folder: &Folder, times: u32, factor: &str) {
    let code = format!(
        "K(plain) {{ for (volatile int t = 0; t < {times}; t++) EACH y[i] = {factor} * x[i]; }}"
    );
    folder.kernels("k", X_TO_Y, &code, &["plain"]);
}

fn status_of<'a>(found: &'a Value, hash: &str) -> &'a Value {
    &list(&found["commits"]).iter().find(|own| own["commit"] == hash).unwrap()["status"]
}

#[test]
fn steps_are_named_faults_are_stepped_over_and_a_second_search_measures_nothing() {
    let folder = Folder::new();
    kernel(&folder, 1, "2");
    std::fs::remove_file(folder.path("k.toml")).unwrap();
    let first = folder.commit("Before there was a manifest");
    kernel(&folder, 1, "/* a comment */\n2");
    folder.commit("Comment");
    kernel(&folder, 500, "2");
    let slow = folder.commit("Slow <b>");
    folder.write("README", "words");
    let words = folder.commit("Words");
    kernel(&folder, 1, "nothing");
    let broken = folder.commit("Break");
    kernel(&folder, 1, "3");
    let wrong = folder.commit("Mend wrongly");
    kernel(&folder, 1, "2");
    let fast = folder.commit("Mend");
    kernel(&folder, 1, "nothing");
    let last = folder.commit("Break again");

    folder.write("k.c", "work in progress");
    let state = || {
        (
            folder.git(&["--no-optional-locks", "status", "--porcelain"]),
            std::fs::read(folder.path(".git/index")).unwrap(),
        )
    };
    let (before, line) = (state(), format!("history k.toml --range {first}..HEAD"));
    let found = folder.json(&line, 0);
    assert!(state() == before);
    assert_eq!(
        column(&found["commits"], "commit"),
        folder.git(&["rev-list", "--reverse", "HEAD"]).trim().replace('\n', " ")
    );
    assert_eq!(column(&found["steps"], "commit"), format!("{slow} {fast}"));
    let [up, down] = list(&found["steps"]) else { panic!("{found}") };
    assert!(
        up["id"] == "k[n=1000]/plain@cpu-ref"
            && up["range"].is_null()
            && up["interval"][0].as_f64() > Some(1.0)
    );
    assert!(
        down["after"] == *words
            && down["range"][0] == *broken
            && down["ratio"].as_f64() < Some(1.0)
    );
    assert_eq!(
        [&broken, &wrong, &last].map(|hash| status_of(&found, hash)),
        ["failed", "wrong", "failed"]
    );

    let again = folder.json(&format!("{line} --html page.html"), 0);
    assert_eq!((&again["measured"], &again["steps"]), (&0.into(), &found["steps"]));
    let page = folder.read("page.html");
    assert!(page.contains("<svg") && page.contains("Slow &lt;b&gt;"));
    let shown = folder.kernmark(&line).out;
    for part in
        ["▁▁██··▁·", &format!("{words:.10}..{fast:.10}"), "Found 2 steps in 8 commits", "k.c:"]
    {
        assert_has(&shown, part);
    }
}

#[test]
fn commits_with_the_same_code_are_not_timed() {
    let folder = Folder::new();
    let commit = |number: usize| {
        kernel(&folder, 1, &format!("{}2", "\n".repeat(number)));
        folder.commit("Move a line")
    };
    let hashes = [0, 1, 2].map(commit);
    let found = folder.json(&format!("history k.toml --range {}..", hashes[0]), 0);
    assert_eq!(
        (&found["measured"], column(&found["commits"], "status")),
        (&0.into(), "ok ok ok".into())
    );
}

#[test]
fn a_bad_range_and_a_shallow_clone_say_so() {
    let folder = Folder::new();
    kernel(&folder, 1, "2");
    folder.refuses("history k.toml --range a..b", &["in no git repository"]);
    let first = folder.commit("First");
    folder.commit("Second");
    for (range, part) in [
        ("HEAD", "is no range"),
        ("HEAD~...HEAD", "is no range"),
        ("nothing..HEAD", "names `nothing`, which is no commit"),
        ("HEAD..HEAD", "has no commit after"),
        ("HEAD..HEAD~", "name the older commit first"),
    ] {
        folder.refuses(&format!("history k.toml --range {range}"), &[part]);
    }
    folder.refuses("history k.c --range HEAD~..", &["k.c is no manifest"]);
    folder.refuses("history k.toml --range HEAD~.. --variant other", &["no variant `other`"]);
    folder.git(&["clone", "-q", "--depth=1", "--no-local", ".", "shallow"]);
    folder.refuses(
        &format!("history shallow/k.toml --range {first}..HEAD"),
        &["shallow", "--unshallow"],
    );
    folder.refuses(&format!("run shallow/k.toml --against {first}"), &["--unshallow"]);

    kernel(&folder, 1, "nothing");
    folder.commit("Break");
    assert_has(
        &folder.json("history k.toml --range HEAD~..", 1)["curves"][0]["reason"].to_string(),
        "does not compile",
    );
}

#[cfg(feature = "python")]
#[test]
fn a_python_file_is_run_on_each_commits_modules() {
    let Some(python) = vendored("KERNMARK_PYTHON") else { return };
    let folder = Folder::new();
    let module = |times: u32| {
        folder.write(
            "work.py",
            format!(
                "def twice(x):\n    for _ in range({times}):\n        y = 2 * x\n    return y\n"
            ),
        )
    };
    module(1);
    let first = folder.commit("First");
    module(1000);
    let slow = folder.commit("Slow");
    folder.write(
        "bench.py",
        "import kernmark, numpy, work\n@kernmark.inputs\ndef inputs():\n    return numpy.random.rand(100)\n\
         @kernmark.reference\ndef plain(x):\n    return work.twice(x)\n",
    );
    let line = format!("history bench.py --range {first}..HEAD --python {}", python.display());
    assert_eq!(column(&folder.json(&line, 0)["steps"], "commit"), slow);
}

#[test]
fn stored_runs_have_a_trend_a_commit_and_a_date_and_go_to_trackers() {
    let folder = Folder::new();
    kernel(&folder, 1, "2");
    let commit = folder.commit("First");
    let mut run = folder.json("run k.toml --time 20ms", 0);
    for (name, day, ns) in [("b", 1, 100.0), ("c", 2, 100.0), ("a", 3, 150.0)] {
        run["environment"]["started"] = format!("2026-01-0{day}T00:00:00Z").into();
        run["results"][0]["time"]["median_ns"] = ns.into();
        run["results"][0]["time"]["interval_ns"] = [ns - 2.0, ns + 4.0].into();
        folder.write(&format!("{name}.json"), run.to_string());
    }
    let shown = folder.kernmark("report a.json b.json c.json").out;
    assert!(shown.contains("▁▁█") && shown.contains("+50.0%"), "{shown}");
    assert!(!folder.kernmark("report a.json").out.contains("trend"));
    folder.json("report b.json c.json a.json --html t.html --markdown t.md --csv t.csv --bencher bmf --github-benchmark gab", 0);
    assert!(
        folder.read("t.html").contains("<h2>Trend</h2>") && folder.read("t.md").contains("+50.0%")
    );
    let csv = folder.read("t.csv");
    assert!(csv.lines().next().unwrap().ends_with(",commit,date"));
    assert_has(&csv, &format!(",{commit},2026-01-02T00:00:00Z"));

    let (id, read) = ("k[n=1000]/plain@cpu-ref", |name| {
        serde_json::from_str::<Value>(&folder.read(name)).unwrap()
    });
    assert_eq!(
        read("bmf"),
        serde_json::json!({ id: { "latency": { "value": 150.0, "lower_value": 148.0, "upper_value": 154.0 } } })
    );
    let entry = &read("gab")[0];
    assert!(
        entry["name"] == id
            && entry["value"] == 150.0
            && entry["unit"] == "ns"
            && entry["range"] == "± 3.000"
    );
}
