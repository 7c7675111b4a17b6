use crate::support::*;

#[test]
fn each_known_fault_gets_its_status_and_costs_only_its_own_row() {
    let found = Folder::new().json("run faults.toml --timeout 5s --time 30ms", 1);
    assert_eq!(
        column(&found["results"], "status"),
        "ok ok ok wrong wrong wrong wrong wrong wrong crashed timeout"
    );
    assert_has(&column(&found["results"], "verification"), "reference passed passed failed failed");
    assert_ended(&found, "zeros", "wrong", "262144 of 262144 elements of `y`");
    assert_ended(&found, "writes_nothing", "wrong", "is unwritten");
    assert_ended(&found, "one_nan", "wrong", "y[87381], is NaN, expected");
    assert_ended(&found, "wrong_later", "wrong", "after timing");
    assert_ended(&found, "changes_input", "wrong", "x[0] is 9.0");
    assert_ended(&found, "past_the_end", "wrong", "past the end of `y`, at index 262144");
    assert_ended(&found, "crashes", "crashed", "SIGSEGV");
    assert_ended(&found, "hangs", "timeout", "--timeout");
    assert_eq!(found["comparisons"].as_array().unwrap().len(), 2);
}

#[test]
fn subtler_faults_are_caught_too() {
    let code = r#"
        K(plain) { EACH y[i] = 3 * x[i]; }
        K(reads_input) { getchar(); plain(n, x, y); }
        K(remembers) { static float kept[1000], has; if (!has++) plain(n, x, kept); memcpy(y, kept, 4 * n); }
        K(spoils_repeats) { if (isnan(y[0])) plain(n, x, y); else y[1] = 0; }
        K(slightly_off) { plain(n, x, y); y[9] += 0.002f; }
        K(infinite) { plain(n, x, y); y[n - 1] = INFINITY; }
        K(accumulates) { EACH y[i] += 3 * x[i]; }
        K(one_too_many) { plain(n + 1, x, y); }
        K(adds_past_the_end) { plain(n, x, y); y[n + 70] += 1; }
        K(before_the_start) { plain(n, x, y); ((float *)x)[-2] = 0; }
        K(far_away) { plain(n, x, y); y[1000 * n] = 0; }
        K(exits) { exit(0); }
        K(aborts) { fputs("assertion failed", stderr); abort(); }
        K(forks_and_dies) { if (fork()) abort(); sleep(600); }"#;
    let expected = [
        ("remembers", "wrong", "on new inputs"),
        ("spoils_repeats", "wrong", "after timing"),
        ("slightly_off", "wrong", "1 of 1000"),
        ("infinite", "wrong", "y[999], is inf"),
        ("accumulates", "wrong", "start as NaN"),
        ("one_too_many", "wrong", "at index 1000"),
        ("adds_past_the_end", "wrong", "at index 1070"),
        ("before_the_start", "wrong", "before the start of `x`, at index -2"),
        ("far_away", "crashed", "SIGSEGV"),
        ("exits", "crashed", "exit status 0"),
        ("aborts", "crashed", "assertion failed"),
        ("forks_and_dies", "crashed", "SIGABRT"),
    ];
    let (folder, entries) =
        (Folder::new(), [&["plain", "reads_input"][..], &expected.map(|case| case.0)].concat());
    folder.kernels("subtle", X_TO_Y, code, &entries);
    let found = folder.json(&format!("run subtle.toml {QUICK}"), 1);
    assert_eq!(row(&found, "reads_input")["verification"], "passed");
    expected
        .iter()
        .for_each(|(variant, status, reason)| assert_ended(&found, variant, status, reason));
}

