//! The kernels that a vendor's tracing library has seen.

use std::sync::{Mutex, PoisonError};

/// One kernel's run, by the tracing library's clock.
#[derive(Clone, Debug, Default)]
pub struct Traced {
    /// Its name as the linker has it.
    pub symbol: String,
    /// When it started and ended.
    pub times_ns: [u64; 2],
    /// Its work-groups, and the size of each, where the library tells.
    pub grid: Option<[[u32; 3]; 2]>,
}

/// The libraries call back on threads of their own, and serve the whole process.
static SEEN: Mutex<Vec<Traced>> = Mutex::new(Vec::new());

impl Traced {
    /// Keeps it for the profiler.
    pub fn keep(self) {
        SEEN.lock().unwrap_or_else(PoisonError::into_inner).push(self);
    }
}

/// The user's kernels since the last call, in the order that they started.
pub(crate) fn take() -> Vec<Traced> {
    let mut all = std::mem::take(&mut *SEEN.lock().unwrap_or_else(PoisonError::into_inner));
    // A record that is not complete has zeros for times.
    all.retain(|Traced { symbol, times_ns: [start, end], .. }| {
        symbol != "kernmark_gate" && 0 < *start && start <= end
    });
    all.sort_by_key(|kernel| kernel.times_ns);
    all
}

/// A kernel's name as its author wrote it, without its parameters.
pub(crate) fn demangled(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let parsed = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok()).unwrap_or(symbol.into())
}
