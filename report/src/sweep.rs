//! What tuning found, and how a run was split.

use std::fmt::{self, Write};

use kernmark_bench_harness::Results;

pub(crate) fn summary(_out: &mut dyn Write, _results: &Results) -> fmt::Result {
    Ok(())
}
