//! A workload's description, and the cases that it stands for.
//!
//! A new key goes into `schema.rs`, is used in `expand.rs`, `buffers.rs` or `steps.rs`, and gets a
//! method in the builder.

mod buffers;
mod document;
mod expand;
mod filter;
#[cfg(test)]
mod json_schema;
mod located;
pub mod schema;
mod steps;

pub use document::Document;
pub use expand::expand;
pub use located::{Located, Location};
