//! Host functions that launch kernels, on the stand-in's runtime.

use serde_json::Value;

use crate::calls::manifest;
use crate::standin;
use crate::support::*;

const CODE: &str = r#"#include <cstdio>
#include <stdexcept>
#include <unistd.h>
__global__ void half_way(int n, const float *x, float *y) { if (threadIdx.x < n) y[threadIdx.x] = x[threadIdx.x]; }
__global__ void rest(int n, const float *x, float *y) { if (threadIdx.x < n) y[threadIdx.x] += x[threadIdx.x]; }
void twice(int n, const float *x, float *y, cudaStream_t stream = 0, int block = 64) {
  half_way<<<1, block, 0, stream>>>(n, x, y);
  rest<<<1, block, 0, stream>>>(n, x, y);
}
#define CHECK(status) if (status) printf("failed in %s\n", __FILE__), exit(1)
int main() {}
"#;

const LAUNCHERS: [(&str, &str); 10] = [
    ("plain", "call = 'twice(n, x, y)'"),
    ("takes", "call = 'twice(n, x, y, stream)'"),
    ("many", "call = 'for (int i = 0; i < 20; i++) twice(n, x, y)'"),
    ("waits", "call = 'twice(n, x, y); cudaDeviceSynchronize()'"),
    ("dawdles", "call = 'usleep(2000); twice(n, x, y)'"),
    (
        "strays",
        "setup = 'cudaStream_t own; cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);'\ncall = 'twice(n, x, y, own)'",
    ),
    ("too_wide", "call = 'twice(n, x, y, 0, 2048)'"),
    ("checks", "call = 'twice(n, x, y, 0, 2048); CHECK(cudaGetLastError())'"),
    ("throws", "call = 'throw std::runtime_error(\"no such size\")'"),
    ("half", "call = 'half_way<<<1, 64>>>(n, x, y)'"),
];

fn folder() -> Folder {
    let folder = standin::folder().with("STANDIN_COSTS", "20,20,20,0");
    folder.write("k.cu", CODE);
    folder.write("k.c", "");
    let mut variants = vec![(
        "cpu",
        "source.c = 'k.c'\ncall = 'for (int i = 0; i < n; i++) y[i] = 2 * x[i]'".to_owned(),
    )];
    variants.extend(
        LAUNCHERS.map(|(name, keys)| {
            (name, format!("source = {{ cuda = 'k.cu', hip = 'k.cu' }}\n{keys}"))
        }),
    );
    manifest(
        &folder,
        "n = [64]",
        &variants.iter().map(|(name, keys)| (*name, &**keys)).collect::<Vec<_>>(),
    );
    folder
}

fn warnings(found: &Value, variant: &str) -> String {
    column(&row(found, variant)["warnings"], "code")
}

#[test]
fn each_kind_of_launcher_gets_its_own_row() {
    let found = folder().json(&format!("run m.toml --backend cuda --baseline plain {QUICK}"), 1);
    for (variant, mode, clock) in [
        ("plain", "warm, single", "device"),
        ("takes", "warm, single", "device"),
        ("waits", "warm, single, no gate", "device"),
        ("dawdles", "warm, single, no gate", "device"),
        ("strays", "warm, single, no gate", "host"),
    ] {
        let row = row(&found, variant);
        let seen = [&row["verification"], &row["mode"], &row["time"]["clock"]];
        assert_eq!(seen, ["passed", mode, clock], "{row}");
        assert_eq!(
            warnings(&found, variant).contains("launched-differently"),
            mode.contains("no gate")
        );
    }
    assert_eq!(
        row(&found, "plain")["time"]["median_ns"].as_f64().map(|ns| (ns / 1e3).round()),
        Some(40.0)
    );
    assert_has(&warnings(&found, "strays"), "other-stream");
    assert!(!warnings(&found, "strays").contains("bad-timestamps"));
    assert_eq!(row(&found, "waits")["launch_ns"], Value::Null);
    assert_ended(&found, "too_wide", "failed", "it left the error cudaErrorInvalidConfiguration");
    assert_ended(&found, "checks", "crashed", "failed in <call>");
    assert_ended(&found, "throws", "failed", "it threw: no such size");
    assert_ended(&found, "half", "wrong", "elements of `y` are wrong");
}

