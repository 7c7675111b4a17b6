//! The whole harness, run on a fake backend whose clock moves only as a test says.

mod fake;
mod history;
mod profile;
mod stopping;
mod timing;
mod verdicts;
mod warmup;