#[test]
fn zeros_fail_a_wide_softmax_in_f32_and_bf16() {
    let code = "
        static void store(void *y, uint32_t i, float value, int round) {
          uint32_t bits; memcpy(&bits, &value, 4);
          if (NARROW) ((uint16_t *)y)[i] = (bits + round * 0x8000) >> 16; else ((float *)y)[i] = value;
        }
        K(plain) { double sum = 0; EACH sum += exp(x[i]); EACH store(y, i, exp(x[i]) / sum, 1); }
        K(rounded) { double sum = 0; EACH sum += expf(x[i]); EACH store(y, i, expf(x[i]) * (float)(1 / sum), 0); }
        K(zeros) { EACH store(y, i, 0, 0); }";
    let folder = Folder::new();
    for (element, narrow) in [("f32", 0), ("bf16", 1)] {
        let buffers = X_TO_Y.replace("y = { type = 'f32'", &format!("y = {{ type = '{element}'"));
        folder.kernels(
            "softmax",
            &buffers,
            &format!("#define NARROW {narrow}\n{code}"),
            &["plain", "rounded", "zeros"],
        );
        let found = folder.json(&format!("run softmax.toml --axis n=393216 {QUICK}"), 1);
        assert_eq!(column(&found["results"], "status"), "ok ok wrong", "{element}");
    }
}

#[test]
fn integers_must_match_exactly_even_past_what_a_float_holds() {
    let code =
        "void plain(uint32_t n, const int64_t *x, int64_t *y) { EACH y[i] = x[i] + (1LL << 60); }
                void off(uint32_t n, const int64_t *x, int64_t *y) { plain(n, x, y); y[5]++; }";
    let folder = Folder::new();
    folder.kernels("whole", &X_TO_Y.replace("f32", "i64"), code, &["plain", "off"]);
    assert_ended(
        &folder.json(&format!("run whole.toml {QUICK}"), 1),
        "off",
        "wrong",
        "y[5], is 11529215046068",
    );
}

#[test]
fn a_nan_is_blamed_on_the_poison_only_where_it_came_from_there() {
    let folder = Folder::new();
    let code = "K(copy) { EACH y[i] = x[i]; }\nK(adds) { EACH y[i] += x[i]; }\n\
                K(divides) { volatile float zero = 0; EACH y[i] = zero / zero; }";
    let reason = |entries: &[&str], variant| {
        folder.kernels("k", X_TO_Y, code, entries);
        row(&folder.json("run k.toml --verify-only", 1), variant)["reason"].to_string()
    };
    let of_variant = reason(&["copy", "divides"], "divides");
    assert!(of_variant.contains("0/0") && !of_variant.contains("start as NaN"), "{of_variant}");
    let of_reference = reason(&["divides", "copy"], "divides");
    assert!(of_reference.contains("0/0") && !of_reference.contains("role"), "{of_reference}");
    assert_has(&reason(&["adds", "copy"], "adds"), "must have the role `in` or `inout`");
}

#[test]
fn a_reference_that_fails_leaves_the_others_timed_but_unverified() {
    let folder = Folder::new();
    folder.kernels("lost", X_TO_Y, "K(idle) {} K(copy) { EACH y[i] = x[i]; }", &["idle", "copy"]);
    let found = folder.json(&format!("run lost.toml {QUICK}"), 1);
    assert_ended(&found, "idle", "wrong", "never written");
    let copy = row(&found, "copy");
    assert_eq!(
        (copy["status"].as_str(), copy["verification"].as_str()),
        (Some("ok"), Some("unverified"))
    );
    assert_has(&column(&copy["warnings"], "code"), "no-reference");
    assert_ended(
        &folder.json(&format!("run lost.toml --variant copy {QUICK}"), 1),
        "idle",
        "wrong",
        "never written",
    );
}

