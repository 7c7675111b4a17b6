//! Whole C and C++ files, through `call`, and what is kept of their compiles.

use kernmark::{Buffer, ElementType::F32, Options, Status, Step, Verification, Workload};
use serde_json::{Value, json};

use crate::support::*;

const DOUBLE: &str = "void twice(int n, const float *x, float *y) { for (int i = 0; i < n; i++) y[i] = 2 * x[i]; }\n";

/// Writes `m.toml`, whose first variant is the reference. Each is its keys after its name.
pub fn manifest(folder: &Folder, axes: &str, variants: &[(&str, &str)]) {
    let mut text =
        format!("[axes]\n{axes}\n[verify]\nreference = '{}'\n[buffers]\n{X_TO_Y}\n", variants[0].0);
    for (name, keys) in variants {
        text += &format!("[[variants.{name}]]\n{keys}\n");
    }
    folder.write("m.toml", text);
}

/// The run's document, and how many files it compiled and how many it linked.
fn counted(folder: &Folder, line: &str, status: i32) -> (Value, [usize; 2]) {
    folder.write("log", "");
    let found = folder.json(&format!("{line} --log-level verbose --log-file log"), status);
    let log = folder.read("log");
    (found, ["\"-c\"", "\"-shared\""].map(|word| log.matches(word).count()))
}

#[test]
fn a_file_with_templates_a_plan_and_a_main_runs_for_each_type() {
    let found = Folder::new().json(&format!("run blur.toml --axis n=500,t=bf16,f64 {QUICK}"), 1);
    assert_eq!(column(&found["results"], "status"), "ok ok failed ok ok failed");
    let planned = row(&found, "planned");
    assert_eq!(planned["id"], "blur[n=500,t=bf16]/planned@cpu-ref");
    assert_eq!(
        (&planned["axes"], &planned["text_axes"]),
        (&json!({ "n": 500 }), &json!({ "t": "bf16" }))
    );
    assert_eq!((&planned["verification"], &planned["threads"]), (&json!("passed"), &json!(1)));
    assert_ended(&found, "throws", "failed", "it threw: this size is not supported");
}

#[test]
fn a_buffer_or_an_axis_may_share_its_name_with_anything_in_the_file() {
    let folder = Folder::new();
    let code = "#define n 3\nstatic double x = 1;\nstruct P { int n_, each; };\n\
                void y(int count, const float *in, float *out) { for (int i = 0; i < count; i++) out[i] = x * 2 * in[i]; }\n";
    folder.write("k.c", format!("{DOUBLE}{code}"));
    let keys = "setup = 'struct P p; p.each = n; // and no more'\ncall = 'y(p.each, x, y)'";
    let [c, cpp] = ["c", "cpp"].map(|language| format!("source.{language} = 'k.c'\n{keys}"));
    let plain = "source.c = 'k.c'\nentry = 'twice'\nargs = [{ i32 = 'n' }, 'x', 'y']";
    manifest(
        &folder,
        "n = [100]",
        &[("plain", plain), ("c", &c), ("cpp", &cpp), ("typed", &plain.replace("e.c", "e.cpp"))],
    );
    let found = folder.json(&format!("run m.toml {QUICK}"), 0);
    assert_eq!(column(&found["results"], "verification"), "reference passed passed passed");
}

#[test]
fn the_compiler_sees_only_the_axes_that_it_needs_and_every_iteration_runs() {
    let folder = Folder::new();
    let code = "#include <cstdlib>\n#define RUN(T) tiled<T>\n\
                template <int T> inline void tiled(int n, const float *x, float *y) {\n\
                  if (__builtin_constant_p(n)) abort();\n  for (int i = 0; i < n; i++) y[i] = 2 * x[i];\n}\n";
    folder.write("k.cpp", format!("{DOUBLE}{code}"));
    let variants = [
        ("plain", "source.cpp = 'k.cpp'\ncall = 'twice(n, x, y)'"),
        ("template", "source.cpp = 'k.cpp'\ncall = 'tiled<tile>(n, x, y)'"),
    ];
    manifest(&folder, "n = [10, 20, 30]\ntile = [1, 2]", &variants);
    let line = format!("run m.toml {QUICK}");
    assert_eq!(counted(&folder, &line, 0).1, [3, 3]);
    assert_eq!(counted(&folder, &line, 0).1, [0, 0]);

    // Behind a macro, only the compiler can tell.
    folder.edit("m.toml", "m.toml", "tiled<tile>", "RUN(tile)");
    assert!(counted(&folder, &line, 0).1[0] > 2);
    folder.edit("m.toml", "m.toml", "[axes]", "\n\n[axes]");
    assert_eq!(counted(&folder, &line, 0).1, [0, 0]);

    // A loop that the compiler had folded would take under a picosecond an iteration.
    manifest(&folder, "n = [1]", &[("one", "source.cpp = 'k.cpp'\ncall = 'y[0] = 2 * x[0]'")]);
    let found = folder.json("run m.toml --time 10ms --warmup 1 --values same", 0);
    assert!(rows(&found)[0]["time"]["median_ns"].as_f64() > Some(0.05));
}

