//! Hands one file to the reader of its format.

use std::sync::atomic::Ordering;

use kernmark_core::Result;

use super::reading::Reading;
use super::source::{self, Content};
use super::{atp, csv, json, sqlite};

/// Reads the file, and warns of what had to be left out.
pub(super) fn read(reading: &mut Reading) -> Result<()> {
    let (content, gzip_was_cut) = source::open(reading.path, reading.detail)?;
    match content {
        Content::Database(bytes) => sqlite::read(bytes, reading)?,
        Content::Text(text) if json::recognises(text.head()) => json::read(text, reading)?,
        Content::Text(text) if atp::recognises(text.head()) => atp::read(text, reading)?,
        Content::Text(text) => csv::read(text, reading)?,
    }
    if reading.cut_off || gzip_was_cut.load(Ordering::Acquire) {
        let message = "the file is cut off, as by a crash or a full disk; only its whole \
                           records were read, so totals are partial";
        reading.warn("truncated", message);
    }
    if let count @ 1.. = reading.untimed {
        let why = "a time is missing, or the end lies before the start, over a year after it, \
                       or over an hour after a start of 0";
        reading.warn("untimed-records", format!("{count} of its records are left out: {why}"));
    }
    if let count @ 1.. = reading.nameless {
        let why = "they have no name, as a barrier or a spreadsheet's row of totals has none";
        reading.warn("nameless-records", format!("{count} of its records are left out: {why}"));
    }
    Ok(())
}
