//! SQLite databases, opened so that nothing on disk changes.

mod nsys;
mod rocpd;

use std::io::{self, Read};
use std::path::Path;

use kernmark_core::{Error, Result};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use tempfile::NamedTempFile;

use super::source::Peeked;
use super::{Detail, Reading, not_a_trace, number, text, unreadable};
use crate::Format;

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

/// Whether a writer left a file of unfinished work beside the database.
fn has_beside(path: &Path, suffix: &str) -> bool {
    let mut beside = path.as_os_str().to_owned();
    beside.push(suffix);
    Path::new(&beside).metadata().is_ok_and(|file| file.len() > 0)
}

struct Database(Connection);

fn damaged(error: rusqlite::Error) -> Error {
    Error::invalid(format!("the database is damaged or cut off, and cannot be read: {error}"))
}

impl Database {
    fn open(path: &Path) -> Result<Self> {
        // Even a reader makes files beside a database in WAL mode, unless it is told that the
        // database cannot change. That would hide the records in a log that is already there.
        let mode = if has_beside(path, "-wal") { "mode=ro" } else { "immutable=1" };
        let bytes = path.as_os_str().as_encoded_bytes().iter();
        let uri: String = bytes.map(|byte| format!("%{byte:02x}")).collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection =
            Connection::open_with_flags(format!("file:{uri}?{mode}"), flags).map_err(unreadable)?;
        // This lets SQLite read a file that is shorter than its header says. It writes nothing.
        connection.pragma_update(None, "writable_schema", true).map_err(damaged)?;
        Ok(Self(connection))
    }

    /// Whether a table or view has a name like this pattern.
    fn has(&self, pattern: &str) -> Result<bool> {
        let query = "SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE name LIKE ?1)";
        self.0.query_row(query, [pattern], |row| row.get(0)).map_err(damaged)
    }

    /// Visits the rows of a table, if it exists, as far as the file goes.
    ///
    /// Each column is one or more names between bars, of which the first that exists is taken.
    /// One that ends in `!` must exist; any other reads as null if it does not.
    fn each<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        reading: &mut Reading,
        mut visit: impl FnMut([Cell; N], &mut Reading),
    ) -> Result<()> {
        if !self.has(table)? {
            return Ok(());
        }
        let all = self.0.prepare(&format!("SELECT * FROM {table}")).map_err(damaged)?;
        let mut selected = Vec::new();
        for column in columns {
            let mut names = column.trim_end_matches('!').split('|');
            selected.push(match names.find(|name| all.column_index(name).is_ok()) {
                Some(name) => format!("`{name}`"),
                None if column.ends_with('!') => {
                    let column = column.trim_end_matches('!');
                    return Err(Error::invalid(format!("{table} has no column {column}")));
                }
                None => "NULL".into(),
            });
        }
        let query = format!("SELECT {} FROM {table}", selected.join(", "));
        let mut statement = self.0.prepare(&query).map_err(damaged)?;
        let mut rows = statement.raw_query();
        loop {
            match rows.next() {
                Ok(Some(row)) => {
                    let cell = |index| Cell(row.get_ref(index).unwrap_or(ValueRef::Null));
                    visit(std::array::from_fn(cell), reading);
                }
                Ok(None) => return Ok(()),
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => {
                    reading.cut_off = true;
                    return Ok(());
                }
                Err(error) => return Err(damaged(error)),
            }
        }
    }
}

/// A table's own columns, then those that all of a format's tables have.
fn with_common<'a, const N: usize>(own: &[&'a str], common: [&'a str; 6]) -> [&'a str; N] {
    let mut all = own.iter().chain(&common);
    std::array::from_fn(|_| all.next().copied().unwrap_or(""))
}

#[derive(Clone, Copy)]
struct Cell<'a>(ValueRef<'a>);

impl Cell<'_> {
    fn signed(self) -> Option<i64> {
        match self.0 {
            ValueRef::Integer(value) => Some(value),
            ValueRef::Text(text) => number::integer(text).map(u64::cast_signed),
            _ => None,
        }
    }

    fn number(self) -> Option<u64> {
        self.signed()?.try_into().ok()
    }

    fn text(self) -> Option<String> {
        match self.0 {
            ValueRef::Text(bytes) => Some(text(bytes).into_owned()),
            _ => self.signed().map(|value| value.to_string()),
        }
    }
}
