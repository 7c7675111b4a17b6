//! Warms a process up, and learns meanwhile how to cut its work into batches and slices.

mod course;
mod pace;
mod warming;

pub use course::{Course, Goal, Settling};
pub use pace::Pace;
pub use warming::Warming;
