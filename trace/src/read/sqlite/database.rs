//! The tables and cells of a SQLite database, opened so that nothing on disk changes.

use std::path::Path;

use kernmark_core::{Error, Result};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::read::errors::unreadable;
use crate::read::number;
use crate::read::reading::Reading;
use crate::read::values::text;

/// Whether a writer left a file of unfinished work beside the database.
pub(super) fn has_beside(path: &Path, suffix: &str) -> bool {
    let mut beside = path.as_os_str().to_owned();
    beside.push(suffix);
    Path::new(&beside).metadata().is_ok_and(|file| file.len() > 0)
}

pub(super) struct Database(Connection);

fn damaged(error: rusqlite::Error) -> Error {
    Error::invalid(format!("the database is damaged or cut off, and cannot be read: {error}"))
}

impl Database {
    pub fn open(path: &Path) -> Result<Self> {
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
    pub fn has(&self, pattern: &str) -> Result<bool> {
        let query = "SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE name LIKE ?1)";
        self.0.query_row(query, [pattern], |row| row.get(0)).map_err(damaged)
    }

    /// Visits the rows of a table, if it exists, as far as the file goes.
    ///
    /// Each column is one or more names between bars, of which the first that exists is taken.
    /// One that ends in `!` must exist; any other reads as null if it does not.
    pub fn each<const N: usize>(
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
pub(super) fn with_common<'a, const N: usize>(
    own: &[&'a str],
    common: [&'a str; 6],
) -> [&'a str; N] {
    let mut all = own.iter().chain(&common);
    std::array::from_fn(|_| all.next().copied().unwrap_or(""))
}

#[derive(Clone, Copy)]
pub(super) struct Cell<'a>(ValueRef<'a>);

impl Cell<'_> {
    pub fn signed(self) -> Option<i64> {
        match self.0 {
            ValueRef::Integer(value) => Some(value),
            ValueRef::Text(text) => number::integer(text).map(u64::cast_signed),
            _ => None,
        }
    }

    pub fn number(self) -> Option<u64> {
        self.signed()?.try_into().ok()
    }

    pub fn text(self) -> Option<String> {
        match self.0 {
            ValueRef::Text(bytes) => Some(text(bytes).into_owned()),
            _ => self.signed().map(|value| value.to_string()),
        }
    }
}
