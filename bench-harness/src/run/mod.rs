//! A whole run, from workloads to results: `harness` goes through the cases, and `case` takes one
//! of them through the phases.

mod case;
mod environment;
mod finished;
mod harness;
mod known;
mod memory;
mod passes;
mod sides;
mod stay;

pub use finished::FinishedRun;
pub use harness::{Harness, Sweeping};
pub use stay::Stay;
