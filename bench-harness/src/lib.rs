//! kernmark's harness: one loop that verifies, warms up and times every backend alike.
//!
//! ```text
//! workload ─► resolve ─► plan ─► verify ─► warmup ─► time ─► verify ─► rows ─► results
//!                             └► profile, in a pass of its own ───────┘
//! ```
//!
//! Each phase is the module of its name, and uses only those that are listed before it below.
//! `run/case.rs` calls them in order. Only `resolve` knows what kind of source a case came from: the
//! later phases go by the case's policy and by what its backend declares.
//!
//! Programs use all this through the `kernmark` crate, which re-exports the part that is stable.
//!
//! ```
//! use std::sync::Arc;
//!
//! use kernmark_bench_harness::{Harness, Options};
//! use kernmark_core::{LogAdapter, Registry};
//! use kernmark_results::{Isolation, Status};
//! use kernmark_workload::builder::Workload;
//!
//! let options = Options::default();
//! let idle = Workload::new("nothing").closure("idle", [], || ()).expand(&options)?;
//! let no_backends = Harness::new(Registry::new(Vec::new())?, Arc::new(LogAdapter), Isolation::InProcess);
//! assert_eq!(no_backends.run(&[idle], &options)?.results[0].status, Status::Skipped);
//! # Ok::<(), kernmark_core::Error>(())
//! ```

// What the phases stand on.
mod inside;
mod machine;
mod progress;
mod scratch;
mod turn;

mod buffers;

mod shared;

// The phases.
mod worker;

mod targets;

mod record;

mod resolve;

mod plan;

mod compile;

mod verify;
mod warmup;

mod time;

mod ceilings;
mod explain;
mod journal;
mod profile;

mod rows;

mod tune;

mod run;

// Other uses of the same parts.
mod check;
pub mod conformance;
#[cfg(feature = "criterion")]
mod criterion;
mod history;
mod peak;
mod shards;
mod side_by_side;
mod slurm;
#[cfg(test)]
mod tests;

pub use history::Searching;
pub use kernmark_workload::{LaunchMode, MAX_COUNT, Options, Warmup};
pub use progress::Progress;
pub use run::{FinishedRun, Harness, Stay, Sweeping};
pub use slurm::Submission;
pub use turn::WhenBusy;
pub use worker::serve_if_worker;
