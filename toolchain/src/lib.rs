//! Turns a step's C, C++, CUDA or HIP files into code that can be called. Internal to kernmark:
//! nothing here is kept stable.
//!
//! [`build`] wraps the step's `call` or `entry`, and compiles and links it, unless an earlier run
//! has. [`Callable::load`] binds the result to its buffers.
//!
//! ```
//! use kernmark_core::ElementType;
//! use kernmark_toolchain::{Tool, types};
//!
//! assert_eq!(types::name(ElementType::Bf16, Tool::Nvcc), Some("__nv_bfloat16"));
//! ```

pub mod architecture;
mod builder;
mod cache;
mod command;
mod compiler;
mod constants;
mod conversation;
mod digest;
mod flags;
mod hip_errors;
mod library;
mod link;
mod load;
mod messages;
mod pack;
mod pointees;
pub mod setup;
pub mod types;
mod unit;
mod wrapper;

pub use compiler::{Platform, Tool, compiler_command, find_ptxas};
pub use flags::literal;
pub use library::{Built, build};
pub use load::{Callable, log_warnings_once};
pub use pack::Packer;
pub use pointees::check_pointees;
