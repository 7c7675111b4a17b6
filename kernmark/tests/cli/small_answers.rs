//! Answers that are much smaller than their input.

use crate::support::*;

/// The statuses of functions `(n, x, y)` over 100,003 elements, each with two seeds.
fn statuses(x: &str, y: &str, code: &str, entries: &[&str]) -> String {
    let folder = Folder::new();
    let buffers = format!("x = {{ {x}, shape = ['n'], role = 'in' }}\ny = {{ {y}, role = 'out' }}");
    folder.kernels("k", &buffers, code, entries);
    let [first, second] = [1, 2].map(|seed| {
        let said =
            folder.kernmark(&format!("run k.toml --axis n=100003 --seed {seed} {QUICK} --json -"));
        let found: serde_json::Value = serde_json::from_str(&said.out).unwrap();
        column(&found["results"], "status")
    });
    assert_eq!(first, second);
    first
}

#[test]
fn a_maximum_must_read_every_block_and_the_tail() {
    let found = Folder::new().json(&format!("run largest.toml {QUICK}"), 1);
    assert_eq!(column(&found["results"], "status"), "ok ok wrong wrong");
    assert_ended(
        &found,
        "first_block_only",
        "wrong",
        "with 99 planted at x[100002]: y[0] is 74, expected 99",
    );
    assert_ended(&found, "forgets_the_tail", "wrong", "planted at x[100002]");
}

#[test]
fn a_minimum_of_floats_must_read_its_first_element_and_those_between() {
    let code = "#define MIN(name, test) K(name) { *y = INFINITY; EACH if (test) *y = fminf(*y, x[i]); }
        MIN(plain, 1) MIN(same, 1) MIN(from_one, i) MIN(evens, i % 2 == 0) MIN(ends, i < n / 3 || i > n / 2)";
    let entries = ["plain", "same", "from_one", "evens", "ends"];
    for x in [
        "type = 'f32'",
        "type = 'f32', init = { uniform = [2, 3] }",
        "type = 'f32', init = 'normal'",
    ] {
        assert_eq!(
            statuses(x, "type = 'f32', shape = [1]", code, &entries),
            "ok ok wrong wrong wrong",
            "{x}"
        );
    }
}

#[test]
fn a_sum_may_round_in_any_order_but_not_drop_one_element() {
    let code = "K(plain) { double sum = 0; EACH sum += x[i]; *y = sum; }
        K(in_floats) { *y = 0; EACH *y += x[i]; }
        K(backwards) { *y = 0; EACH *y += x[n - 1 - i]; }
        K(one_short) { plain(n - 1, x, y); }";
    let x = "type = 'f32', init = { uniform = [0, 1] }";
    let entries = ["plain", "in_floats", "backwards", "one_short"];
    assert_eq!(statuses(x, "type = 'f32', shape = [1]", code, &entries), "ok ok ok wrong");
}

#[test]
fn a_test_against_a_threshold_must_read_everything() {
    let code = "void plain(uint32_t n, const float *x, int *y) { *y = 0; EACH *y |= x[i] > 0; }
                void hasty(uint32_t n, const float *x, int *y) { plain(64, x, y); }";
    assert_eq!(
        statuses("type = 'f32'", "type = 'i32', shape = [1]", code, &["plain", "hasty"]),
        "ok wrong"
    );
}

#[test]
fn neither_ties_nor_a_range_that_is_open_at_its_end_make_a_right_kernel_wrong() {
    // Quantised, the narrow bulks are full of ties, although the usual inputs have none that matter.
    let largest = "#define KEY(i) (fabsf(x[i]) < 0.6f ? 0 : x[i])
        void first(uint32_t n, const float *x, int *y) { *y = 0; EACH if (KEY(i) > KEY(*y)) *y = i; }
        void last(uint32_t n, const float *x, int *y) { *y = 0; EACH if (KEY(i) >= KEY(*y)) *y = i; }";
    assert_eq!(
        statuses("type = 'f32'", "type = 'i32', shape = [1]", largest, &["first", "last"]),
        "ok ok"
    );
    let bins = "void plain(uint32_t n, const float *x, int *y) { memset(y, 0, 64); EACH y[(int)(x[i] * 16)]++; }
                void same(uint32_t n, const float *x, int *y) { plain(n, x, y); }";
    let x = "type = 'f32', init = { uniform = [0, 1] }";
    assert_eq!(statuses(x, "type = 'i32', shape = [16]", bins, &["plain", "same"]), "ok ok");
}

#[test]
fn a_reference_that_cannot_take_planted_inputs_makes_nobody_wrong() {
    let y = "type = 'f32', shape = [1]";
    let non_finite = "#define LARGE(other) { int large = 0; EACH large += x[i] > 0.6f; *y = large > 1 ? large : other; }
        K(plain) LARGE(large ? INFINITY : NAN) K(guarded) LARGE(0)";
    assert_eq!(statuses("type = 'f32'", y, non_finite, &["plain", "guarded"]), "ok ok");
    let crashing = "K(plain) { int large = 0; EACH large += x[i] > 0.6f; *y = large + n / large; } K(same) { plain(n, x, y); }";
    assert_eq!(statuses("type = 'f32'", y, crashing, &["plain", "same"]), "ok ok");
}
