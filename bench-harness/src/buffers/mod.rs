//! Passes over whole buffers in the host's memory. Large ones are shared out among the cores.

mod difference;
mod elements;
mod nearness;
mod passes;

pub use difference::{changed_input, describe_overrun, is_within, mismatch};
pub use elements::Elements;
pub use nearness::{Nearness, accuracy, allowance};
pub use passes::{count_void, fill, holds};
