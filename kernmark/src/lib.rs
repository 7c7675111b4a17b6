//! Verifies, times and compares kernels and ONNX models on any vendor's hardware.
//!
//! Most people use the `kernmark` command. From Rust, [`run`] takes the same workloads and options,
//! and closures too:
//!
//! ```
//! use std::hint::black_box;
//! use kernmark::{Closure, Options, Workload};
//!
//! # #[cfg(feature = "cpu-ref")] {
//! let sum = |n: u64| Closure::new(move || (0..n).map(black_box).sum::<u64>());
//! let workload = Workload::closures("sum", vec![("short".into(), sum(100)), ("long".into(), sum(900))])?;
//! let results = kernmark::run(&[workload], &Options::default())?;
//! let long = &results.comparisons[0];
//! println!("{} takes {:.2} times as long: {}", long.candidate, long.ratio, long.verdict);
//! # }
//! # Ok::<(), kernmark::Error>(())
//! ```
//!
//! The features `cpu-ref` and `wgpu` select backends, and `cli` brings the command and its tables.

#[cfg(feature = "cli")]
mod cli;

use std::sync::Arc;

#[cfg(feature = "cli")]
pub use cli::main;
pub use kernmark_bench_harness::conformance;
pub use kernmark_bench_harness::{
    BackendDevices, Clock, Comparison, Comparisons, Environment, Gate, Generation, Isolation,
    Iteration, Layer, Options, Percentiles, ProfileTotals, Results, Status, TargetResult,
    Throughput, Time, Verdict, Verification, Warmup, WarmupResult, Workload, compare,
};
pub use kernmark_core::{Cache, Error, ErrorKind, Result, Warning};
#[cfg(feature = "cli")]
pub use kernmark_report::ProfileSummary;
#[cfg(feature = "cli")]
pub use kernmark_trace as trace;

use kernmark_bench_harness::Harness;
use kernmark_core::{LogAdapter, Registry};

/// The backends of this build's features, and its plugins.
fn registry() -> Result<Registry> {
    Registry::new(vec![
        #[cfg(feature = "cpu-kernels")]
        Arc::new(kernmark_backend_cpu_ref::CpuRef::default()),
        #[cfg(feature = "cuda")]
        Arc::new(kernmark_backend_cuda::Cuda::default()),
        #[cfg(feature = "ort")]
        Arc::new(kernmark_backend_ort::Ort::default()),
        #[cfg(feature = "rocm")]
        Arc::new(kernmark_backend_rocm::Rocm::default()),
        #[cfg(feature = "tensorrt")]
        Arc::new(kernmark_backend_cuda::TensorRt::default()),
        #[cfg(feature = "wgpu")]
        Arc::new(kernmark_backend_wgpu::Wgpu::default()),
    ])
}

/// Verifies, times and compares workloads in this process, and logs to the `log` crate.
///
/// An error means that nothing was measured; what goes wrong with one target is in its row. Unlike
/// under the command, a kernel that crashes or hangs takes the caller with it.
pub fn run(workloads: &[Workload], options: &Options) -> Result<Results> {
    Harness::new(registry()?, Arc::new(LogAdapter), Isolation::InProcess).run(
        workloads,
        options,
        &|_| {},
    )
}
