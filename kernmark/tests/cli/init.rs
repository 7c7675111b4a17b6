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
