//! What a new user is given: a first manifest, completions and schemas.

use crate::support::*;

#[test]
fn the_first_manifest_runs_and_is_never_overwritten() {
    let folder = Folder::new();
    assert_has(&folder.kernmark("init new/mine").out, "kernmark run new/mine/kernmark.toml");
    let run = folder.json(&format!("run new/mine/kernmark.toml {QUICK}"), 0);
    assert_eq!(row(&run, "peeled")["verification"], "passed");
    folder.write("new/mine/kernel.c", "my work");
    std::fs::remove_file(folder.path("new/mine/kernmark.toml")).unwrap();
    folder.refuses("init new/mine", &["kernel.c is there already"]);
    assert_eq!(folder.read("new/mine/kernel.c"), "my work");
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert_has(
            &Folder::new().kernmark(&format!("completions {shell}")).out,
            "fail-on-regression",
        );
    }
}

#[test]
fn real_files_fit_the_schemas_and_mistaken_ones_do_not() {
    let Some(python) = vendored("KERNMARK_PYTHON") else { return };
    let folder = Folder::new();
    for name in ["manifest", "results"] {
        folder.write(&format!("{name}.schema"), folder.kernmark(&format!("schema {name}")).out);
    }
    folder.write("fits.py", "import json, jsonschema, sys, tomllib\n\
        for name in sys.argv[2:]:\n\
        \tjsonschema.validate((tomllib if name.endswith('toml') else json).load(open(name, 'rb')), json.load(open(sys.argv[1])))");
    let fits = |line: &str| {
        folder.command_of(&python, &format!("fits.py {line}")).output().unwrap().status.success()
    };
    folder.link("examples", example(""));
    let examples = ["attention", "matmul", "reduction", "softmax", "stencil"]
        .map(|name| format!("examples/{name}/{name}.toml"));
    assert!(fits(&format!("manifest.schema saxpy.toml faults.toml {}", examples.join(" "))));
    folder.edit("saxpy.toml", "typo.toml", "role =", "rule =");
    assert!(!fits("manifest.schema typo.toml"));

    folder.kernmark("run saxpy.toml examples/model/encoder.onnx --axis n=64 --profile --time 10ms --json run.json");
    assert!(fits("results.schema run.json"));
    folder.edit("run.json", "typo.json", "\"ok\"", "\"fine\"");
    assert!(!fits("results.schema typo.json"));
}

#[test]
fn a_users_file_gets_a_manifest_that_runs() {
    let folder = Folder::new();
    std::fs::remove_file(folder.path("blur.toml")).unwrap();
    assert_has(&folder.kernmark("init blur.cpp").out, "function  image::blur");
    assert_has(&folder.read("blur.toml"), "call = \"image::blur<T>(n, radius, x, y)\"");
    assert_eq!(rows(&folder.json(&format!("run blur.toml {QUICK}"), 0))[0]["status"], "ok");
    folder.refuses("init blur.cpp", &["blur.toml is there already"]);
    folder.refuses("init absent.cu", &["cannot read absent.cu"]);
    folder.write("empty.cu", "int main() { {");
    folder.refuses("init empty.cu", &["defines no function"]);

    std::fs::remove_file(folder.path("scale.toml")).unwrap();
    let functions = &folder.json("init scale.cu", 0)["functions"];
    assert_eq!(column(functions, "name"), "scale_cpu scale_kernel scale scale_and_wait");
    assert_eq!(column(functions, "kind"), "function kernel launcher launcher");
    let manifest = folder.read("scale.toml");
    assert_has(&manifest, "reference = \"scale_cpu\"");
    assert_has(&manifest, "call = \"scale<EACH>(n, 1.0f, y)\" # TODO: the value of `a`");
}

#[test]
fn a_result_is_an_output_and_a_call_with_no_effect_says_so() {
    let folder = Folder::new();
    let code = "typedef float real;
static inline real dot(float *x, float *y, int n) { float s = 0; while (n--) s += x[n] * y[n]; return s; }
float dot_of_half(float *x, float *y, int n) { return dot(x, y, n / 2); }";
    folder.write("dot.cpp", code);
    folder.kernmark("init dot.cpp");
    let run = folder.json(&format!("run dot.toml {QUICK}"), 1);
    assert_ended(&run, "dot_of_half", "wrong", "`returned`");
    assert!(!row(&run, "dot")["warnings"].to_string().contains("no-effect"));

    let manifest = folder.read("dot.toml").replace("*returned = ", "").replace("returned =", "#");
    for role in ["\"inout\"", "\"in\""] {
        folder.write("dot.toml", manifest.replace("\"inout\"", role));
        let run = folder.json(&format!("run dot.toml {QUICK}"), 0);
        assert_has(&row(&run, "dot")["warnings"].to_string(), "no-effect");
    }
}

