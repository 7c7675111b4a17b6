//! The `kernmark` binary, used as a user would. No test here asserts how long anything takes.
#![allow(clippy::unwrap_used, clippy::panic)]

mod support;

#[cfg(feature = "cpu-ref")]
mod bad_input;
#[cfg(feature = "cpu-ref")]
mod comparing;
#[cfg(feature = "cpu-ref")]
mod kernels;
#[cfg(feature = "cpu-ref")]
mod models;
#[cfg(feature = "cpu-ref")]
mod output;
mod trace;
#[cfg(feature = "cpu-ref")]
mod verification;
#[cfg(all(feature = "cpu-ref", feature = "wgpu"))]
mod wgpu;
