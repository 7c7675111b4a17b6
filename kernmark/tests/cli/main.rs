//! The `kernmark` binary, used as a user would. No test here asserts how long anything takes.
#![allow(clippy::unwrap_used, clippy::panic)]

mod support;

#[cfg(feature = "cpu-kernels")]
mod acl;
#[cfg(feature = "cpu-kernels")]
mod axes;
#[cfg(feature = "cpu-ref")]
mod bad_input;
#[cfg(feature = "cpu-kernels")]
mod calls;
#[cfg(all(feature = "cpu-ref", feature = "cuda", feature = "rocm"))]
mod cards;
#[cfg(all(feature = "cpu-ref", feature = "cuda", feature = "rocm"))]
mod checking;
#[cfg(all(feature = "cpu-kernels", feature = "python"))]
mod checks;
#[cfg(feature = "cpu-ref")]
mod comparing;
#[cfg(feature = "cpu-ref")]
mod conformance;
#[cfg(all(feature = "cpu-ref", feature = "ort"))]
mod deployment;
#[cfg(all(feature = "cpu-ref", feature = "ort"))]
mod engines;
#[cfg(all(feature = "cpu-ref", feature = "cuda", feature = "rocm"))]
mod explain;
#[cfg(all(feature = "cpu-ref", feature = "ort", feature = "python"))]
mod exports;
#[cfg(all(feature = "cpu-ref", feature = "ort"))]
mod generation;
#[cfg(all(feature = "cpu-ref", feature = "cuda", feature = "rocm"))]
mod gpu;
#[cfg(all(feature = "cpu-ref", feature = "cuda", feature = "rocm"))]
mod hip;
#[cfg(feature = "cpu-kernels")]
mod history;
#[cfg(feature = "cpu-ref")]
mod init;
#[cfg(feature = "cpu-kernels")]
mod kernels;
#[cfg(feature = "cpu-ref")]
mod large;
#[cfg(all(feature = "cpu-ref", feature = "cuda", feature = "rocm"))]
mod launchers;
#[cfg(feature = "cpu-ref")]
mod library;
#[cfg(feature = "cpu-ref")]
mod models;
#[cfg(feature = "cpu-kernels")]
mod neon;
#[cfg(all(feature = "cpu-ref", feature = "ort"))]
mod ordinary;
#[cfg(feature = "cpu-ref")]
mod output;
#[cfg(feature = "cpu-ref")]
mod peak;
#[cfg(feature = "python")]
mod problems;
#[cfg(feature = "cpu-kernels")]
mod projects;
#[cfg(all(feature = "cpu-kernels", feature = "python"))]
mod python;
#[cfg(all(feature = "cpu-ref", feature = "cuda", feature = "python", feature = "rocm"))]
mod python_cards;
#[cfg(feature = "cpu-ref")]
mod repeats;
#[cfg(feature = "cpu-ref")]
mod report;
#[cfg(feature = "cpu-kernels")]
mod small_answers;
#[cfg(all(feature = "cpu-ref", feature = "cuda", feature = "rocm"))]
mod standin;
#[cfg(feature = "cpu-ref")]
mod stress;
mod structure;
#[cfg(feature = "cpu-ref")]
mod sweeps;
#[cfg(all(feature = "cpu-ref", feature = "ort", feature = "rocm", feature = "tensorrt"))]
mod tensorrt;
mod trace;
#[cfg(feature = "cpu-kernels")]
mod verification;
#[cfg(feature = "cpu-kernels")]
mod walkthrough;
#[cfg(all(feature = "cpu-ref", feature = "wgpu"))]
mod wgpu;
