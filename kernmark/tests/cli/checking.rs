//! What `check` refuses, and whole files with the real nvcc.

use serde_json::Value;

use crate::calls::manifest;
use crate::gpu::{add, real};
use crate::support::*;

fn with_nvcc() -> Option<Folder> {
    Some(real()?.with("NVCC", vendored("KERNMARK_NVCC")?))
}

#[track_caller]
fn assert_checked(found: &Value, variant: &str, status: &str, part: &str) {
    let all = found["checks"].as_array().unwrap().iter();
    let own: Vec<_> = all.filter(|check| check["variant"] == variant).collect();
    assert!(!own.is_empty(), "{variant}");
    for check in own {
        assert_eq!(check["status"], status, "{check}");
        assert_has(check["log"].as_str().unwrap(), part);
    }
}

#[test]
fn a_launch_a_pointer_and_a_header_that_cannot_work_are_refused_with_the_reason() {
    let Some(folder) = real() else { return };
    let launch = |rest: &str| format!("launch = {{ groups = [1], {rest} }}");
    add(&folder, "wide", "k", "K {}", &launch("size = [64, 32]"));
    add(&folder, "bounded", "k", "__launch_bounds__(32) K {}", "");
    add(&folder, "sizeless", "k", "K {}", &launch("shared_bytes = 0"));
    add(&folder, "dynamic", "k", "K {}", &launch("size = [64], shared_bytes = 300000"));
    add(
        &folder,
        "fixed",
        "k",
        "K { __shared__ float s[99999]; s[I] = a; __syncthreads(); y[I] = s[n]; }",
        "",
    );
    add(
        &folder,
        "integers",
        "k",
        "__global__ void k(unsigned n, float a, const int *x, float *y) {}",
        "",
    );
    add(
        &folder,
        "vectors",
        "k",
        "__global__ void k(unsigned n, float a, const float4 *x, char *y) {}",
        "",
    );
    add(&folder, "hosted", "k", "#include <iostream>\nK {}", "");
    let found = folder.json("check own.toml --backend cuda,rocm", 1);
    for (variant, status, part) in [
        ("wide", "failed", "2048 threads"),
        ("bounded", "failed", "__launch_bounds__ allow 32"),
        ("sizeless", "failed", "needs `launch"),
        ("dynamic", "failed", "300000 bytes of shared memory"),
        ("integers", "failed", "argument 3 holds f32, and the kernel takes a pointer to int"),
        ("vectors", "ok", ""),
    ] {
        assert_checked(&found, variant, status, part);
    }
    let found = folder.json("check own.toml --backend cuda --variant fixed,hosted", 1);
    assert_checked(&found, "fixed", "failed", "too much shared data");
    assert_checked(&found, "hosted", "failed", "write `call`");
}

#[test]
fn a_c_function_is_held_to_its_buffers_types_by_check_alone() {
    let folder = Folder::new();
    let code = "typedef const int32_t word;\nK(plain) { EACH y[i] = x[i]; }\nvoid bytes(uint32_t n, void *x, char *y) {}\n\
                void bits(uint32_t n, word *x, void *y) { memcpy(y, x, 4 * n); }";
    folder.kernels("k", X_TO_Y, code, &["plain", "bytes", "bits"]);
    let found = folder.json("check k.toml", 1);
    assert_eq!(column(&found["checks"], "status"), "ok ok failed");
    assert_checked(
        &found,
        "bits",
        "failed",
        "`x`, which holds f32, and `bits` takes a pointer to int",
    );
    folder.json(&format!("run k.toml --variant bits {QUICK}"), 0);
}

