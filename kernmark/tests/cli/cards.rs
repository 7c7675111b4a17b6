//! What the harness does differently on a card, on the stand-in.

use crate::standin;
use crate::support::*;

/// Writes `k.toml`, whose reference is C. Each kernel has `x` and `y` of the C type `T`, and `I`.
fn workload(folder: &Folder, buffers: &str, head: &str, kernels: &[(&str, &str)]) {
    let mut manifest = format!(
        "[axes]\nn = [64]\n[verify]\nreference = 'host'\n[buffers]\n{buffers}\n\
         [[variants.host]]\nentry = 'host'\nsource = {{ c = 'k.c' }}\nargs = [{{ u32 = 'n' }}, 'x', 'y']\n"
    );
    let mut code = format!("{head}\n#define I (blockIdx.x * blockDim.x + threadIdx.x)\n");
    for (name, body) in kernels {
        manifest += &format!(
            "[[variants.{name}]]\nentry = '{name}'\nsource = {{ cuda = 'k.cu', hip = 'k.cu' }}\n\
             args = [{{ u32 = 'n' }}, 'x', 'y']\nlaunch = {{ groups = ['n / 64'], size = [64] }}\n"
        );
        code += &format!("__global__ void {name}(unsigned n, T *x, T *y) {{ {body} }}\n");
    }
    folder.write("k.toml", manifest);
    folder.write("k.cu", code);
    folder.write(
        "k.c",
        format!("{head}\nvoid host(unsigned n, const T *x, T *y) {{ while (n--) y[n] = x[n]; }}"),
    );
    folder.write("counts", "");
}

fn count(folder: &Folder, what: &str) -> usize {
    folder.read("counts").lines().filter(|line| *line == what).count()
}

const COPY: &str = "y[I] = x[I];";
const FLOATS: &str = "typedef float T;";

#[test]
fn a_cards_targets_share_their_contexts_and_the_references() {
    let folder = standin::folder()
        .with("STANDIN_COUNTS", "counts")
        .with("STANDIN_COSTS", "2000,2000,2000,1");
    for (backend, other) in [("cuda", ", hip = 'k.cu'"), ("rocm", "cuda = 'k.cu', ")] {
        workload(&folder, X_TO_Y, FLOATS, &[("base", COPY), ("again", COPY), ("third", COPY)]);
        let manifest = folder.read("k.toml").replace(other, "");
        folder.write("k.toml", manifest.replace("reference = 'host'", "reference = 'base'"));
        let run = folder.json(&format!("run k.toml --backend {backend}"), 0);
        assert_eq!(column(&run["results"], "verification"), "reference passed passed");
        assert_eq!(column(&run["comparisons"], "verdict"), "equivalent equivalent");
        let generations = rows(&run)[0]["samples"].as_array().unwrap().len();
        assert!((3..=4).contains(&generations), "{generations}");
        // The pilot takes a second process where the machine's speed has moved.
        assert!((generations..=generations + 2).contains(&count(&folder, "context")));
    }
}

#[test]
fn what_goes_wrong_in_a_shared_worker_is_blamed_on_its_own_target() {
    let folder = standin::folder().with("STANDIN_COUNTS", "counts");
    let kernels = [
        ("before", COPY),
        ("wild", "y[n + 9000000] = 1;"),
        ("aborts", "abort();"),
        ("lazy", "if (y[I] != y[I]) y[I] = x[I];"),
        ("after", COPY),
    ];
    workload(&folder, X_TO_Y, FLOATS, &kernels);
    for options in [QUICK, "--time 3ms --warmup 1"] {
        let run = folder.json(&format!("run k.toml --backend cuda {options}"), 1);
        assert_eq!(column(&run["results"], "status"), "ok failed crashed wrong ok", "{options}");
    }
}