#[test]
fn checks_that_prove_little_say_so() {
    let folder = Folder::new();
    let warnings = |buffers: &str, code: &str, verify: &str| {
        let code = format!("{code} K(twin) {{ plain(n, x, y); }}");
        folder.kernels("weak", buffers, &code, &["plain", "twin"]);
        folder.edit("weak.toml", "weak.toml", "[verify]", &format!("[verify]\n{verify}"));
        column(
            &rows(&folder.json("run weak.toml --count 300 --warmup 0", 0))[1]["warnings"],
            "code",
        )
    };
    let copy = "K(plain) { EACH y[i] = x[i]; }";
    assert_has(&warnings(X_TO_Y, "K(plain) { EACH y[i] = 1; }", ""), "constant-reference");
    assert_has(&warnings(X_TO_Y, "K(plain) { EACH if (i) y[i] = x[i]; }", ""), "void-output");
    assert_has(&warnings(X_TO_Y, copy, "atol = 500"), "loose-tolerance");
    assert_has(
        &warnings(&X_TO_Y.replace("'in'", "'in', init = { constant = 0 }"), copy, ""),
        "zero-inputs",
    );
    assert_has(
        &warnings(&X_TO_Y.replace("'out'", "'inout'"), "K(plain) { EACH y[i] *= 2; }", ""),
        "drift",
    );
    assert_has(
        &warnings(&X_TO_Y.replace("'out'", "'inout'"), "K(plain) { EACH y[i] /= 4; }", ""),
        "drift",
    );
}

#[test]
fn expected_files_verify_without_a_reference_and_nothing_else_does() {
    let folder = Folder::new();
    folder.write("x.npy", npy("<f8", "3,", &[1.0, 2.0, 3.0].map(f64::to_le_bytes).concat()));
    folder.write("y.npy", npy("<f4", "3,", &[2.0, 4.0, 6.0].map(f32::to_le_bytes).concat()));
    let buffers = X_TO_Y
        .replace("'in'", "'in', init = { file = 'x.npy' }")
        .replace("'out'", "'out', expected = 'y.npy'");
    let code = "K(twice) { EACH y[i] = 2 * x[i]; } K(square) { EACH y[i] = x[i] * x[i]; }";
    folder.kernels("files", &buffers, code, &["square", "twice"]);
    folder.edit("files.toml", "files.toml", "reference = 'square'", "");
    let found = folder.json(&format!("run files.toml --axis n=3 {QUICK}"), 1);
    assert_eq!(column(&found["results"], "verification"), "failed passed");
    folder.refuses("run files.toml --axis n=3 --input x=y.npy", &["not for that of --input"]);
    folder.refuses("run files.toml", &["x.npy has the shape [3], but `x` has [1000]"]);

    folder.edit("files.toml", "files.toml", ", expected = 'y.npy'", "");
    let found = folder.json(&format!("run files.toml --axis n=3 {QUICK}"), 0);
    assert_eq!(column(&found["results"], "verification"), "unverified unverified");
}

#[test]
fn neither_a_mask_nor_a_nan_in_the_answer_hides_a_fault() {
    let code = "K(plain) { EACH y[i] = i % 4 ? -1e9f : sqrtf(x[i]); }
                K(garbage) { plain(n, x, y); EACH if (y[i] > 0) y[i] = 77; }
                K(lazy) { EACH if (i % 4 || x[i] >= 0) y[i] = i % 4 ? -1e9f : sqrtf(x[i]); }";
    let folder = Folder::new();
    folder.kernels("masked", X_TO_Y, code, &["plain", "garbage", "lazy"]);
    let found = folder.json(&format!("run masked.toml {QUICK}"), 1);
    assert_ended(&found, "garbage", "wrong", "is 77.0");
    assert_ended(&found, "lazy", "wrong", "is unwritten, expected NaN");
}

#[test]
fn a_reference_that_works_only_when_it_is_checked_is_wrong_too() {
    let code = "K(plain) { if (isnan(y[0])) { usleep(5000); EACH y[i] = x[i]; } }";
    let folder = Folder::new();
    folder.kernels("sly", X_TO_Y, code, &["plain"]);
    assert_ended(&folder.json("run sly.toml", 1), "plain", "wrong", "as its last call left them");
}
