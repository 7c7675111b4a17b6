//! A workload's description, and the cases that it stands for.
//!
//! A new key goes into `schema.rs`, is used in `expand.rs`, `buffers.rs` or `steps.rs`, and gets a
//! method in the builder.

mod buffers;
mod build;
mod calls;
mod document;
mod either;
mod expand;
mod filter;
#[cfg(test)]
mod json_schema;
mod located;
mod prepare;
mod project;
mod resolve;
pub mod schema;
mod shared;
mod sources;
mod split;
mod steps;
pub mod written_axis;

pub use document::{Document, read_source};
pub use expand::expand;
pub use located::{Located, Location};
