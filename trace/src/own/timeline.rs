//! What kernmark adds to Chrome's trace format.

use kernmark_core::Warning;
use serde::{Deserialize, Serialize};

/// The member that marks a timeline as kernmark's. Viewers pass over it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub schema: u32,
    /// Viewers read times as floats, which hold nanoseconds only near zero, so they count from here.
    pub origin_ns: u64,
    pub warnings: Vec<Warning>,
}
