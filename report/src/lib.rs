//! kernmark's results as text for a terminal. Users' names never act as escapes in it.
//!
//! Programs use this through the `kernmark` crate, which re-exports the part that is stable.

mod aligned;
mod calls;
mod checks;
mod compare;
mod devices;
pub mod files;
mod iterations;
mod notes;
pub mod peak;
mod profile;
mod run;
pub mod sweep;
mod table;
pub mod trace;

pub use checks::checks;
pub use compare::comparisons;
pub use devices::devices;
pub use iterations::iterations;
pub use profile::ProfileSummary;
pub use run::results;