#[test]
fn a_slow_launch_stands_beside_the_devices_time_and_is_no_part_of_it() {
    let folder = folder().with("STANDIN_COSTS", "3,3,3,0").with("STANDIN_LAUNCH", "12");
    let said = folder.kernmark(
        "run m.toml --backend cuda --variant plain,many --time 20ms --warmup 5ms --values same --json r.json",
    );
    let found: Value = serde_json::from_str(&folder.read("r.json")).unwrap();
    for (variant, kernels) in [("plain", 2.0), ("many", 40.0)] {
        let row = row(&found, variant);
        let microseconds = |ns: &Value| ns.as_f64().unwrap() / 1e3;
        assert_eq!(microseconds(&row["time"]["median_ns"]).round(), 3.0 * kernels, "{}", said.out);
        assert!(microseconds(&row["launch_ns"]) >= 12.0 * kernels);
    }
    assert!(row(&found, "plain")["time"]["batch"].as_u64() > Some(2));
    let words = said.out.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(&words, "the host cannot keep the card fed");
}

#[test]
fn a_launcher_goes_into_a_graph_only_when_asked_and_only_if_it_takes_the_stream() {
    let folder = folder().with("STANDIN_COSTS", "2,2,2,0");
    let modes = |options: &str| {
        let line = format!(
            "run m.toml --backend cuda --variant plain,takes --time 20ms --warmup 5ms --values same {options}"
        );
        column(&folder.json(&line, 0)["results"], "mode").replace(|c: char| c.is_ascii_digit(), "")
    };
    assert_eq!(modes(""), "warm, stream of  warm, stream of ");
    assert_eq!(modes("--set cuda.graphs=on"), "warm, stream of  warm, graph replay of ");
}

#[test]
fn a_profile_shows_the_kernels_inside_a_call_or_says_why_not() {
    let folder = folder();
    let line = format!("run m.toml --variant plain --profile {QUICK}");
    let found = folder.json(&format!("{line} --backend cuda,rocm"), 0);
    assert_eq!(rows(&found).len(), 2);
    for row in rows(&found) {
        assert_eq!(column(&row["layers"], "name"), "half_way rest", "{row}");
        assert_eq!(row["layers"][1]["mean_ns"].as_f64().map(|ns| (ns / 1e3).round()), Some(20.0));
    }
    let said =
        folder.kernmark(&format!("STANDIN_FAIL=cuptiActivityEnable:35 {line} --backend cuda"));
    assert_has(&said.out, "twice(n, x, y)");
    assert_has(&said.err, "profiled as a whole");
}

#[test]
fn with_the_tracing_library_events_add_nothing_to_a_pipelines_kernels() {
    let folder = standin::folder().with("STANDIN_COSTS", "20,20,20,0").with("STANDIN_EVENT", "5");
    let manifest = folder.read("saxpy.toml").replace("reference = \"plain\"", "");
    let step = &manifest[manifest.find("[[variants.gpu]]").unwrap()..];
    folder.write("saxpy.toml", format!("{manifest}\n{step}"));
    let microseconds = |variables: &str| {
        let line =
            format!("{variables} run saxpy.toml --axis n=64 --backend cuda --profile {QUICK}");
        let row = rows(&folder.json(&line, 0))[0].clone();
        assert_eq!(column(&row["layers"], "name"), "saxpy saxpy");
        (row["profile"]["layers_ns"].as_f64().unwrap() / 1e3).round()
    };
    assert_eq!(
        [microseconds(""), microseconds("STANDIN_FAIL=cuptiActivityEnable:35")],
        [40.0, 50.0]
    );
}

#[test]
fn a_launcher_packs_on_the_card_and_is_told_of_a_setup_that_writes() {
    let folder = folder();
    let variants = [
        ("cpu", "source.c = 'k.c'\ncall = 'for (int i = 0; i < n; i++) y[i] = 2 * x[i]'"),
        (
            "packs",
            "source.cuda = 'k.cu'\npack = { reads = ['x'], call = 'half_way<<<1, 64>>>(n, x, room)' }\ncall = 'twice(n, room, y)'",
        ),
        (
            "writes",
            "source.cuda = 'k.cu'\nsetup = 'half_way<<<1, 64>>>(n, y, x);'\ncall = 'twice(n, x, y)'",
        ),
    ];
    manifest(&folder, "n = [64]", &variants);
    let more = "[buffers.room]\ntype = 'f32'\nshape = ['n']\nrole = 'scratch'\n[prepare]\nsource.c = 'k.c'\ncall = 'x[0] = 5'";
    folder.write("m.toml", format!("{}\n{more}", folder.read("m.toml")));
    let found =
        folder.json(&format!("run m.toml --backend cuda --values new --profile {QUICK}"), 0);
    assert_eq!(column(&found["results"], "verification"), "passed passed");
    assert!(row(&found, "packs")["pack_ns"].is_number());
    assert_has(&warnings(&found, "writes"), "setup-writes-input");
}
