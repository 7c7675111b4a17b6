//! SQLite databases, told apart by their tables.

mod database;
mod nsys;
mod rocpd;

use std::io::{self, Read};

use kernmark_core::{Error, Result};
use tempfile::NamedTempFile;

use self::database::{Database, has_beside};
use super::errors::{not_a_trace, unreadable};
use super::reading::{Detail, Reading};
use super::source::Peeked;
use crate::format::Format;

/// The largest database that is unpacked into a temporary file.
const UNPACKED_LIMIT: u64 = 64 << 30;

pub(super) fn read(bytes: Peeked, reading: &mut Reading) -> Result<()> {
    let copy = copy_if_needed(bytes, reading)?;
    let database = Database::open(copy.as_ref().map_or(reading.path, NamedTempFile::path))?;
    let (format, read): (_, fn(&Database, &mut Reading) -> _) = if database.has("StringIds")? {
        (Format::NsysSqlite, nsys::read)
    } else if database.has("kernels")? && database.has("rocpd%")? {
        (Format::Rocpd, rocpd::read)
    } else {
        return Err(not_a_trace("this database is not from Nsight Systems or rocprofv3"));
    };
    reading.format = Some(format);
    reading.cut_off |= has_beside(reading.path, "-journal");
    if reading.detail == Detail::Format { Ok(()) } else { read(&database, reading) }
}

/// SQLite needs a plain file, and takes the missing part of a cut page for zeros. So a gzipped,
/// piped or cut database is read from a copy of its whole pages.
fn copy_if_needed(bytes: Peeked, reading: &mut Reading) -> Result<Option<NamedTempFile>> {
    let field = |at: usize, length: usize| {
        let field = bytes.head().iter().skip(at).take(length);
        field.fold(0u64, |value, byte| value << 8 | u64::from(*byte))
    };
    let page = if field(16, 2) == 1 { 1 << 16 } else { field(16, 2).max(512) };
    let stated_length = page * field(28, 4);
    let length = reading.path.metadata().map_err(unreadable)?.len();
    let is_plain = || {
        let mut magic = [0; 6];
        let read =
            std::fs::File::open(reading.path).and_then(|mut file| file.read_exact(&mut magic));
        read.is_ok() && &magic == b"SQLite"
    };
    if reading.path.is_file() && length % page == 0 && is_plain() {
        reading.cut_off |= length < stated_length && !has_beside(reading.path, "-wal");
        return Ok(None);
    }
    let failed = |error| Error::invalid(format!("cannot be unpacked to a temporary file: {error}"));
    let mut copy = NamedTempFile::new().map_err(failed)?;
    if stated_length > UNPACKED_LIMIT {
        let limit = UNPACKED_LIMIT >> 30;
        return Err(Error::invalid(format!(
            "it is over the limit of {limit} GiB; unpack it first"
        )));
    }
    let length = io::copy(&mut bytes.take(UNPACKED_LIMIT), &mut copy).map_err(failed)?;
    copy.as_file().set_len(length - length % page).map_err(failed)?;
    reading.cut_off |= length < stated_length || length % page != 0;
    Ok(Some(copy))
}
