//! A workload as a group of [criterion]'s benchmarks, one for each target.
//!
//! ```no_run
//! use criterion::{Criterion, criterion_group, criterion_main};
//! use kernmark::{Buffer, ElementType::F32, Workload};
//!
//! fn sums(c: &mut Criterion) {
//!     let sum = Workload::new("sum")
//!         .buffer("x", Buffer::input(F32, [4096]).uniform(0, 1))
//!         .buffer("y", Buffer::output(F32, [1]))
//!         .reference("up")
//!         .closure("up", ["x", "y"], |x: &[f32], y: &mut [f32]| y[0] = x.iter().sum())
//!         .closure("down", ["x", "y"], |x: &[f32], y: &mut [f32]| y[0] = x.iter().rev().sum());
//!     kernmark::criterion::group(c, &sum).unwrap();
//! }
//! criterion_group!(benches, sums);
//! criterion_main!(benches);
//! ```

use std::sync::Arc;

use criterion::Criterion;
use kernmark_bench_harness::Harness;

use crate::backends::registry;
use crate::{Isolation, Level, Options, Result, StreamLogger, Workload};

/// Runs a group named after the workload, with benchmarks such as `matmul/tiled@wgpu/n=256`.
///
/// A target is prepared only if criterion's filter selects it. It is verified before and after
/// criterion times it, by its device's clock where it has one. Its throughput is the workload's
/// bytes, with its operations as elements. Warnings go to standard error.
///
/// The error names each target that was wrong or failed; the others have run.
pub fn group(criterion: &mut Criterion, workload: &Workload) -> Result<()> {
    group_with(criterion, workload, &Options::default())
}

/// As [`group`], with options. criterion decides how long to warm up and to run, and what to compare.
pub fn group_with(criterion: &mut Criterion, workload: &Workload, options: &Options) -> Result<()> {
    let logger = Arc::new(StreamLogger::stderr(Level::Warning));
    let harness = Harness::new(registry()?, logger, Isolation::InProcess);
    harness.criterion(criterion, &workload.expand(options)?, options)
}
