//! Fitting a real project: its flags, its build, its kind of inputs and its libraries.

use serde_json::json;

use crate::support::*;

const HEAD: &str = "axes.n = [1000]\nverify.reference = 'plain'\n\
    buffers.x = { type = 'f32', shape = ['n'], role = 'in' }\nbuffers.y = { type = 'f32', shape = ['n'], role = 'out' }\n";

fn codes(document: &serde_json::Value, variant: &str) -> String {
    column(&row(document, variant)["warnings"], "code")
}

#[test]
fn prepared_inputs_hold_in_every_check_and_on_new_values() {
    let folder = Folder::new();
    for values in ["same", "new"] {
        let run = folder.json(&format!("run search.toml --values {values} {QUICK}"), 0);
        assert_eq!(column(&run["results"], "verification"), "reference passed reference passed");
        assert!(!run.to_string().contains("differs-outside-range"));
    }
    // No call at all may see keys that are out of order, and the probe must see others than the checks.
    let watchful = "call = \"if (!std::is_sorted(keys, keys + n)) throw 1; by_halves";
    folder.edit("search.toml", "watchful.toml", "call = \"by_halves", watchful);
    let run = folder.json("run watchful.toml --axis n=256 --time 20ms", 0);
    assert!(!run.to_string().contains("trial-skipped"));

    folder.edit("search.toml", "unsorted.toml", "std::sort(keys, keys + n)", "keys[0] = 0");
    assert_ended(
        &folder.json(&format!("run unsorted.toml {QUICK}"), 1),
        "by_counting",
        "wrong",
        "`places`",
    );
}

#[test]
fn new_values_are_prepared_anew_and_a_generator_of_the_users_serves_all_variants_alike() {
    let folder = Folder::new();
    folder.write("k.cpp", "#include <random>\n#include <set>\nstatic std::set<float> seen;");
    let manifest = "shared.source.cpp = 'k.cpp'\nprepare.call = 'for (int i = 0; i != n; i++) x[i] += std::random_device()() % 9'\n\
        variants.plain = [{ call = 'for (int i = 0; i != n; i++) y[i] = 2 * x[i]' }]\n\
        variants.counts = [{ call = 'static int calls; seen.insert(*x); if (++calls == 30 && seen.size() < 25) throw 1; for (int i = 0; i != n; i++) y[i] = x[i] + x[i]' }]";
    folder.write("m.toml", format!("{HEAD}{manifest}"));
    let run = folder.json("run m.toml --values new --count 40 --warmup 0", 0);
    assert_eq!(row(&run, "counts")["verification"], "passed");
    folder.json("run m.toml --values same --count 40 --warmup 0", 1);
}

#[test]
fn a_prepare_that_fails_or_is_mistaken_is_named() {
    let folder = Folder::new();
    let sort = "std::sort(keys, keys + n)";
    for (call, status, reason) in [
        ("keys[n] = 0", "failed", "past the end"),
        ("keys[0] = nothing", "failed", "bad.toml:16"),
        ("*keys = 0; __builtin_trap()", "crashed", "signal"),
    ] {
        folder.edit("search.toml", "bad.toml", sort, call);
        let run = folder.json(&format!("run bad.toml --axis n=8 {QUICK}"), 1);
        assert_ended(&run, "by_counting", status, "in `[prepare]`");
        assert_ended(&run, "by_halves", status, reason);
    }
    folder.edit("search.toml", "bad.toml", sort, "keys[0] = nothing");
    assert_has(&folder.json("check bad.toml", 1)["checks"].to_string(), "[prepare]");
    for (from, to, part) in [
        (sort, "places[0] = 1", "starts poisoned"),
        (sort, "n", "names no `in`"),
        ("{ cpp", "{ cuda", "runs on the host"),
    ] {
        folder.edit("search.toml", "bad.toml", from, to);
        folder.refuses("run bad.toml", &["bad.toml:14", part]);
    }
}

#[test]
fn a_setup_that_writes_to_an_input_is_told_of_prepare() {
    let folder = Folder::new();
    folder.write(
        "k.c",
        "void twice(int n, const float *x, float *y) { while (n--) y[n] = 2 * x[n]; }",
    );
    let variants = "shared.source.c = 'k.c'\nvariants.plain = [{ setup = 'const float *own = x;', call = 'twice(n, own, y)' }]\n\
        variants.zeroes = [{ setup = 'x[n - 1] = 0;', call = 'twice(n, x, y)' }]";
    folder.write("m.toml", format!("{HEAD}{variants}"));
    let run = folder.json(&format!("run m.toml {QUICK}"), 0);
    assert!(!codes(&run, "plain").contains("setup-writes-input"));
    assert_has(
        &row(&run, "zeroes")["warnings"].to_string(),
        "writes to `x`, and that is lost when the inputs are filled; move the code to `[prepare]`",
    );
}

