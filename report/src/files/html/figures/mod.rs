//! The charts of a run.

mod along;
mod batches;
mod layout;
mod ratios;
mod timeline;

pub use along::along_axes;
pub use batches::{distributions, warm_ups};
pub use layout::{MOST_SERIES, cut, grid};
pub use ratios::{ratios, speed_ups};
pub use timeline::timelines;
