//! Finds ROCm's libraries.

use kernmark_core::{Level, Result};
use kernmark_gpu_common::{Library, Marks};
use kernmark_host::Toolkit;

pub fn marks(level: Level) -> Result<Marks> {
    let library = find(&[
        "librocprofiler-sdk-roctx.so.1",
        "librocprofiler-sdk-roctx.so.0",
        "libroctx64.so.4",
    ])?;
    // SAFETY: ROCTx declares `void roctxMarkA(const char *)`.
    unsafe { Marks::new(&library, "roctxMarkA", level) }
}

/// One of ROCm's libraries.
pub fn find(names: &[&str]) -> Result<Library> {
    Library::find(names, Toolkit::ROCM)
}