#[test]
fn packing_runs_when_its_inputs_change_and_never_while_timing() {
    let folder = Folder::new();
    folder.write("k.cpp", "#include <vector>\n#include <unistd.h>");
    let manifest = "shared.source.cpp = 'k.cpp'\nbuffers.w = { type = 'f32', shape = ['n'], role = 'in' }\n\
        buffers.room = { type = 'f32', shape = ['n'], role = 'scratch' }\n\
        variants.plain = [{ call = 'for (int i = 0; i != n; i++) y[i] = w[i] * x[i]' }]\n\
        [[variants.packs]]\nsetup = 'std::vector<float> own; int packs = 0;'\n\
        pack = { reads = ['w'], call = 'own.assign(w, w + n); usleep(2000); if (++packs > 30) throw 1' }\n\
        call = 'for (int i = 0; i != n; i++) y[i] = own[i] * x[i]'\n\
        [[variants.in_scratch]]\npack = { reads = ['w'], call = 'for (int i = 0; i != n; i++) room[i] = w[i]' }\n\
        call = 'for (int i = 0; i != n; i++) y[i] = room[i] * x[i]'\n";
    folder.write("m.toml", format!("{HEAD}{manifest}"));
    for values in ["same", "new"] {
        let run = folder.json(&format!("run m.toml --values {values} --count 100 --profile"), 0);
        assert_eq!(column(&run["results"], "verification"), "reference passed passed");
        assert!(
            row(&run, "packs")["pack_ns"].as_f64() > Some(2e6)
                && row(&run, "plain")["pack_ns"].is_null()
        );
    }
    assert_has(&folder.kernmark(&format!("run m.toml {QUICK}")).out, "packed once, untimed");

    folder.edit("m.toml", "bad.toml", "reads = ['w']", "reads = []");
    assert_ended(
        &folder.json(&format!("run bad.toml {QUICK}"), 1),
        "packs",
        "wrong",
        "on new inputs",
    );
    folder.edit("m.toml", "bad.toml", "room[i] = w[i]", "room[i] = w[i] * x[i]");
    folder.edit("bad.toml", "bad.toml", "room[i] * x[i]", "room[i]");
    assert_ended(&folder.json(&format!("run bad.toml {QUICK}"), 1), "in_scratch", "wrong", "`y`");
    folder.edit("m.toml", "bad.toml", "++packs > 30", "true");
    assert_ended(
        &folder.json(&format!("run bad.toml {QUICK}"), 1),
        "packs",
        "failed",
        "in its `pack`: it threw",
    );
    folder.edit("m.toml", "bad.toml", "reads = ['w']", "reads = ['y']");
    folder.refuses("run bad.toml", &["`pack` reads `y`, which is no `in` buffer"]);
}

#[test]
fn the_path_of_a_file_may_hold_an_axis() {
    let folder = Folder::new();
    let floats = |values: &[f32]| {
        npy(
            "<f4",
            &format!("{},", values.len()),
            &Vec::from_iter(values.iter().flat_map(|own| own.to_le_bytes())),
        )
    };
    for (name, values) in [
        ("x_low", [1.0, 2.0]),
        ("x_high", [5.0, 7.0]),
        ("y_low", [2.0, 4.0]),
        ("y_high", [10.0, 15.0]),
    ] {
        folder.write(&format!("{name}.npy"), floats(&values));
    }
    folder.write("k.c", "");
    folder.write(
        "m.toml",
        "axes.set = ['low', 'high']\nbuffers.x = { type = 'f32', shape = [2], role = 'in', init.file = 'x_{set}.npy' }\n\
         buffers.y = { type = 'f32', shape = [2], role = 'out', expected = 'y_{set}.npy' }\n\
         variants.twice = [{ source.c = 'k.c', call = 'y[0] = 2 * x[0], y[1] = 2 * x[1]' }]",
    );
    assert_eq!(
        column(&folder.json(&format!("run m.toml {QUICK}"), 1)["results"], "status"),
        "ok wrong"
    );
    folder.refuses("run m.toml --axis set=middle", &["x_middle.npy"]);
}

/// Two sources that each need flags of their own.
fn project(folder: &Folder) {
    folder.write("include/factor.h", "#define FACTOR 2\nfloat factor(void);");
    folder.write("src/factor.c", "#include <factor.h>\n#if __STDC_VERSION__ != 199901L || defined(OF_SCALE)\n#error\n#endif\nfloat factor(void) { return FACTOR; }");
    folder.write("src/scale.c", "#include <factor.h>\nvoid scale(int n, const float *x, float *y) { while (n--) y[n] = OF_SCALE * factor() * x[n]; }");
    let include = format!("-I{}", folder.path("include").display());
    let entries = json!([
        { "directory": folder.path("build"), "file": "../src/scale.c", "command": "cc -O0 -I../include -DOF_SCALE=1 -c ../src/scale.c" },
        { "directory": folder.path("build"), "file": folder.path("src/factor.c"), "arguments": ["cc", include, "-std=c99"] },
    ]);
    folder.write("build/compile_commands.json", entries.to_string());
}

