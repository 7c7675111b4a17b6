//! Stops a build for any system but Linux.
//!
//! Every crate of kernmark needs this one, so none gets as far as errors of its own. A
//! `compile_error!` would come later, and among those of this crate's own imports.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let system = std::env::var("CARGO_CFG_TARGET_OS").unwrap_or_default();
    if system != "linux" {
        println!(
            "cargo::error=kernmark runs only on Linux, and this build is for {system}: \
             build it on a Linux machine, in a Linux container or under WSL 2."
        );
    }
}
