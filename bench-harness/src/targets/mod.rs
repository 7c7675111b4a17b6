//! Puts a case's variants on devices.

mod placer;
pub mod settings;
mod target;

pub use placer::{Placer, is_selected};
pub use target::{Target, split_baseline};
