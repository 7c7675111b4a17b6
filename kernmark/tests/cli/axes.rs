//! Axes of words, axes that move together, ranges, narrow floats, and tolerances for each buffer.

use crate::calls::manifest;
use crate::support::*;

const CODE: &str = "void up(int n, float *x, float *y) { for (int i = 0; i < n; i++) y[i] = x[i]; }\n\
                    void down(int n, float *x, float *y) { while (n--) y[n] = x[n]; }\n\
                    void scale(int n, float a, float *x, float *y) { while (n--) y[n] = a * x[n]; }\n";

fn ids(folder: &Folder, options: &str) -> String {
    let found = folder.json(&format!("run m.toml --exhaustive {QUICK} {options}"), 0);
    column(&found["results"], "id").replace("@cpu-ref", "")
}

#[test]
fn axes_move_together_run_over_ranges_and_hold_words() {
    let folder = Folder::new();
    folder.write("k.c", CODE);
    let up = ("up", "source.c = 'k.c'\ncall = 'up(n, x, y)'");
    manifest(&folder, "'n, m' = [[4, 1], [8, 2], [8, 3]]", &[up]);
    assert_eq!(ids(&folder, ""), "m[m=1,n=4]/up m[m=2,n=8]/up m[m=3,n=8]/up");
    assert_eq!(ids(&folder, "--axis n=8"), "m[m=2,n=8]/up m[m=3,n=8]/up");
    assert_eq!(ids(&folder, "--axis n=5,6,m=7,9"), "m[m=7,n=5]/up m[m=9,n=6]/up");
    folder.refuses("run m.toml --axis n=5", &["move together", "n=5"]);

    manifest(&folder, "n = { from = 2, to = 18, times = 3 }", &[up]);
    assert_eq!(ids(&folder, ""), "m[n=2]/up m[n=6]/up m[n=18]/up");
    let either = ("either", "source.c = 'k.c'\nentry = 'way'\nargs = [{ i32 = 'n' }, 'x', 'y']");
    manifest(&folder, "n = { from = 3, to = 6, step = 3 }\nway = ['up', 'down']", &[up, either]);
    folder.edit("m.toml", "m.toml", "[axes]", "where = \"n == 3 || way == 'down'\"\n[axes]");
    let all =
        "m[n=3]/up m[n=3]/either[way=up] m[n=3]/either[way=down] m[n=6]/up m[n=6]/either[way=down]";
    assert_eq!(ids(&folder, "--csv m.csv"), all);
    assert_has(&folder.read("m.csv"), "axis.way");
    assert_has(
        &folder.kernmark(&format!("run m.toml --axis way=down {QUICK}")).out,
        "either way=down",
    );
    folder.refuses("run m.toml --axis way=1", &["`way`", "not a word"]);

    for (axes, part) in [
        ("n = [1, 'two']", "both integers and words"),
        ("n = ['8']", "`8` is no word"),
        ("n = ['f32']", "`f32` is a word"),
        ("n = [1.5]", "integers, words"),
        ("'n,m' = [[1, 2], [3]]", "a value for each name"),
        ("n = [1]\n'n,m' = [[1, 2]]", "given twice"),
        ("n = { from = 1, to = 9, times = 1 }", "at least 2"),
        ("n = { from = 9, to = 1 }", "below `from`"),
        ("n = { from = 1, to = 9223372036854775807 }", "over 100000 values"),
        ("n = { from = 1, to = 9, stpe = 2 }", "did you mean `step`?"),
    ] {
        manifest(&folder, axes, &[up]);
        folder.refuses("run m.toml", &["m.toml:", part]);
    }
}

#[test]
fn a_float_comes_from_an_expression_and_a_buffer_has_its_own_tolerance() {
    let folder = Folder::new();
    folder.write("k.c", CODE);
    let by = |factor: &str| {
        format!(
            "source.c = 'k.c'\nentry = 'scale'\nargs = [{{ i32 = 'n' }}, {{ f32 = {factor} }}, 'x', 'y']"
        )
    };
    let variants = [("plain", by("0.25")), ("root", by("'1.0 / sqrt(n)'")), ("near", by("0.251"))];
    manifest(&folder, "n = [16]", &variants.each_ref().map(|(name, keys)| (*name, &**keys)));
    let statuses = |options: &str, status| {
        column(&folder.json(&format!("run m.toml {QUICK} {options}"), status)["results"], "status")
    };
    assert_eq!(statuses("", 1), "ok ok wrong");
    folder.edit("m.toml", "m.toml", "role = 'out'", "role = 'out', rtol = 0.01");
    assert_eq!([statuses("", 0), statuses("--rtol 1e-5", 1)], ["ok ok ok", "ok ok wrong"]);

    folder.edit("m.toml", "m.toml", "1.0 / sqrt(n)", "4 / n");
    let found = folder.json(&format!("run m.toml {QUICK}"), 1);
    assert_eq!(row(&found, "root")["status"], "wrong");
    assert_has(&column(&row(&found, "plain")["warnings"], "code"), "integer-division");
    folder.edit("m.toml", "m.toml", "role = 'in'", "role = 'in', atol = 1");
    folder.refuses("run m.toml", &["only an `out` or `inout` buffer has a tolerance"]);
}

/// The expected files go through kernmark's own conversions, and the outputs through C++'s.
#[test]
fn narrow_floats_round_in_cpp_as_they_do_in_the_harness() {
    let folder = Folder::new();
    let values: Vec<f32> = (-2000..2000).map(|step| (step as f32 / 272.0).powi(3)).collect();
    let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    folder.write("x.npy", npy("<f4", "4000,", &bytes));
    folder.write("k.cpp", "void narrow(int n, float *x, T *y) { while (n--) y[n] = T(T(x[n]) + 0.0f); }\nvoid nothing() {}");
    folder.write(
        "m.toml",
        "axes.t = ['f8e4m3', 'f8e5m2', 'bf16']\nverify = { rtol = 0, atol = 0 }\nwork.bytes = '4000 * sizeof(t)'\n\
         buffers.x = { type = 'f32', shape = [4000], role = 'in', init.file = 'x.npy' }\n\
         buffers.y = { type = 't', shape = [4000], role = 'out', expected = 'x.npy' }\n\
         variants.narrow = [{ source.cpp = 'k.cpp', defines.T = 't', call = 'narrow(4000, x, y)' }]\n\
         variants.short = [{ source.cpp = 'k.cpp', defines.T = 't', call = 'narrow(3999, x, y)' }]\n\
         variants.long = [{ source.cpp = 'k.cpp', defines.T = 't', call = 'narrow(4000, x, y); y[4000] = 1' }]\n",
    );
    let found = folder.json(&format!("run m.toml {QUICK}"), 1);
    assert_eq!(
        column(&found["results"], "verification"),
        ["passed failed failed"; 3].join(" "),
        "{found}"
    );
    assert_ended(&found, "short", "wrong", "y[3999], is unwritten");
    assert_ended(&found, "long", "wrong", "past the end");
}
