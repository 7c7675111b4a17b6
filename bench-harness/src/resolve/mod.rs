//! The first phase, and the only one that knows what kind of source a case came from.
//!
//! `sources` turns all workloads into cases, with their old versions. `survey` completes one case just
//! before its turn, since that runs the user's code. No case changes after that.

mod digest;
pub mod preflight;
mod sources;
mod survey;

pub use digest::describe_plan;
pub use sources::{Resolved, Versions, are_all_known, outline, outline_all, with_seed};
pub use survey::{Surveyed, Surveyor};
