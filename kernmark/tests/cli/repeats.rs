//! Code that gains from being repeated on the same values. Each gain here is a hundredfold or so.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use kernmark::ElementType::F32;
use kernmark::{Buffer, Options, Results, Values, Warmup, Workload};
use serde_json::Value;

use crate::support::*;

const BRIEF: &str = "--time 20ms --warmup 2";

/// `slow` takes 2 ms. `kept` does too, unless it has seen its input among the last 64.
const CACHED: &str = "
    K(slow) { usleep(2000); EACH y[i] = 2 * x[i]; }
    K(kept) {
      static float seen[64][1000]; static int next;
      for (int k = 0; k < 64; k++) if (!memcmp(seen[k], x, 4 * n)) { EACH y[i] = 2 * x[i]; return; }
      memcpy(seen[next++ % 64], x, 4 * n); slow(n, x, y);
    }";

fn codes(row: &Value) -> String {
    column(&row["warnings"], "code")
}

fn floats(values: impl Iterator<Item = f32>) -> Vec<u8> {
    let bytes: Vec<_> = values.flat_map(f32::to_le_bytes).collect();
    npy("<f4", &format!("{},", bytes.len() / 4), &bytes)
}

#[test]
fn a_remembered_answer_gains_nothing_and_a_stale_one_is_wrong() {
    let found = Folder::new().json(&format!("run repeats.toml {BRIEF} --margin 50%"), 1);
    assert_eq!(column(&found["results"], "status"), "ok ok wrong wrong");
    assert_eq!(["plain", "remembers"].map(|name| &row(&found, name)["values"]), ["new"; 2]);
    assert_has(&codes(row(&found, "remembers")), "repeats-are-faster");
    assert_ne!(found["comparisons"][0]["verdict"], "faster");
    assert_ended(&found, "peeks", "wrong", "as its last call left them");
    assert_ended(&found, "spent_counter", "wrong", "as its last call left them");
}

#[test]
fn a_sort_is_timed_on_unsorted_values_unless_the_user_says_otherwise() {
    let folder = Folder::new();
    let found = folder.json(&format!("run sort.toml {BRIEF}"), 0);
    assert_eq!(column(&found["results"], "values"), "new new");
    assert!(found["comparisons"][0]["ratio"].as_f64() > Some(1.0), "{}", found["comparisons"]);
    assert_has(&column(&row(&found, "insertion_sort")["warnings"], "message"), "on new ones");
    let same = folder.json(&format!("run sort.toml {BRIEF} --values same"), 0);
    assert_eq!(column(&same["results"], "values"), "same same");
    assert!(same["comparisons"][0]["ratio"].as_f64() < Some(1.0));

    folder.write("new.json", found.to_string());
    folder.write("same.json", same.to_string());
    let compared = folder.json("compare same.json new.json", 0);
    assert_eq!(codes(&compared["comparisons"][0]), "different-values");
    let shown = folder.kernmark("report new.json --csv new.csv").status;
    assert!(shown == Some(0) && folder.read("new.csv").contains(",new,,,"));
    assert_has(&folder.kernmark("report new.json").out, "  values\n");
}

#[test]
fn new_values_are_never_ones_that_were_seen_with_a_count_or_against_an_old_version() {
    let folder = Folder::new();
    folder.kernels("new", X_TO_Y, CACHED, &["slow", "kept"]);
    let counted = folder.json("run new.toml --count 70 --warmup 0", 0);
    assert_eq!(column(&counted["results"], "values"), "new new");
    assert!(row(&counted, "kept")["time"]["min_ns"].as_f64() > Some(2e6));

    folder.write("old.toml", folder.read("new.toml").replace("entry = 'kept'", "entry = 'slow'"));
    let found = folder.json(&format!("run new.toml --against old.toml --variant kept {QUICK}"), 0);
    assert_eq!(column(&found["results"], "values"), "new new");
    assert!(!codes(&rows(&found)[0]).contains("repeats-are-faster"));
    assert_has(&codes(&rows(&found)[1]), "repeats-are-faster");
}

#[test]
fn a_gain_in_a_later_group_or_among_screened_configurations_switches_the_whole_case() {
    let folder = Folder::new();
    let code = format!("{CACHED}\nK(tuned) {{ (TILE == 9 ? kept : slow)(n, x, y); }}");
    folder.kernels(
        "many",
        X_TO_Y,
        &format!("#ifndef TILE\n#define TILE 0\n#endif\n{code}"),
        &["slow", "tuned"],
    );
    let manifest =
        folder.read("many.toml").replace("[axes]", "[axes]\ntile = [1, 2, 3, 4, 5, 6, 7, 8, 9]");
    folder.write("many.toml", manifest + "defines = { TILE = 'tile' }\n");
    for options in [QUICK, "--time 6ms --warmup 1"] {
        let found = folder.json(&format!("run many.toml {options}"), 0);
        assert_eq!(column(&found["results"], "values"), ["new"; 10].join(" "), "{options}");
        assert!(rows(&found).iter().all(|row| row["time"]["min_ns"].as_f64() > Some(2e6)));
    }
}

