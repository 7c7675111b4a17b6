//! Runs a sweep on a cluster: a job array of shards, and a job that merges them.

mod commands;
mod script;
mod submission;

pub use submission::Submission;
