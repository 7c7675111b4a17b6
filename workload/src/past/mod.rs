//! Today's workload on the sources of earlier commits.

mod range;
mod sources;

pub use range::{Commit, Range};
pub use sources::PastWorkload;
