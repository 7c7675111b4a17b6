//! kernmark's harness: one loop that verifies, warms up and times every backend alike.
//!
//! Data moves one way:
//!
//! 1. `workload` reads a manifest or a model into cases, and `plan` puts their variants on devices;
//! 2. `measure` drives a `worker` for each target, and `verify` checks what it wrote;
//! 3. `judge` turns samples into [`Results`], with the pure functions of `stats`.
//!
//! Programs use all this through the `kernmark` crate, which re-exports the part that is stable.
//!
//! ```
//! use kernmark_bench_harness::{Options, builder::Workload};
//!
//! let nothing = Workload::new("nothing").axis("n", [1, 2]).closure("idle", [], || ());
//! assert!(nothing.expand(&Options::default()).is_ok());
//! assert!(Workload::new("no variant").expand(&Options::default()).is_err());
//! ```

mod compare;
pub mod conformance;
mod engines;
mod environment;
mod files;
mod inputs;
mod judge;
mod machine;
mod measure;
mod options;
mod peak;
mod plan;
mod results;
mod run;
mod samples;
mod stats;
mod store;
mod sweep;
#[cfg(test)]
mod tests;
mod verify;
mod worker;
mod workload;

pub use compare::{Comparisons, compare};
pub use engines::*;
pub use environment::{BackendDevices, Environment};
pub use files::{OutputFile, write_json};
pub use judge::gate;
pub use options::*;
pub use peak::*;
pub use plan::is_meant;
pub use results::{
    Clock, Comparison, Gate, Layer, Percentiles, Phase, ProfileTotals, Results, SCHEMA, Status,
    TargetResult, Throughput, Time, Verdict, Verification, WarmupResult,
};
pub use run::*;
pub use samples::{Generation, Iteration};
pub use sweep::*;
pub use worker::{Isolation, serve_if_worker};
pub use workload::{Workload, builder};
