//! Times a group of targets: a pilot that is thrown away, then generations of fresh workers whose
//! slices interleave, until a look finds that they are enough. docs/method.md gives the reasons.
//!
//! `group` is the outline. The timed loop itself runs in the worker, in `worker/slice.rs`.

mod generations;
mod group;
mod looks;
mod pilot;
mod probe;
mod schedule;
mod state;

pub use generations::Generations;
pub use group::{Outcome, time_group};
pub use looks::Questions;
pub use state::{Conditions, TargetState, for_each};
