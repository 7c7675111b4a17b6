//! Reads the traces of AMD's and NVIDIA's profilers as one kind of [`Span`], and summarises,
//! compares and exports them.
//!
//! [`Trace`] holds every span. [`Summary`] streams, so it suits files larger than memory.
//!
//! ```
//! use kernmark_trace::{Filter, SpanKind, Summary, Trace};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("kernel_trace.csv");
//! # std::fs::write(&path, "Kernel_Name,Queue_Id,Start_Timestamp,End_Timestamp\nscale,3,100,350\n")?;
//! let trace = Trace::read([&path])?;
//! let kernel = &trace.spans[0];
//! assert_eq!((kernel.kind, kernel.end_ns()), (SpanKind::Dispatch, Some(350)));
//! assert_eq!(kernel.attributes.queue_index, Some(3));
//! assert_eq!(kernel.attributes.global_size, None);
//!
//! let summary = Summary::read([&path], &Filter::default())?;
//! assert_eq!(summary.groups[0].total_ns, 250);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod call_sizes;
mod complete;
mod diff;
mod export;
mod facts;
mod filter;
mod format;
mod ledger;
mod link;
#[doc(hidden)]
pub mod names;
mod order;
mod own;
mod profile;
mod read;
#[doc(hidden)]
pub mod record;
mod summary;
mod tally;
mod trace;

pub use diff::{Change, Diff, Side, StepChange, Trend};
#[doc(hidden)]
pub use export::Export;
pub use facts::{Inferences, Layer};
pub use filter::Filter;
pub use format::Format;
pub use kernmark_core::{Agent, Attributes, Direction, Span, SpanKind};
pub use kernmark_counters::KernelCounters;
pub use summary::{
    DeviceUse, Group, IdleCause, Launches, Parts, Shapes, Step, StepTime, Summary, Transfers,
    Waiting,
};
pub use tally::Times;
pub use trace::Trace;
