//! A logger whose records are marks on a vendor's timeline.

use std::ffi::{CString, c_char};

use kernmark_core::{Level, Logger, Record, Result};

use crate::Library;

/// NVTX's or ROCTx's marks. They cost next to nothing unless a profiler is attached.
#[derive(Clone, Copy, Debug)]
pub struct Marks {
    mark: unsafe extern "C" fn(*const c_char),
    level: Level,
}

impl Marks {
    /// # Safety
    ///
    /// The library's `function` must take one C string and return nothing.
    pub unsafe fn new(library: &Library, function: &str, level: Level) -> Result<Self> {
        // SAFETY: the caller vouches for the type.
        Ok(Self { mark: unsafe { library.function(function)? }, level })
    }
}

impl Logger for Marks {
    fn enabled(&self, level: Level) -> bool {
        level != Level::None && level <= self.level
    }

    fn log(&self, record: &Record<'_>) {
        let text = format!("{}: {}", record.level, record.message).replace('\0', " ");
        // SAFETY: the function takes a C string, which it copies, from any thread.
        unsafe { (self.mark)(CString::new(text).unwrap_or_default().as_ptr()) }
    }
}
