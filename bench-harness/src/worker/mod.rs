//! A worker holds targets and does as it is told. It makes no decision and keeps no statistic.
//!
//! It is a process of its own where the program allows that, so a crash or a hang costs one row.
//! `handle` and `process` are the harness's side. `child`, `session`, `loaded`, `memory`, `preparer`,
//! `readback`, `slice`, `timed_calls`, `watch` and `others` are the worker's.

mod child;
mod contents;
mod handle;
mod host;
mod loaded;
mod memory;
mod others;
mod preparer;
mod process;
mod protocol;
mod readback;
mod session;
mod slice;
mod timed_calls;
mod watch;

pub use child::serve_if_worker;
pub use contents::{Changes, Contents, Writes, changed, replaced};
pub use handle::Worker;
pub use host::{Host, Sharing};
pub use preparer::PrepareJob;
pub use protocol::{
    Check, Expectation, Job, Pair, Prepared, Probe, Readback, Seen, Stage, TimedCall, Usage, Void,
};
pub use slice::{Monotonic, Slice, Timed, Timer};