#[test]
fn a_card_makes_the_hosts_values_in_every_type_and_is_sent_only_the_answers() {
    let folder = standin::folder().with("STANDIN_COUNTS", "counts");
    let inputs = [
        ("f16", 2, "{ uniform = [-0.001, 0.001] }"),
        ("bf16", 2, "'normal'"),
        ("f32", 4, "{ normal = [3, 2] }"),
        ("f32", 4, "{ uniform = [-7, 2] }"),
        ("f64", 8, "'normal'"),
        ("f64", 8, "'uniform'"),
        ("i8", 1, "{ uniform = [-100, 28] }"),
        ("i64", 8, "{ uniform = [-5, 1e15] }"),
    ];
    // In one run, since each run compiles the harness's kernel again.
    let mut line =
        "run --backend cuda --count 1 --warmup 0 --values same --rtol 0 --atol 0".to_owned();
    for (number, (element, size, init)) in inputs.into_iter().enumerate() {
        let buffers =
            X_TO_Y.replace("f32", element).replace("'in'", &format!("'in', init = {init}"));
        workload(
            &folder,
            &buffers,
            &format!("typedef __UINT{}_TYPE__ T;", 8 * size),
            &[("card", COPY)],
        );
        folder.edit("k.toml", "k.toml", "n = [64]", &format!("n = [{}]", (1 << 20) / size));
        for end in ["toml", "c", "cu"] {
            folder.write(&format!("{number}/k.{end}"), folder.read(&format!("k.{end}")));
        }
        line += &format!(" {number}/k.toml");
    }
    assert_eq!(column(&folder.json(&line, 0)["results"], "verification"), ["passed"; 8].join(" "));
    // A float input has two trials, whose values come from the host with their answers.
    assert_eq!(count(&folder, "large copy"), 2 * inputs.len() + 6 * 2 * 2);
}

#[test]
fn a_card_finds_each_fault_in_a_large_buffer_and_lets_rounding_pass() {
    let folder = standin::folder();
    let kernels = [
        ("rounded", "y[I] = x[I] * 1.00001f;"),
        ("one_off", "y[I] = x[I] + (I == n - 1);"),
        ("one_short", "if (I != 70000) y[I] = x[I];"),
        ("infinite", "y[I] = I == 5 ? INFINITY : x[I];"),
        ("meddles", "y[I] = x[I]; if (I == 200000) x[I] = 3;"),
    ];
    workload(&folder, X_TO_Y, FLOATS, &kernels);
    let run = folder
        .json("run k.toml --backend rocm --axis n=262144 --count 1 --warmup 0 --values new", 1);
    assert_eq!(row(&run, "rounded")["verification"], "passed");
    assert_ended(&run, "one_off", "wrong", "y[262143]");
    assert_ended(&run, "one_short", "wrong", "y[70000], is unwritten");
    assert_ended(&run, "infinite", "wrong", "y[5], is inf");
    assert_ended(&run, "meddles", "wrong", "x[200000] is 3.0");
}

#[test]
fn the_real_compilers_take_the_harnesss_own_kernel() {
    let [Some(cuda), Some(rocm)] = ["KERNMARK_CUDA_HOME", "KERNMARK_ROCM_PATH"].map(vendored)
    else {
        return;
    };
    let folder = Folder::new().with("CUDA_HOME", cuda).with("ROCM_PATH", rocm);
    let own = include_str!("../../../gpu-common/src/checks.cu");
    workload(&folder, X_TO_Y, &format!("{own}\n{FLOATS}"), &[("card", COPY)]);
    let checks =
        &folder.json("check k.toml --variant card --arch sm_90,gfx942,gfx1100", 0)["checks"];
    assert_eq!(column(checks, "status"), "ok ok ok");
    assert_eq!(column(checks, "log").trim(), "");
}

#[test]
fn kernels_take_turns_where_the_card_cannot_hold_them_together() {
    let folder = standin::folder();
    let buffers =
        format!("{X_TO_Y}\nspare = {{ type = 'u8', shape = [800000000], role = 'scratch' }}");
    workload(&folder, &buffers, FLOATS, &[("first", COPY), ("second", COPY), ("third", COPY)]);
    let run = folder.json("run k.toml --backend cuda --count 1 --warmup 0", 0);
    assert_eq!(column(&run["results"], "verification"), "passed passed passed");
    assert_has(&column(&row(&run, "third")["warnings"], "code"), "in-turn");
}
