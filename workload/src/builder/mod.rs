//! Workloads described in Rust. They fill the description that a manifest does, so both are held
//! to the same rules.

mod buffer;
mod number;
mod step;
mod workload;

pub use buffer::Buffer;
pub use kernmark_core::closure::Kernel;
pub use number::Number;
pub use step::Step;
pub use workload::Workload;
