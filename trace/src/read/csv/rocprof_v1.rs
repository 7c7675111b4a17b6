//! The first rocprof's table of kernels, whose columns its JSON repeats.

use kernmark_core::{Attributes, Result, SpanKind};

use super::table::Table;
use crate::read::reading::Reading;
use crate::read::values::agent;

/// `queue-index` is not among these: it numbers the packets within a queue.
pub(in crate::read) const COLUMNS: [&str; 8] =
    ["gpu-id", "queue-id", "pid", "tid", "grd", "wgr", "obj", "DispatchNs"];

/// What the values of [`COLUMNS`] say of a kernel.
pub(in crate::read) fn describe(known: &mut Attributes, values: [Option<u64>; 8]) {
    let [device, queue, process, thread, global, group, handle, launch] = values;
    known.device = agent(device);
    (known.queue_index, known.kernel_handle) = (queue, handle);
    (known.process, known.thread) = (process, thread);
    (known.global_items, known.workgroup_items) = (global, group);
    known.launch_ns = launch.filter(|time| *time != 0);
}

pub(super) fn read(table: Table, reading: &mut Reading) -> Result<()> {
    let timed = table.columns(["KernelName", "BeginNs", "EndNs"])?;
    let columns = table.columns(COLUMNS)?;
    table.each(reading, |row, reading| {
        if let Some(mut span) = row.span(SpanKind::Dispatch, timed, reading)? {
            describe(&mut span.attributes, row.numbers(columns)?);
            reading.emit(span);
        }
        Ok(())
    })
}
