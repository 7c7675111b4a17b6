//! Passes over whole buffers in the host's memory. Large ones are shared out among the cores.

mod change;
mod difference;
mod elements;
mod nearness;
mod passes;

pub use change::Change;
pub use difference::{changed_input, describe_overrun, is_within, matches};
pub use elements::{Elements, unit};
pub use nearness::{Nearness, accuracy};
pub use passes::{count_not_finite, count_void, fill, for_parts, holds};
