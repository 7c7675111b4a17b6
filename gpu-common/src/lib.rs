//! The one runner and profiler that CUDA and HIP share, over a [`Driver`] and a [`Compiler`].
//! Internal to kernmark: nothing here is kept stable.
//!
//! ```
//! let missing = kernmark_gpu_common::Library::find(&["libnothing.so.1"], kernmark_host::Toolkit::NONE);
//! assert!(missing.is_err_and(|error| error.to_string().contains("libnothing.so.1")));
//! ```

mod calls;
mod checks;
mod compile;
mod driver;
mod gate;
mod kernel;
mod library;
mod limits;
mod marks;
mod memory;
mod occupancy;
mod profiler;
mod program;
mod ready;
mod runner;
mod session;
mod tracer;
mod work;

pub use calls::{Calls, Declared, Refusal};
pub use compile::{Build, Compiler, HEADERS, Unit, text_at};
pub use driver::{Card, Driver, Handle, Reading, Resource};
pub use kernmark_toolchain::Platform;
pub use library::Library;
pub use marks::Marks;
pub use profiler::Recording;
pub use program::compile;
pub use ready::most_threads;
pub use runner::Pipeline;
pub use session::{Conditions, Session};
pub use tracer::Traced;
