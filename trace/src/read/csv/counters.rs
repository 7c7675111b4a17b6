//! The counters of ncu and rocprofv3. They give no spans: counting slows each kernel down.

use kernmark_core::Result;
use kernmark_core::codes::Code;
use kernmark_counters::Vendor;

use crate::format::Format;
use crate::read::reading::{Detail, Reading};
use crate::read::source::Peeked;

pub(super) fn read(source: Peeked, vendor: Vendor, reading: &mut Reading) -> Result<()> {
    reading.format = Some(match vendor {
        Vendor::Ncu => Format::NcuCsv,
        Vendor::Rocprof => Format::Rocprofv3Counters,
    });
    if reading.detail == Detail::Format {
        return Ok(());
    }
    let kernels = kernmark_counters::read(source)?;
    if let count @ 1.. = kernels.iter().filter(|kernel| kernel.is_suspect()).count() {
        let message = format!(
            "every counter of {count} of its kernels is zero; check that the profiler may read them"
        );
        reading.warn(Code::ZeroCounters, message);
    }
    reading.facts.counters.extend(kernels);
    Ok(())
}
