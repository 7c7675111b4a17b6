//! Builds the stand-ins of `tests/standin`, which are loaded in place of the vendors' libraries.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::Folder;

pub fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/standin")
}

/// Compiles a source into `lib` under a new folder, with a link for each name.
pub fn library(source: &str, flags: &[String], names: &[&str]) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("standin").join(source);
    let _ = std::fs::remove_dir_all(&root);
    let (lib, file) = (root.join("lib"), root.join("standin.so"));
    std::fs::create_dir_all(&lib).unwrap();
    let mut command = Command::new("c++");
    command.args("-std=c++20 -O1 -w -shared -fPIC -fvisibility=hidden".split(' ')).args(flags);
    command
        .arg(format!("-DSTANDIN_CACHE={root:?}"))
        .arg(format!("-DSTANDIN_SOURCE={:?}", sources()));
    assert!(command.arg(sources().join(source)).arg("-o").arg(&file).status().unwrap().success());
    names.iter().for_each(|name| std::os::unix::fs::symlink(&file, lib.join(name)).unwrap());
    root
}

/// A folder whose commands find the stand-in drivers.
pub fn folder() -> Folder {
    install(Folder::new())
}

pub fn install(folder: Folder) -> Folder {
    static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
        let names = "libcuda.so.1 libnvrtc.so.13 libnvidia-ml.so.1 libnvtx3interop.so.1 libamdhip64.so libhiprtc.so \
                     libamd_comgr.so libhsa-runtime64.so.1 librocprofiler-sdk-roctx.so.1 libcupti.so.13 \
                     libroctracer64.so.4";
        library("driver.cpp", &[], &names.split(' ').collect::<Vec<_>>())
    });
    folder
        .with("LD_LIBRARY_PATH", ROOT.join("lib"))
        .with("CUDA_HOME", &*ROOT)
        .with("ROCM_PATH", &*ROOT)
        .with("NVCC", sources().join("runtime/compiler"))
        .with("HIPCC", sources().join("runtime/compiler"))
}