#[test]
fn ordinary_signatures_are_drafted_through_typedefs_and_macros() {
    let folder = Folder::new();
    let functions = &folder.json("init ordinary.cpp", 0)["functions"];
    assert_eq!(column(functions, "name"), "dot dot_of_half total");
    assert_eq!(column(functions, "variant"), "true true false");
    let run = folder.json(&format!("run ordinary.toml {QUICK}"), 1);
    assert_ended(&run, "dot_of_half", "wrong", "`returned`");

    assert_eq!(
        folder.json("init ordinary.cpp --function total", 0)["files"][0],
        "ordinary-total.toml"
    );
    let manifest = folder.read("ordinary-total.toml");
    let by_hand = "[[variants.by_hand]]\ncall = '*returned = 0; for (int i = 0; i != n; i++) *returned += x[i]'";
    folder.write("ordinary-total.toml", manifest + by_hand);
    let run = folder.json(&format!("run ordinary-total.toml {QUICK}"), 0);
    assert_eq!(row(&run, "by_hand")["verification"], "passed");
    folder.refuses(
        "init ordinary.cpp --function totl",
        &["no function `totl`", "did you mean `total`"],
    );
    folder.refuses("init ordinary.cpp --function dot,total", &["take different buffers"]);
}

#[test]
fn a_header_is_drafted_with_its_source_and_all_that_they_need() {
    let folder = Folder::new();
    folder.write("lib/Makefile", "");
    folder.write(
        "lib/include/lib/types.h",
        "typedef double real;\ntypedef struct { real re, im; } pair;\nreal twice(real x);",
    );
    folder.write(
        "lib/support/types.c",
        "#include <lib/types.h>\nreal twice(real x) { return 2 * x; }",
    );
    folder.write(
        "lib/src/mat.h",
        "#include <lib/types.h>\n#define API extern\n\
         API void mat_init(int rows, pair *all);\n\
         API void mat_apply(int rows, int columns, const real *restrict a, const pair *x, real y[rows][2]);",
    );
    folder.write(
        "lib/src/mat.c",
        "#include \"mat.h\"\n\
         static real row_sum(int n, const real *a, const pair *x) { real s = 0; for (int j = 0; j < n; j++) s += a[j] * x[j].re; return s; }\n\
         void mat_init(int rows, pair *all) { all[rows - 1].re = 0; }\n\
         void mat_apply(int rows, int columns, const real *a, const pair *x, real y[rows][2]) {\n\
           for (int i = 0; i < rows; i++) y[i][0] = y[i][1] = twice(row_sum(columns, a + i * columns, x));\n}",
    );
    assert_eq!(column(&folder.json("init lib/src/mat.h", 0)["functions"], "variant"), "false true");
    let manifest = folder.read("lib/src/mat.toml");
    for part in [
        "link = [\"mat.c\", \"../support/types.c\"]",
        "flags = [\"-I../include\"]",
        "a = { type = \"f64\", shape = [\"rows\", \"columns\"], role = \"in\" }",
        "x = { type = \"f64\", shape = [\"columns\", 2], role = \"in\" }",
        "y = { type = \"f64\", shape = [\"rows\", 2], role = \"inout\" }",
    ] {
        assert_has(&manifest, part);
    }
    assert_eq!(rows(&folder.json(&format!("run lib/src/mat.toml {QUICK}"), 0))[0]["status"], "ok");
    std::fs::remove_file(folder.path("lib/src/mat.toml")).unwrap();
    assert_eq!(
        column(&folder.json("init lib/src/mat.c", 0)["functions"], "variant"),
        "false true false"
    );
}

