//! Keeps what a run has finished, and tells whether another may go on from it.

mod built_with;
mod file;
mod lines;
#[cfg(test)]
mod tests;

pub use file::{Journal, path_beside};
