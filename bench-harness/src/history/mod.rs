//! Finds the commits at which speed changed. docs/history.md gives the method.
//!
//! `search` decides which commits to compare, `measure` builds and times them, `checkouts` has their
//! workloads, and `kept` holds what an earlier search measured. `whole` goes through the targets.

mod checkouts;
mod kept;
mod measure;
pub(crate) mod search;
mod whole;

pub use whole::Searching;
