//! The header and rows of a CSV file.

use kernmark_core::codes::Code;
use kernmark_core::{Error, Result};

use super::row::{Column, Row, Sheet};
use super::splitter::{Batch, Splitter};
use crate::read::reading::Reading;
use crate::read::source::Peeked;
use crate::read::values::text;

pub(super) struct Header {
    names: Vec<String>,
    delimiter: u8,
}

/// Versions of one profiler differ in case and in the marks between words.
fn same_name(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|name| name.bytes().filter(u8::is_ascii_alphanumeric));
    a.map(|byte| byte.to_ascii_lowercase()).eq(b.map(|byte| byte.to_ascii_lowercase()))
}

impl Header {
    pub fn new(line: &str, delimiter: u8) -> Self {
        let names = line.split(char::from(delimiter)).map(|name| name.trim().trim_matches('"'));
        Self {
            names: names.filter(|name| !name.is_empty()).map(str::to_owned).collect(),
            delimiter,
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| same_name(known, name))
    }
}

pub(super) struct Table {
    splitter: Splitter,
    /// The first batch, whose first row is the header.
    batch: Batch,
    sheet: Sheet,
}

impl Table {
    pub fn new(source: Peeked, header: Header, lines_above: u64) -> Result<Self> {
        let splitter = Splitter::start(source, header.delimiter, lines_above)?;
        let batch = splitter.next(Batch::default())?;
        let mut sheet = Sheet::default();
        if let Some(cells) = batch.rows().next() {
            let name = |at| text(cells.get(at)).trim().to_owned();
            let last_named = (0..cells.len()).rfind(|at| !name(*at).is_empty());
            sheet.names = (0..last_named.map_or(0, |last| last + 1)).map(name).collect();
        }
        Ok(Self { splitter, batch, sheet })
    }

    pub fn columns<const N: usize>(&self, names: [&str; N]) -> Result<[Column; N]> {
        let mut columns = [None; N];
        for (column, name) in columns.iter_mut().zip(names) {
            let known = self.sheet.names.iter().enumerate();
            let mut found = known.filter(|(_, known)| same_name(known, name));
            *column = found.next().map(|(index, _)| index);
            if found.next().is_some() {
                return Err(Error::invalid(format!("two columns are named {name}; remove one")));
            }
        }
        Ok(columns)
    }

    /// Visits each row that holds a record.
    pub fn each(
        mut self,
        reading: &mut Reading,
        mut visit: impl FnMut(&Row, &mut Reading) -> Result<()>,
    ) -> Result<()> {
        let mut header_rows = 1;
        loop {
            for cells in self.batch.rows().skip(std::mem::take(&mut header_rows)) {
                let row = Row { sheet: &self.sheet, cells };
                if row.is_blank_or_header() {
                    continue;
                }
                if cells.is_unended && row.is_cut() {
                    reading.cut_off = true;
                    break;
                }
                let untimed = reading.untimed;
                row.check_width().and_then(|()| visit(&row, reading)).map_err(|error| {
                    let inside = memchr::memchr_iter(b'\n', cells.text).count() as u64;
                    error.at(format!("line {}", cells.last_line.saturating_sub(inside)))
                })?;
                // An end time that lost its last digits lies before its start.
                if cells.is_unended && reading.untimed > untimed {
                    (reading.cut_off, reading.untimed) = (true, untimed);
                }
            }
            if self.batch.is_last {
                break;
            }
            self.batch = self.splitter.next(self.batch)?;
        }
        if self.sheet.looks_rounded() {
            let message = "every timestamp has only zeros after its 15th digit, as when a \
                           spreadsheet has rounded it, so durations may be off; use the file \
                           that the profiler wrote";
            reading.warn(Code::RoundedTimestamps, message);
        }
        Ok(())
    }
}
