use serde_json::json;

use crate::support::*;

#[test]
fn a_default_run_has_an_interval_a_verdict_throughput_and_its_environment() {
    let folder = Folder::new();
    folder.link("examples", example(""));
    let found =
        folder.json("run examples/stencil/stencil.toml --backend cpu-ref --axis n=64 --seed 7", 0);
    assert_eq!(
        column(&found["results"], "id"),
        "stencil[n=64]/plain@cpu-ref stencil[n=64]/peeled@cpu-ref"
    );
    let (peeled, comparison) = (row(&found, "peeled"), &found["comparisons"][0]);
    let number = |value: &serde_json::Value| value.as_f64().unwrap();
    let (median, interval) = (number(&peeled["time"]["median_ns"]), &peeled["time"]["interval_ns"]);
    assert!(number(&interval[0]) <= median && median <= number(&interval[1]));
    let bytes = number(&peeled["throughput"]["bytes_per_second"]) * median / 1e9;
    assert_eq!(bytes.round(), 8.0 * 64.0 * 64.0);
    assert!(peeled["samples"].as_array().unwrap().len() >= 3 && comparison["interval"].is_array());
    assert_eq!(
        (&comparison["baseline"], &comparison["candidate"]),
        (&row(&found, "plain")["id"], &peeled["id"])
    );
    let environment = &found["environment"];
    assert_eq!((&environment["seed"], &environment["isolation"]), (&json!(7), &json!("workers")));
    assert_has(environment["build"]["flags"][0].as_str().unwrap(), "-O3 -march=native");
    assert_eq!(environment["backends"][0]["devices"][0]["name"], peeled["device"]);
}

#[test]
fn an_axis_of_one_variant_multiplies_only_that_one_and_reaches_its_defines() {
    let folder = Folder::new();
    let code =
        "K(plain) { EACH y[i] = 2 * x[i]; }\n#ifdef F\nK(tuned) { EACH y[i] = F * x[i]; }\n#endif";
    folder.kernels("sweep", X_TO_Y, code, &["plain", "tuned"]);
    folder.edit("sweep.toml", "sweep.toml", "n = [1000]", "n = [10, 20]\nf = [2, 4, 2]");
    folder.edit(
        "sweep.toml",
        "sweep.toml",
        "entry = 'tuned'",
        "entry = 'tuned'\ndefines = { F = 'f' }",
    );
    let found = folder.json(&format!("run sweep.toml {QUICK}"), 1);
    assert_eq!(column(&found["results"], "status"), "ok ok wrong ok ok wrong");
    assert_eq!(rows(&found)[4]["axes"], json!({"f": 2, "n": 20}));
    assert_eq!(
        column(&found["comparisons"], "baseline"),
        "sweep[n=10]/plain@cpu-ref sweep[n=20]/plain@cpu-ref"
    );

    let narrowed =
        folder.json(&format!("run sweep.toml --variant tuned --axis n=5,f=4 {QUICK}"), 1);
    assert_eq!(column(&narrowed["results"], "id"), "sweep[n=5]/tuned[f=4]@cpu-ref");
    assert_eq!(column(&narrowed["results"], "status"), "wrong", "the reference still verifies it");
    let rebased =
        folder.json(&format!("run sweep.toml --baseline tuned@cpu-ref --axis n=5,f=2 {QUICK}"), 0);
    assert_eq!(column(&rebased["comparisons"], "candidate"), "sweep[n=5]/plain@cpu-ref");
}

#[test]
fn openmp_gets_the_threads_that_are_asked_for_and_only_single_threads_are_pinned() {
    let code = r#"
        #include <omp.h>
        int sched_getaffinity(int, size_t, void *);
        static int cores(int pid) { uint64_t set[16] = {0}; int count = 0; sched_getaffinity(pid, sizeof set, set);
          for (int i = 0; i < 16; i++) count += __builtin_popcountll(set[i]); return count; }
        K(single) { EACH y[i] = x[i] + (cores(0) != 1); }
        #ifdef _OPENMP
        K(threaded) { int team = 0;
          #pragma omp parallel reduction(+ : team)
          team++;
          EACH y[i] = x[i] + (team != 3) + (cores(0) != cores(getppid())); }
        #endif
        K(plain) { EACH y[i] = x[i]; }"#;
    let folder = Folder::new();
    folder.kernels("threads", X_TO_Y, code, &["plain", "single", "threaded"]);
    folder.edit(
        "threads.toml",
        "threads.toml",
        "entry = 'threaded'",
        "entry = 'threaded'\nflags = ['-fopenmp']",
    );
    let found = folder.json(&format!("run threads.toml --threads 3 {QUICK}"), 0);
    assert_eq!(column(&found["results"], "threads"), "1 1 3");
}