#[test]
fn each_source_gets_its_own_flags_from_the_database_in_each_tree() {
    let folder = Folder::new();
    project(&folder);
    folder.kernmark("init src/scale.c");
    assert_has(
        &folder.read("src/scale.toml"),
        "compile_commands = \"../build/compile_commands.json\"",
    );
    let run = folder.json(&format!("run src/scale.toml {QUICK}"), 0);
    assert!(!codes(&run, "scale").contains("unoptimised"));

    folder.commit("First");
    folder.edit("include/factor.h", "include/factor.h", "2", "3");
    let run = folder.json(&format!("run src/scale.toml --against HEAD {QUICK}"), 0);
    assert_has(&rows(&run)[1]["warnings"].to_string(), "different-answer");

    folder.refuses(
        "run src/scale.toml --json build/compile_commands.json",
        &["a file that the run reads"],
    );
    folder.write("src/other.c", "");
    folder.edit("src/scale.toml", "src/bad.toml", "\"factor.c\"", "\"other.c\"");
    folder.refuses("run src/bad.toml", &["other.c is not in", "compile_commands.json"]);
    folder.write("build/compile_commands.json", "{}");
    folder.refuses("run src/scale.toml", &["is no compilation database"]);
}

#[test]
fn a_library_is_built_in_each_tree_with_its_submodules() {
    let folder = Folder::new();
    folder.write("part/times.h", "#define TIMES 1\n");
    let commit_part = ["-C", "part", "commit", "-qam", "Times"];
    for line in [&["-C", "part", "init", "-q"][..], &["-C", "part", "add", "."], &commit_part] {
        folder.git(line);
    }
    folder.write(".gitmodules", "[submodule \"part\"]\npath = part\nurl = ./part\n");
    folder.write("lib.h", "void twice(int n, const float *x, float *y);");
    folder.write("lib.c", "#include \"part/times.h\"\nvoid twice(int n, const float *x, float *y) { for (volatile int t = 0; t < TIMES; t++) for (int i = 0; i < n; i++) y[i] = 2 * x[i]; }");
    let build = "build = 'mkdir -p build && cc -O2 -shared -fPIC lib.c -o build/libtwice.so'\n";
    let rest = "[shared]\nsource.c = 'lib.h'\nflags = ['-Lbuild', '-ltwice']\n[[variants.plain]]\ncall = 'twice(n, x, y)'";
    folder.write("m.toml", format!("{build}{HEAD}{rest}"));
    let first = folder.commit("First");
    folder.commit("Nothing");
    folder.write("part/times.h", "#define TIMES 1000\n");
    folder.git(&commit_part);
    let slow = folder.commit("Slow");
    let found = folder.json(&format!("history m.toml --range {first}..HEAD"), 0);
    assert_eq!((column(&found["steps"], "commit"), folder.path("build").exists()), (slow, false));
    let run = folder.json("LD_LIBRARY_PATH=build run m.toml --against HEAD~ --time 50ms", 0);
    assert_eq!(column(&run["comparisons"], "verdict"), "slower");
    folder.write("unbuilt.toml", format!("{HEAD}{rest}"));
    let elsewhere = Folder::new();
    let outside = elsewhere.path("out").display().to_string();
    let builds_there = build
        .replace("-p build", &format!("-p \"{outside}\""))
        .replace("-o build", &format!("-o \"{outside}\""));
    folder
        .write("outside.toml", format!("{builds_there}{HEAD}{}", rest.replace("build", &outside)));
    folder.write(".gitignore", "build\n");
    folder.commit("More manifests");
    folder.refuses("run unbuilt.toml --against HEAD", &["has no libtwice", "`build`"]);
    folder.refuses("run outside.toml --against HEAD", &["would share one library"]);

    folder.write("lib.c", "not C");
    folder.refuses("run m.toml", &["m.toml:1:", "`build` ended with exit status 1", "lib.c:1:"]);
    folder.write("m.toml", format!("{HEAD}{rest}\n{build}"));
    folder.refuses("run m.toml", &["`build` goes at the top"]);
    folder.write("m.toml", format!("{HEAD}[[variants.plain]]\ncall = 'f()'"));
    folder.refuses("run m.toml", &["m.toml:6:", "`source` is missing"]);
}

#[test]
fn no_output_replaces_a_header_that_a_compiler_read() {
    let folder = Folder::new();
    let table = "1, 2, 3\n";
    folder.write("table.csv", table);
    for include in ["#include \"table.csv\"", "#define TABLE \"table.csv\"\n#include TABLE"] {
        let code = format!(
            "static const float table[] = {{\n{include}\n}};\nK(plain) {{ EACH y[i] = table[i % 3] * x[i]; }}"
        );
        folder.kernels("k", X_TO_Y, &code, &["plain"]);
        let said = folder.kernmark(&format!("run k.toml --csv table.csv {QUICK}"));
        assert_eq!((said.status, &*folder.read("table.csv")), (Some(2), table));
        assert_has(&said.err, "table.csv would replace a file that the run reads");
    }
}