#[test]
fn an_edited_header_source_or_library_is_never_missed() {
    let folder = Folder::new();
    folder.write("my $(files)/factor.h", "#define FACTOR 2\n");
    folder.write("k.c", format!("#include \"factor.h\"\nfloat more(void), most(void);\n{DOUBLE}"));
    folder.write("more.c", "float more(void) { return 0; }\nint main(void) { return 0; }\n");
    let library = |value: i32| {
        folder.write("most.c", format!("float most(void) {{ return {value}; }}\n"));
        let cc = std::env::var("CC").unwrap_or("cc".into());
        for (program, words) in [(&*cc, "-fPIC -c most.c"), ("ar", "r libmost.a most.o")] {
            assert!(folder.command_of(program, words).output().unwrap().status.success());
        }
    };
    library(0);
    let flags = "flags = ['-I', 'my $(files)', '-L.', '-lmost']";
    let mine = format!(
        "source.c = ['k.c', 'more.c']\n{flags}\ncall = 'for (int i = 0; i < n; i++) y[i] = (FACTOR + more() + most()) * x[i]'"
    );
    manifest(
        &folder,
        "n = [10]",
        &[
            ("plain", &format!("source.c = 'k.c'\n{flags}\ncall = 'twice(n, x, y)'")),
            ("mine", &mine),
        ],
    );
    let run = |status| counted(&folder, &format!("run m.toml {QUICK}"), status).1;
    assert_eq!([run(0), run(0)], [[3, 2], [0, 0]]);

    // Of the same size, and with its old time.
    let header = folder.path("my $(files)/factor.h");
    let modified = header.metadata().unwrap().modified().unwrap();
    folder.write("my $(files)/factor.h", "#define FACTOR 3\n");
    std::fs::File::open(header).unwrap().set_modified(modified).unwrap();
    assert_eq!(run(1)[0], 2);
    // One that is found sooner.
    folder.write("factor.h", "#define FACTOR 2\n");
    assert_eq!(run(0)[0], 2);
    library(1);
    assert_eq!(run(1)[0], 0);
    folder.edit("more.c", "more.c", "0", "-1");
    assert_eq!(run(0), [1, 1]);
    for entry in folder.path("cache/code").read_dir().unwrap() {
        std::fs::write(entry.unwrap().path(), "damaged, and long enough to hold a digest").unwrap();
    }
    assert_eq!(run(0), [3, 2]);
}

