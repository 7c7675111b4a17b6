//! Looks inside a worker's own process: where its code is when a timer fires or a fault stops it, and
//! what the processor counts. The worker records addresses, and the harness turns them into lines.

mod counters;
mod fault;
mod lines;
mod sampler;
mod skid;
mod stack;

pub use counters::Counters;
pub use fault::{BufferRange, describe_fault, watch_for_faults};
pub use lines::{Lines, Position};
pub use sampler::{Sampler, Samples};