#[test]
fn only_functions_that_do_the_same_become_variants() {
    let folder = Folder::new();
    let function = |name: &str, sign: char| {
        format!(
            "void {name}(std::span<const float> x, std::vector<float> &y) {{ for (size_t i = 0; i < x.size(); i++) y[i] {sign}= x[i]; }}\n"
        )
    };
    let all =
        [("vec_mul", '*'), ("vecAddAvx2", '+'), ("vec_add_naive", '+'), ("vec_add_relu", '-')];
    folder.write(
        "vec.cpp",
        all.iter()
            .fold(String::from("#include <span>\n#include <vector>\n"), |code, (name, sign)| {
                code + &function(name, *sign)
            }),
    );
    assert_eq!(
        column(&folder.json("init vec.cpp", 0)["functions"], "variant"),
        "false true true false"
    );
    assert_has(&folder.read("vec.toml"), "# [[variants.vec_mul]]");
    let run = folder.json(&format!("run vec.toml {QUICK}"), 0);
    assert_eq!(column(&run["results"], "verification"), "passed reference");
}

#[test]
fn a_file_that_needs_no_draft_is_told_what_to_run() {
    let folder = Folder::new();
    folder.write("net.onnx", "");
    folder.write("plain.py", "def f(): pass");
    assert_has(&folder.kernmark("init net.onnx").out, "kernmark run net.onnx");
    assert_has(&folder.kernmark("init new.py").out, "Wrote a Python file");
    assert_has(&folder.kernmark("init new.py").out, "kernmark run new.py");
    folder.refuses("init plain.py", &["kernmark init --python"]);
    folder.refuses("init saxpy.wgsl", &["kernmark init DIR"]);
    folder.refuses("init absent.onnx", &["cannot read absent.onnx"]);
    folder.refuses("init net.onnx --function f", &["--function chooses"]);
}

#[test]
fn no_text_makes_a_draft_panic() {
    let folder = Folder::new();
    let deep = format!(
        "void f(int n, float *x) {{ x[{}n{}] = 1; }}",
        "(1 + ".repeat(2000),
        ")".repeat(2000)
    );
    let texts = [
        "void f(float *x, int n) { int i = j, j = i; x[i * j] = x[99999999999999999999]; f(x, n); }",
        "typedef T T; typedef struct { T a[4294967296][4294967296][9]; } S; void f(S *é, T (*g)(int), ...) {",
        "template <> template <class> void f<>(std::vector<std::vector<>> &, float *[], \u{0}) {}",
        "#include \"../absent.h\"\n#error no\n#if\nvoid f(float *x) {}",
        &deep,
    ];
    for (number, text) in texts.iter().enumerate() {
        folder.write(&format!("odd{number}.cpp"), text);
        let said = folder.kernmark(&format!("init odd{number}.cpp"));
        assert!(matches!(said.status, Some(0 | 2)), "{number}: {}", said.err);
    }
}

#[test]
fn an_object_is_made_by_the_function_that_returns_one() {
    let folder = Folder::new();
    folder.write(
        "plan.c",
        "#include <stdlib.h>\ntypedef struct plan { int n; void *room; } *plan_t;\n\
         static void negate(int n, float *y) { while (n--) y[n] = -y[n]; }\n\
         plan_t plan_new(int n, int inverse) { plan_t own = calloc(1, sizeof *own); own->n = n; return own; }\n\
         void execute(plan_t plan, float *y) { negate(plan->n, y); }",
    );
    assert_eq!(column(&folder.json("init plan.c", 0)["functions"], "variant"), "false true");
    assert_has(&folder.read("plan.toml"), "setup = \"struct plan *plan = plan_new(n, 0);\"");
    let run = folder.json(&format!("run plan.toml {QUICK}"), 0);
    assert!(!row(&run, "execute")["warnings"].to_string().contains("no-effect"));
}

#[test]
fn a_pointer_that_is_handed_on_gets_room_and_only_parallel_code_gets_openmp() {
    let folder = Folder::new();
    folder.write(
        "k.c",
        "static void column(int m, float *y) { while (m--) y[m] = 1; }\n\
         void columns(int m, int n, float *y, void *sum) { for (int j = 0; j < n; j++) column(m, &y[j]); *(int *)sum = n; }\n\
         void spread(int n, float *y) {\n#pragma omp parallel for\nfor (int i = 0; i < n; i++) y[i] = 1; }",
    );
    folder.kernmark("init k.c --function columns");
    assert_eq!(rows(&folder.json(&format!("run k.toml {QUICK}"), 0))[0]["threads"], 1);
    folder.kernmark("init k.c --function spread");
    assert_has(&folder.read("k-spread.toml"), "flags = [\"-fopenmp\"]");
}
