//! The refusals that the readers share.

use kernmark_core::Error;

/// The longest line or JSON record that is read.
pub(super) const RECORD_LIMIT: usize = 16 << 20;

pub(super) fn not_a_trace(why: &str) -> Error {
    Error::invalid(format!(
        "{why}. kernmark reads these, plain or gzipped: rocprofv3 CSV files and rocpd databases, \
         rocprof v1 CSV and JSON, Radeon Compute Profiler .atp files, Nsight Systems SQLite \
         exports, trtexec's profile, times and layer information, Chrome traces from PyTorch and \
         ONNX Runtime, the counters of ncu and rocprofv3 as CSV, and its own exports"
    ))
}

pub(super) fn too_long(line: u64) -> Error {
    let limit = RECORD_LIMIT >> 20;
    Error::invalid(format!("line {line}: a line or record is longer than the limit of {limit} MiB"))
}

pub(super) fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::invalid(format!("cannot be read: {error}"))
}