#[test]
fn includes_and_flags_are_relative_to_the_manifest_and_an_unoptimised_build_is_named() {
    let folder = Folder::new();
    folder.kernels(
        "k",
        X_TO_Y,
        "#include \"near.h\"\n#include <far.h>\nK(step) { EACH y[i] = A * B * x[i]; }",
        &["step"],
    );
    folder.write("in \"side\"/src/k.c", folder.read("k.c"));
    folder.write("in \"side\"/src/near.h", "#define A 2");
    folder.write("in \"side\"/include/far.h", "#define B 3");
    folder.edit(
        "k.toml",
        "in \"side\"/k.toml",
        "{ c = 'k.c' }",
        "{ c = 'src\\k.c' }\nflags = ['-Iinclude', '-O0']",
    );
    let done = folder
        .command(&format!("run {QUICK} --json -"))
        .arg("in \"side\"/k.toml")
        .output()
        .unwrap();
    let found = serde_json::from_slice(&done.stdout).unwrap();
    assert_has(&column(&row(&found, "step")["warnings"], "code"), "unoptimised");
}

#[test]
fn a_pipelines_profile_has_a_row_for_each_step() {
    let folder = Folder::new();
    folder.link("examples", example(""));
    let line = format!(
        "run examples/attention/attention.toml --axis tokens=64 --variant plain --profile {QUICK}"
    );
    let found = folder.json(&format!("{line} --cache cold"), 0);
    assert_eq!(column(&rows(&found)[0]["layers"], "name"), "score softmax_plain mix");
    assert_eq!(rows(&found)[0]["cache"], "cold");
    let shown = folder.kernmark(&format!("{line} --layers 2")).out;
    assert_has(&shown, "count 3, total");
    assert_has(&shown, "the 2 longest of 3; --layers all");
}

#[test]
fn a_source_that_does_not_build_fails_alone_with_its_place() {
    let folder = Folder::new();
    let code = "K(plain) { EACH y[i] = x[i]; }\nvoid short_of_one(uint32_t n, float *y) {}\n\
                void swapped(float *x, uint32_t n, float *y) {}\n#ifdef BAD\nint oops = ;\n#endif\n\
                #ifdef UNLINKED\nvoid nowhere(void); K(unlinked) { nowhere(); }\n#endif";
    folder.kernels(
        "k",
        X_TO_Y,
        code,
        &["plain", "absent", "short_of_one", "swapped", "broken", "unlinked"],
    );
    folder.edit("k.toml", "k.toml", "entry = 'broken'", "entry = 'plain'\ndefines = { BAD = 1 }");
    folder.edit(
        "k.toml",
        "k.toml",
        "entry = 'unlinked'",
        "entry = 'unlinked'\ndefines = { UNLINKED = true }",
    );
    let found = folder.json(&format!("run k.toml {QUICK}"), 1);
    assert_eq!(row(&found, "plain")["status"], "ok");
    for variant in ["absent", "short_of_one", "swapped"] {
        assert_ended(&found, variant, "failed", "`entry` and `args` must match");
    }
    assert_ended(&found, "broken", "failed", "k.c:13:");
    assert_ended(&found, "unlinked", "failed", "nowhere");
    let found = folder.json("CC=no-such-cc run k.toml --variant plain", 1);
    assert_ended(&found, "plain", "failed", "`no-such-cc`");
}

#[test]
fn a_language_with_no_backend_is_skipped_and_nothing_to_run_is_a_failure() {
    let folder = Folder::new();
    folder.edit("saxpy.toml", "saxpy.toml", r#"cuda = "saxpy.cu", hip = "saxpy.cu", wgsl"#, "zig");
    assert_ended(&folder.json(&format!("run saxpy.toml {QUICK}"), 0), "gpu", "skipped", "runs zig");
    folder.json("run saxpy.toml --variant gpu", 1);
    assert_has(
        &folder.kernmark("run saxpy.toml --device nothing-like-it").err,
        "nothing could run",
    );
}

#[test]
fn a_define_with_a_point_is_a_float_in_c() {
    let folder = Folder::new();
    let code = "K(plain) { EACH y[i] = x[i] / 2; }\n#ifdef T\nK(half) { EACH y[i] = 1 / T * x[i]; }\n#endif";
    folder.kernels("k", X_TO_Y, code, &["plain", "half"]);
    folder.edit("k.toml", "k.toml", "entry = 'half'", "entry = 'half'\ndefines = { T = 2.0 }");
    assert_eq!(
        row(&folder.json(&format!("run k.toml {QUICK}"), 0), "half")["verification"],
        "passed"
    );
}

#[test]
fn a_kernel_starts_on_a_cache_line_and_threads_that_it_lacks_are_warned_of() {
    let folder = Folder::new();
    let code =
        "K(plain) { EACH y[i] = x[i]; }\nK(later) { EACH y[i] = x[i] + (uintptr_t)later % 64; }";
    folder.kernels("k", X_TO_Y, code, &["plain", "later"]);
    folder.edit("k.toml", "k.toml", "entry = 'later'", "entry = 'later'\nthreads = 2");
    let found = folder.json(&format!("run k.toml {QUICK}"), 0);
    assert_has(&column(&row(&found, "later")["warnings"], "code"), "no-threads");
}
