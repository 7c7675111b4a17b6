//! What kernmark is to run. All that a user can get wrong is refused here, before anything is
//! compiled or allocated.
//!
//! A manifest's text and the [`builder`] both fill the one description in `manifest/schema.rs`.
//! That, or an ONNX model, is expanded into a [`Workload`] of [`Case`]s.
//!
//! Programs use this through the `kernmark` crate, which re-exports the part that is stable.
//!
//! ```
//! use kernmark_workload::{Options, builder::Workload};
//!
//! let nothing = Workload::new("nothing").axis("n", [1, 2]).closure("idle", [], || ());
//! assert_eq!(nothing.expand(&Options::default())?.cases.len(), 2);
//! assert!(Workload::new("no variant").expand(&Options::default()).is_err());
//! # Ok::<(), kernmark_core::Error>(())
//! ```

mod against;
mod axes;
pub mod builder;
mod case;
mod database;
mod expr;
mod fill;
mod git;
mod manifest;
mod memory;
mod model;
mod names;
pub mod npy;
mod options;
pub mod past;
mod policy;
mod problems;
mod python;
mod read;
mod suites;
mod tree;

pub use against::OldVersion;
pub use axes::check_size;
pub use case::{Case, Configuration, InputSet, Kind, Preparation, Work, Workload};
pub use database::Database;
pub use fill::Fill;
pub use git::git;
pub use kernmark_core::axis::Point;
pub use memory::Memory;
pub use names::suggestion;
pub use options::{LaunchMode, MAX_COUNT, Options, Warmup};
pub use policy::{Disagreement, OutputRule, Policy, Remedies, Shapes, Tolerance, Trials};
pub use python::usual_rtol;
pub use tree::Trees;
