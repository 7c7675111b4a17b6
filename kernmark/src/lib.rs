//! Verifies, times and compares kernels and ONNX models on any vendor's hardware.
//!
//! A [`Workload`] says in Rust all that a manifest says, and takes closures too:
//!
//! ```
//! use kernmark::{Buffer, ElementType::F32, Options, Status, Workload};
//!
//! # #[cfg(feature = "cpu-kernels")] {
//! let sum = Workload::new("sum")
//!     .axis("n", [4096])
//!     .buffer("x", Buffer::input(F32, ["n"]).uniform(0, 1))
//!     .buffer("total", Buffer::output(F32, [1]))
//!     .reference("forwards")
//!     .closure("forwards", ["x", "total"], |x: &[f32], total: &mut [f32]| total[0] = x.iter().sum())
//!     .closure("careless", ["x", "total"], |x: &[f32], total: &mut [f32]| total[0] = x[9..].iter().sum());
//!
//! let results = kernmark::run(&[sum], &Options::default())?;
//! assert!(results.results[0].time.is_some());
//! assert_eq!(results.results[1].status, Status::Wrong);
//! # }
//! # Ok::<(), kernmark::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Get results as values | [`run`] |
//! | Add targets to criterion's benchmarks | `criterion::group` |
//! | Give your workloads the whole command line, with a process for each target | `main_with` |
//! | Add a backend | The crate `kernmark-core`, [`conformance`] and `main` |
//!
//! The features `cpu-ref`, `cuda`, `tensorrt`, `rocm`, `wgpu`, `ort` and `python` select backends, and `cli`
//! brings the command, its reports and the readers of traces. These are on by default; `criterion`
//! is not. `cpu-kernels` is `cpu-ref` without its ONNX engine, which takes minutes to build.

mod backends;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "criterion")]
pub mod criterion;

use std::sync::Arc;

#[cfg(feature = "cli")]
pub use cli::{main, main_with};
#[cfg(feature = "cuda")]
pub use kernmark_backend_cuda::nvtx_logger;
#[cfg(feature = "rocm")]
pub use kernmark_backend_rocm::roctx_logger;
pub use kernmark_bench_harness::{LaunchMode, Options, Warmup, conformance};
pub use kernmark_core::{
    Agent, Attributes, Cache, Device, DeviceKind, Direction, ElementType, Error, ErrorKind, Level,
    LogAdapter, Logger, Record, Result, Span, SpanKind, StreamLogger, Values, Warning,
};
#[cfg(feature = "cli")]
pub use kernmark_report::ProfileSummary;
pub use kernmark_results::{
    Accuracy, AlignedRow, Alignment, BackendDevices, Best, Bound, Ceiling, ChangedWorkload, Clock,
    Comparison, Comparisons, Divergence, Environment, Explanation, Gate, Generation, HotLine,
    Isolation, Iteration, Layer, LineText, OutputAccuracy, Overall, Part, Percentiles, Phase,
    ProfileTotals, Results, Score, Status, StopRule, Sweep, TargetResult, TensorAccuracy,
    Throughput, Time, Verdict, Verification, WarmupResult, compare,
};
#[cfg(feature = "cli")]
pub use kernmark_trace as trace;
pub use kernmark_workload::Tolerance;
pub use kernmark_workload::builder::{Buffer, Kernel, Number, Step, Workload};

use kernmark_bench_harness::Harness;

/// Verifies, times and compares workloads in this process, and logs to the `log` crate.
///
/// An error means that nothing was measured; what goes wrong with one target is in its row. Unlike
/// under the command, a kernel that crashes or hangs takes the caller with it.
pub fn run(workloads: &[Workload], options: &Options) -> Result<Results> {
    run_with_logger(workloads, options, Arc::new(LogAdapter))
}

/// As [`run`], with a logger of your own. It is never called while anything is being timed.
pub fn run_with_logger(
    workloads: &[Workload],
    options: &Options,
    logger: Arc<dyn Logger>,
) -> Result<Results> {
    let workloads = Workload::expand_all(workloads, options)?;
    Harness::new(backends::registry()?, logger, Isolation::InProcess).run(&workloads, options)
}
