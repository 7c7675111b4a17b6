//! Compiles the kernels with the flags that kernmark gives them.

fn main() {
    println!("cargo::rerun-if-changed=../cases");
    let mut build = cc::Build::new();
    build.files(["../cases/timing.c", "../cases/saxpy.c"]).opt_level(3).flag("-march=native");
    build.flag("-falign-functions=64").flag("-falign-loops=64");
    build.compile("kernels");
}
