//! Finds the CUDA toolkit's libraries.

use kernmark_core::{Level, Result};
use kernmark_gpu_common::{Library, Marks};
use kernmark_host::Toolkit;

pub fn marks(level: Level) -> Result<Marks> {
    let library = find(&["libnvtx3interop.so.1", "libnvToolsExt.so.1"])?;
    // SAFETY: NVTX declares `void nvtxMarkA(const char *)`.
    unsafe { Marks::new(&library, "nvtxMarkA", level) }
}

/// One of the CUDA toolkit's libraries.
pub fn find(names: &[&str]) -> Result<Library> {
    Library::find(names, Toolkit::CUDA)
}
