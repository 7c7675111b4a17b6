//! Fills and checks buffers where they lie.
//!
//! A [`Pattern`] gives each element's value from its index alone. So any core or card can make any
//! part of an input, and an input need not be kept to see that it is unchanged. A backend
//! whose memory is slow to read back can do so on its device, through [`DeviceChecks`].

mod device;
mod narrow;
mod pattern;
mod vectors;

pub use device::{Bounds, DeviceChecks, HeldAnswer};
pub use narrow::{bf16_to_f32, f16_to_f32};
pub use pattern::{Distribution, Pattern};
pub use vectors::with_vectors;