#[test]
fn compiled_files_are_assembled_refused_or_called_unchecked() {
    let Some(folder) = with_nvcc() else { return };
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n\
               .visible .entry k(.param .u32 n, .param .u64 x) .maxntid 64, 1, 1 { ret; }\n";
    let files = [
        ("good.ptx", ptx.into(), "ok", ""),
        ("junk.ptx", "junk".into(), "failed", "is not PTX"),
        ("typo.ptx", ptx.replace("ret;", "rot;"), "failed", "rot"),
        ("other.ptx", ptx.replace(".u32", ".u64"), "failed", "[8, 8] bytes"),
        ("narrow.ptx", ptx.replace("64, 1", "32, 1"), "failed", "allow 32"),
        ("junk.cubin", "junk".into(), "failed", "no compiled code"),
        ("elf.cubin", String::from("\x7fELF"), "skipped", "only a device"),
    ];
    let mut variants = Vec::new();
    for (name, text, ..) in &files {
        folder.write(name, text);
        let keys = format!(
            "source.cuda = '{name}'\nentry = 'k'\nargs = [{{ u32 = 'n' }}, 'x']\nlaunch = {{ groups = [1], size = [64] }}"
        );
        variants.push((name.replace('.', "_"), keys));
    }
    manifest(
        &folder,
        "n = [64]",
        &variants.iter().map(|(name, keys)| (&**name, &**keys)).collect::<Vec<_>>(),
    );
    let found = folder.json("check m.toml", 1);
    for (name, _, status, part) in files {
        assert_checked(&found, &name.replace('.', "_"), status, part);
    }
}

#[test]
fn the_real_nvcc_takes_a_whole_file_with_cublas_and_its_cpu_function_runs() {
    let Some(folder) = with_nvcc() else { return };
    let found =
        folder.json("check scale.toml --arch sm_90 --variant launcher,cublas --axis each=4", 0);
    assert_eq!(column(&found["checks"], "arch"), "sm_90 sm_90");
    let kernels = &found["checks"][0]["kernels"];
    assert_has(&column(kernels, "name"), "scale_kernel<4>");
    assert!(kernels[0]["registers"].as_u64() > Some(1));
    let run = folder.json(&format!("run scale.toml --axis n=100 {QUICK}"), 0);
    let cpu = row(&run, "cpu");
    assert_eq!((cpu["status"].as_str(), cpu["threads"].as_u64()), (Some("ok"), Some(1)));
    assert_has(cpu["build"]["compiler"].as_str().unwrap(), "nvcc 13.0");
    let missing = folder.json("NVCC=no-such-nvcc check scale.toml --arch sm_90 --variant waits", 1);
    assert_checked(&missing, "waits", "failed", "pip install");
}

#[test]
fn the_real_nvcc_names_the_manifests_line_and_no_name_reaches_its_shell() {
    let Some(folder) = with_nvcc() else { return };
    const HOSTILE: &str = "$(touch ran) `touch ran`; 'a,b'";
    folder.write(&format!("{HOSTILE}/factor.h"), "#define FACTOR 2\n");
    let code = "#include \"factor.h\"\n__global__ void k(float *y) { *y = FACTOR; asm volatile(\"wgmma.fence.sync.aligned;\"); }\n";
    folder.write(&format!("{HOSTILE}/{HOSTILE}.cu"), code);
    let step = |rest: &str| format!("source.cuda = \"{HOSTILE}/{HOSTILE}.cu\"\n{rest}");
    let variants = [
        (
            "hopper",
            step(&format!(
                "call = 'k<<<1, 1>>>(y)'\nflags = ['-arch=sm_90a', \"-I{HOSTILE}\", '-L', \"{HOSTILE}\", '-DA=$(touch ran)']"
            )),
        ),
        ("typo", step("call = 'k<<<1, 1>>>(z)'")),
        ("shell", step("call = 'k<<<1, 1>>>(y)'\nflags = ['-Xcompiler', '$(touch ran)']")),
        ("later", step("call = 'k<<<1, 1>>>(y)'\nflags = ['-arch=sm_100']")),
    ];
    manifest(&folder, "n = [1]", &variants.each_ref().map(|(name, keys)| (*name, &**keys)));
    folder.write("my temporary files/keep", "");
    let folder = {
        let temporary = folder.path("my temporary files");
        folder.with("TMPDIR", temporary)
    };
    let found = folder.json("check m.toml", 1);
    assert_checked(&found, "hopper", "ok", "");
    assert_checked(&found, "typo", "failed", "m.toml:14: error: identifier \"z\" is undefined");
    assert_checked(&found, "shell", "failed", "to a shell");
    assert_checked(&found, "later", "failed", "does not run on sm_90");
    assert!(!folder.path("ran").exists());
}

#[test]
fn the_real_nvcc_takes_the_examples_with_libraries() {
    let Some(folder) = with_nvcc() else { return };
    folder.link("examples", example("libraries"));
    let found = folder
        .json("check examples/gemm.toml examples/sum.toml --backend cuda --variant cublas,cub", 0);
    assert_eq!(column(&found["checks"], "variant"), "cublas cub");
}