#[test]
fn stale_outputs_are_wrong_with_no_reference_and_with_inputs_from_files() {
    let code = "K(plain) { EACH y[i] = 2 * x[i]; }
                K(peeks) { if (isnan(y[0])) plain(n, x, y); }
                K(dice) { EACH y[i] = rand(); }";
    let folder = Folder::new();
    folder.write("x.npy", floats((0..1000).map(|index| index as f32)));
    folder.kernels("k", X_TO_Y, code, &["plain", "peeks", "dice"]);
    folder.edit("k.toml", "alone.toml", "reference = 'plain'", "");
    for (line, statuses) in [
        ("alone.toml", "ok wrong ok"),
        ("alone.toml --input x=x.npy", "ok wrong ok"),
        ("k.toml --input x=x.npy", "ok wrong wrong"),
    ] {
        let found = folder.json(&format!("run {line} {QUICK}"), 1);
        assert_eq!(column(&found["results"], "status"), statuses, "{line}");
        assert_ended(&found, "peeks", "wrong", "as its last call left them");
    }
}

#[test]
fn an_output_that_is_rightly_written_in_part_may_keep_old_values() {
    let code = "K(plain) { int kept = 0; EACH if (x[i] > 0) y[kept++] = x[i]; } K(same) { plain(n, x, y); }";
    let folder = Folder::new();
    folder.kernels("k", X_TO_Y, code, &["plain", "same"]);
    folder.edit("k.toml", "alone.toml", "reference = 'plain'", "");
    for line in ["k.toml", "k.toml --values new", "alone.toml"] {
        assert_eq!(
            column(&folder.json(&format!("run {line} {QUICK}"), 0)["results"], "status"),
            "ok ok"
        );
    }
}

#[test]
fn inputs_from_files_are_restored_and_cannot_be_new() {
    let folder = Folder::new();
    folder.write("v.npy", floats((0..8000).map(|index| -index as f32)));
    let found = folder.json(&format!("run sort.toml --input v=v.npy {QUICK}"), 0);
    assert_eq!(column(&found["results"], "values"), "same same");
    assert_eq!(column(&found["results"], "restored"), "true true");
    assert!(found["comparisons"][0]["ratio"].as_f64() > Some(1.0));
    assert_has(&column(&rows(&found)[0]["warnings"], "message"), "`v` come from a file");
    folder.refuses("run sort.toml --input v=v.npy --values new", &["`v` come from a file"]);
    folder.edit("sort.toml", "flat.toml", "\"inout\"", "'inout', init = { constant = 1 }");
    folder.refuses("run flat.toml --values new", &["no random input"]);
    folder.refuses("run sort.toml --values fresh", &["auto, same or new"]);
}

#[test]
fn closures_that_share_all_that_they_have_seen_gain_nothing() {
    static SEEN: Mutex<BTreeSet<[u32; 2]>> = Mutex::new(BTreeSet::new());
    let kept = |x: &[f32], y: &mut [f32]| {
        if SEEN.lock().unwrap().insert([x[0], x[1]].map(f32::to_bits)) {
            std::thread::sleep(Duration::from_millis(2));
        }
        y.copy_from_slice(x);
    };
    let workload = Workload::new("copy")
        .buffer("x", Buffer::input(F32, [64]))
        .buffer("y", Buffer::output(F32, [64]))
        .closure("first", ["x", "y"], kept)
        .closure("second", ["x", "y"], kept);
    let mut options = Options::default();
    (options.time, options.warmup) = (Some(Duration::from_millis(10)), Warmup::Iterations(1));
    for row in kernmark::run(&[workload], &options).unwrap().results {
        assert!(row.values == Values::New && row.time.unwrap().min_ns > 2e6);
    }
}

#[test]
fn a_stored_run_keeps_codes_that_nothing_gives_and_is_checked_however_it_is_read() {
    let mut stored: Value = serde_json::from_str(include_str!("../schema-1/kernels.json")).unwrap();
    let warnings = ["skips-work", "a-plugins-own"]
        .map(|code| serde_json::json!({ "code": code, "message": code }));
    stored["results"][0]["warnings"] = warnings.into();
    let folder = Folder::new();
    folder.write("old.json", stored.to_string());
    let shown = folder.kernmark("report old.json").out;
    assert!(shown.contains("skips-work") && shown.contains("a-plugins-own"), "{shown}");
    assert_eq!(
        serde_json::from_value::<Results>(stored.clone()).unwrap().results[0].values,
        Values::Same
    );

    stored["results"][0]["samples"][0]["slices"] = [1_000_000].into();
    let samples = stored["results"][0]["samples"][0].clone();
    assert!(serde_json::from_value::<kernmark::Generation>(samples).is_err());
    assert_has(
        &serde_json::from_value::<Results>(stored).unwrap_err().to_string(),
        "do not add up",
    );
}
