//! Hands one file to the reader of its format.

use std::sync::atomic::Ordering;

use kernmark_core::codes::Code;
use kernmark_core::{Error, Result};

use super::reading::Reading;
use super::source::{self, Content};
use super::{atp, csv, json, sqlite};

/// Each span of a device gets a copy of its name, so a long one would take memory many times over.
const DEVICE_NAME_LIMIT: usize = 1024;

/// Reads the file, and warns of what had to be left out.
pub(super) fn read(reading: &mut Reading) -> Result<()> {
    let (content, gzip_was_cut) = source::open(reading.path, reading.detail)?;
    match content {
        Content::Database(bytes) => sqlite::read(bytes, reading)?,
        Content::Text(text) if json::recognises(text.head()) => json::read(text, reading)?,
        Content::Text(text) if atp::recognises(text.head()) => atp::read(text, reading)?,
        Content::Text(text) => csv::read(text, reading)?,
    }
    check_device_names(reading)?;
    if reading.cut_off || gzip_was_cut.load(Ordering::Acquire) {
        let message = "the file is cut off, as by a crash or a full disk; only its whole \
                           records were read, so totals are partial";
        reading.warn(Code::Truncated, message);
    }
    if let count @ 1.. = reading.untimed {
        let why = "a time is missing, or the end lies before the start, over a year after it, \
                       or over an hour after a start of 0";
        reading.warn(Code::UntimedRecords, format!("{count} of its records are left out: {why}"));
    }
    if let Some((count, name)) = reading.unended.take() {
        let message =
            format!("the range `{name}` never ends ({count} such in all), and is left out");
        reading.warn(Code::UnendedRanges, message);
    }
    if let count @ 1.. = reading.nameless {
        let why = "they have no name, as a barrier or a spreadsheet's row of totals has none";
        reading.warn(Code::NamelessRecords, format!("{count} of its records are left out: {why}"));
    }
    Ok(())
}

fn check_device_names(reading: &Reading) -> Result<()> {
    for (index, name) in &reading.facts.device_names {
        if name.len() > DEVICE_NAME_LIMIT {
            return Err(Error::invalid(format!(
                "the name of device {index} is longer than the limit of {DEVICE_NAME_LIMIT} bytes, \
                 so the file is probably damaged; shorten the name, or record the trace again"
            )));
        }
    }
    Ok(())
}
