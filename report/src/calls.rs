//! The runtime calls, allocations, transfers and dispatches of a profile.

use std::fmt::{self, Write};

use kernmark_bench_harness::TargetResult;

pub fn tables(_out: &mut dyn Write, _row: &TargetResult, _top: usize) -> fmt::Result {
    Ok(())
}
