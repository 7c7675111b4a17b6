//! CSV files, with columns found by name.

mod counters;
mod own;
pub(super) mod rocprof_v1;
mod rocprofv3;
mod row;
mod splitter;
mod table;

use kernmark_core::{Error, Result};

use self::table::{Header, Table};
use super::errors::not_a_trace;
use super::reading::Reading;
use super::source::Peeked;
use super::values::text;
use crate::format::Format;

/// How far down a header is looked for, below titles and notes.
const HEADER_LINES: usize = 100;

type Reader = fn(Table, &mut Reading) -> Result<()>;

pub(super) fn read(mut source: Peeked, reading: &mut Reading) -> Result<()> {
    let (mut offset, mut lines_above) = (0, 0);
    let lines = source.head().split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
    for line in lines.take(HEADER_LINES) {
        if let Some(vendor) = kernmark_counters::vendor_of(line) {
            return counters::read(source, vendor, reading);
        }
        for delimiter in [b',', b';', b'\t', b'|'] {
            let header = Header::new(&text(line), delimiter);
            if let Some((format, reader)) = layout(&header)? {
                reading.format = Some(format);
                source.skip(offset);
                return reader(Table::new(source, header, lines_above)?, reading);
            }
        }
        offset += line.len();
        lines_above += u64::from(line.ends_with(b"\n"));
    }
    Err(not_a_trace(match source.head() {
        [b'P', b'K', 3, 4, ..] => "this is a zip archive or a workbook, not a trace",
        [b',', b'{', ..] => {
            "this is a scrap of JSON, which rocprof leaves when it traced no calls; use its CSV file"
        }
        _ => "this is not a trace",
    }))
}

fn layout(header: &Header) -> Result<Option<(Format, Reader)>> {
    let has = |names: &[&str]| names.iter().all(|name| header.has(name));
    let refuse = |why| Err(Error::invalid(why));
    let is_timed = has(&["Start_Timestamp", "End_Timestamp"]);
    let rocprofv3: Reader = if has(&["Counter_Name", "Counter_Value"]) {
        return refuse("rocprofv3's counters need the columns Dispatch_Id and Kernel_Name");
    } else if has(&["ID", "Kernel Name", "Process ID"]) {
        return refuse("this is ncu's raw page; write its default one, with `--page details`");
    } else if is_timed && has(&["Kernel_Name"]) {
        rocprofv3::kernels
    } else if is_timed && has(&["Function"]) {
        rocprofv3::calls
    } else if is_timed && has(&["Direction"]) {
        rocprofv3::copies
    } else if is_timed && has(&["Operation", "Address"]) {
        rocprofv3::allocations
    } else if has(&["Logical_Node_Id", "Name"]) {
        rocprofv3::agents
    } else if has(&["KernelName", "BeginNs", "EndNs"]) {
        return Ok(Some((Format::RocprofV1Csv, rocprof_v1::read)));
    } else if has(&["kind", "name", "start_ns", "duration_ns", "schema"]) {
        return Ok(Some((Format::Kernmark, own::read)));
    } else if has(&["KernelName", "gpu-id"]) || has(&["BeginNs"]) {
        return refuse(
            "rocprof's file needs KernelName, BeginNs and EndNs; record with `--timestamp on`",
        );
    } else if has(&["Name", "Calls", "TotalDurationNs"]) {
        return Err(not_a_trace("this file holds a profiler's statistics, not its records"));
    } else if has(&["Start_Timestamp"]) || has(&["End_Timestamp"]) {
        return refuse(
            "rocprofv3's files need Start_Timestamp and End_Timestamp, and one of Kernel_Name, \
             Function, Direction, or Operation with Address",
        );
    } else {
        return Ok(None);
    };
    Ok(Some((Format::Rocprofv3Csv, rocprofv3)))
}