#[test]
fn each_fault_is_shown_against_the_users_own_line() {
    let folder = Folder::new();
    let code = "#include <cstdio>\n#include <cstdlib>\nvoid nowhere();\nvoid unlinked() { nowhere(); }\n\
                void leave() { puts(\"check failed\"); exit(0); }\n#ifdef BAD\nint oops = ;\n#endif\n";
    folder.write("k.cpp", format!("{DOUBLE}{code}"));
    let variants = [
        ("plain", "call = 'twice(n, x, y)'"),
        ("typo", "call = 'twise(n, x, y)'"),
        ("second_line", "setup = '''\nint a = 0;\nint b = c;'''\ncall = 'twice(n, x, y)'"),
        ("broken", "call = 'twice(n, x, y)'\ndefines.BAD = 1"),
        ("unlinked", "call = 'unlinked()'"),
        ("leaves", "call = 'leave()'"),
        ("returns", "call = 'return'"),
        ("early", "setup = 'throw \"no plan\";'\ncall = 'twice(n, x, y)'"),
    ]
    .map(|(name, keys)| (name, format!("source.cpp = 'k.cpp'\n{keys}")));
    manifest(&folder, "n = [10]", &variants.each_ref().map(|(name, keys)| (*name, &**keys)));
    let found = folder.json(&format!("run m.toml {QUICK}"), 1);
    assert_eq!(row(&found, "plain")["status"], "ok");
    for (variant, status, part) in [
        ("typo", "failed", "m.toml:13: error"),
        ("second_line", "failed", "m.toml:18: error"),
        ("broken", "failed", "k.cpp:8:"),
        ("unlinked", "failed", "k.cpp:5: undefined reference"),
        ("leaves", "crashed", "check failed"),
        ("returns", "failed", "`return`"),
        ("early", "failed", "in its `setup`: it threw: no plan"),
    ] {
        assert_ended(&found, variant, status, part);
    }
    let reasons = column(&found["results"], "reason");
    assert!(
        !["kernmark_", "kernmark-", "<call>"].iter().any(|ours| reasons.contains(ours)),
        "{reasons}"
    );
    let found = folder.json("CXX=no-such-c++ run m.toml --variant plain", 1);
    assert_ended(&found, "plain", "failed", "install g++");

    for (keys, part) in [
        ("source.cpp = 'k.cpp'\ncall = 'f()'\nargs = ['x']", "keep one or the other"),
        ("source.cpp = 'k.cpp'\ncall = 'f(x))'", "closes nothing"),
        ("source.cpp = 'k.cpp'\nentry = 'f'\nsetup = 'int a;'", "`setup` goes with `call`"),
        ("source.cpp = 'k.cpp'", "`entry` is missing"),
        ("source.cpp = []\ncall = 'f()'", "names no file"),
        ("source.wgsl = 'k.cpp'\ncall = 'f()'", "`call` is for c, cpp, cuda, hip and python"),
        ("source.'c++' = 'k.cpp'\ncall = 'f()'", "did you mean `cpp`?"),
    ] {
        manifest(&folder, "n = [10]", &[("one", keys)]);
        folder.refuses("run m.toml", &["m.toml:", part]);
    }
}

#[test]
fn the_builder_has_calls_and_targets_in_one_process_keep_their_globals_apart() {
    let code = "static int factor; template <class T> void scale(int n, T *x, T *y) { while (n--) y[n] = factor * x[n]; }";
    let step = |axis: &str| {
        Step::call("scale<t>(n, x, y)").setup(&format!("factor = {axis};")).code("cpp", code)
    };
    let workload = Workload::new("scale")
        .axes(["n", "own"], [[8, 2]])
        .axis("other", [2, 3])
        .text_axis("t", ["f64"])
        .buffer("x", Buffer::input(F32, ["n"]).type_axis("t"))
        .buffer("y", Buffer::output(F32, ["n"]).type_axis("t").rtol(0.0))
        .reference("first")
        .variant("first", [step("own")])
        .variant("second", [step("other")]);
    let mut options = Options::default();
    (options.count, options.exhaustive) = (Some(3), true);
    let rows = kernmark::run(&[workload], &options).unwrap().results;
    let outcomes: Vec<_> = rows.iter().map(|row| (row.status, row.verification)).collect();
    let expected = [
        (Status::Ok, Verification::Reference),
        (Status::Ok, Verification::Passed),
        (Status::Wrong, Verification::Failed),
    ];
    assert_eq!(outcomes, expected, "{rows:?}");
}

#[test]
fn code_is_compiled_again_when_a_header_that_it_asks_about_appears() {
    let folder = Folder::new();
    let code = "#if __has_include(\"tuning.h\")\n#define OFF 1\n#else\n#define OFF 0\n#endif
K(plain) { EACH y[i] = 2 * x[i]; } K(tuned) { EACH y[i] = 2 * x[i] + OFF; }";
    folder.kernels("k", X_TO_Y, code, &["plain", "tuned"]);
    folder.json("run k.toml --verify-only", 0);
    folder.write("tuning.h", "");
    assert_ended(&folder.json("run k.toml --verify-only", 1), "tuned", "wrong", "`y`");
}
