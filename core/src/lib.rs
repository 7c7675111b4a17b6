//! The traits and plain types that kernmark's backends implement.
//!
//! A [`Backend`] lists its [`Device`]s and turns a [`Program`] into a [`Runner`]. It never decides
//! how often to run, computes no statistic and prints nothing: the harness does the first two, and
//! messages go to the [`Logger`] in the [`Context`].
//!
//! A crate that holds the following is a plugin. A program that links it and returns
//! `kernmark::main()` has the whole command line, and `kernmark::conformance::check` tests it.
//!
//! ```
//! # mod plugin {
#![doc = include_str!("../examples/minimal.rs")]
//! # }
//! # let registry = kernmark_core::Registry::new(Vec::new())?;
//! # assert!(registry.get("library").is_some());
//! # Ok::<(), kernmark_core::Error>(())
//! ```

mod arg;
pub mod axis;
mod backend;
pub mod call;
mod capabilities;
pub mod closure;
pub mod codes;
mod compiled;
pub mod contents;
mod device;
mod element;
mod error;
pub mod flush;
mod fp8;
pub mod generation;
pub mod launch;
mod logger;
mod program;
mod registry;
pub mod script;
mod span;
mod survey;
mod tensor;
pub mod text;

pub use arg::{Arg, BufferId, Scalar};
pub use backend::{
    Backend, Batch, Cache, Client, Context, Details, DeviceTimes, Examined, Overrun, Profiler,
    Runner, Threading, Values,
};
pub use capabilities::{Capabilities, Snapshot};
pub use compiled::{Compiled, CompiledKernel, CompiledLayer, Occupancy};
pub use device::{Device, DeviceKind};
pub use element::ElementType;
pub use error::{Error, ErrorKind, Result, Warning};
pub use logger::{Level, LogAdapter, Logger, Record, StreamLogger};
pub use program::{Body, Buffer, Launch, Program, Role, Source, Step};
pub use registry::Registry;
#[doc(hidden)]
pub use registry::{Plugin, inventory};
pub use span::{Agent, Attributes, Direction, Span, SpanKind};
pub use survey::{OwnCheck, Survey};
pub use tensor::Tensor;
