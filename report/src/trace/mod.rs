//! Summaries, listings and diffs of profiler traces.

pub(crate) mod answer;
pub(crate) mod diff;
mod listing;
pub(crate) mod summary;
mod view;

pub use diff::diff;
pub use listing::listing;
pub use summary::summary;

pub use view::{View, warnings};
pub(crate) use view::{heading, is_work};
