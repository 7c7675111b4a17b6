//! One model's layers on several engines.

use std::fmt::{self, Write};

use kernmark_bench_harness::Alignment;

pub fn tables(_out: &mut dyn Write, _aligned: &Alignment, _top: usize) -> fmt::Result {
    Ok(())
}
