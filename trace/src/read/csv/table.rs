//! The rows and cells of a CSV file, whether a profiler or a spreadsheet wrote it last.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, Read};

use csv::ByteRecord;
use kernmark_core::{Error, Result, Span, SpanKind};

use crate::read::source::Peeked;
use crate::read::{RECORD_LIMIT, Reading, number, text, too_long, unreadable};

/// A column's position, if the file has it.
pub(super) type Column = Option<usize>;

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
        Self { names: names.map(str::to_owned).collect(), delimiter }
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| same_name(known, name))
    }
}

/// Keeps the CSV parser from gathering an endless record.
struct Metered {
    source: Peeked,
    since_last_row: usize,
    at_end: bool,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.since_last_row > RECORD_LIMIT {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let length = self.source.read(buffer)?;
        self.since_last_row += length;
        self.at_end = length == 0;
        Ok(length)
    }
}

pub(super) struct Table {
    reader: csv::Reader<Metered>,
    lines_above: u64,
    row: Row,
}

pub(super) struct Row {
    names: Vec<String>,
    cells: ByteRecord,
    /// Timestamps of over 15 digits: how many end in zeros from there on, and whether any does not.
    round_times: Cell<u64>,
    any_exact_time: Cell<bool>,
}

impl Table {
    pub fn new(source: Peeked, header: Header, lines_above: u64) -> Result<Self> {
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(header.delimiter)
            .flexible(true)
            .buffer_capacity(1 << 17)
            .from_reader(Metered { source, since_last_row: 0, at_end: false });
        let names = reader.byte_headers().map_err(unreadable)?;
        let mut names: Vec<_> = names.iter().map(|name| text(name).trim().to_owned()).collect();
        while names.pop_if(|name| name.is_empty()).is_some() {}
        let (round_times, any_exact_time) = Default::default();
        let row = Row { names, cells: ByteRecord::new(), round_times, any_exact_time };
        Ok(Self { reader, lines_above, row })
    }

    pub fn columns<const N: usize>(&self, names: [&str; N]) -> Result<[Column; N]> {
        let mut columns = [None; N];
        for (column, name) in columns.iter_mut().zip(names) {
            let known = self.row.names.iter().enumerate();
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
        loop {
            let first_line = self.lines_above + self.reader.position().line();
            self.reader.get_mut().since_last_row = 0;
            match self.reader.read_byte_record(&mut self.row.cells) {
                Ok(true) => {}
                Ok(false) => break,
                Err(_) if self.reader.get_ref().since_last_row > RECORD_LIMIT => {
                    return Err(too_long(first_line));
                }
                Err(error) => return Err(unreadable(error)),
            }
            let row = &self.row;
            if row.is_blank_or_header() {
                continue;
            }
            // The parser sees the end of the file only when no line break ended the record.
            let is_unended = self.reader.get_ref().at_end;
            if is_unended && row.is_cut() {
                reading.cut_off = true;
                break;
            }
            let untimed = reading.untimed;
            (row.check_width().and_then(|()| visit(row, reading)))
                .map_err(|error| error.at(format!("line {}", self.line_of_row(first_line))))?;
            // An end time that lost its last digits lies before its start.
            if is_unended && reading.untimed > untimed {
                (reading.cut_off, reading.untimed) = (true, untimed);
            }
        }
        if self.row.round_times.get() >= 4 && !self.row.any_exact_time.get() {
            let message = "every timestamp has only zeros after its 15th digit, as when a \
                           spreadsheet has rounded it, so durations may be off; use the file \
                           that the profiler wrote";
            reading.warn("rounded-timestamps", message);
        }
        Ok(())
    }

    /// The parser leaves the second byte of a CRLF, and empty lines, to the record after them.
    fn line_of_row(&self, earliest: u64) -> u64 {
        let inside = memchr::memchr_iter(b'\n', self.row.cells.as_slice()).count() as u64;
        let last = (self.lines_above + self.reader.position().line()).saturating_sub(inside);
        let is_crlf = self.reader.get_ref().source.head().contains(&b'\r');
        let ended = u64::from(!is_crlf && !self.reader.get_ref().at_end);
        last.saturating_sub(ended).max(earliest)
    }
}

impl Row {
    fn is_blank_or_header(&self) -> bool {
        let repeats_header = |(cell, name): (&[u8], &String)| {
            cell.strip_prefix(b"\xef\xbb\xbf").unwrap_or(cell) == name.as_bytes()
        };
        self.cells.as_slice().trim_ascii_start().is_empty()
            || (self.cells.len() == self.names.len()
                && self.cells.iter().zip(&self.names).all(repeats_header))
    }

    fn is_cut(&self) -> bool {
        let last = self.cells.get(self.names.len().saturating_sub(1));
        // A record over several lines comes from a stray quote, which is damage of another kind.
        (last.is_none_or(<[u8]>::is_empty) || self.cells.as_slice().ends_with(b"\0"))
            && !self.cells.as_slice().contains(&b'\n')
    }

    fn check_width(&self) -> Result<()> {
        let (found, wanted) = (self.cells.len(), self.names.len());
        if found == wanted
            || (found > wanted && self.cells.iter().skip(wanted).all(<[u8]>::is_empty))
        {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the header has {wanted} cells and this row has {found}; it is no record, or a quote \
             around a name is missing"
        )))
    }

    #[inline]
    pub fn bytes(&self, column: Column) -> &[u8] {
        column.and_then(|index| self.cells.get(index)).unwrap_or_default()
    }

    pub fn text(&self, column: Column) -> Cow<'_, str> {
        text(self.bytes(column).trim_ascii())
    }

    /// A whole number, or none if the cell is empty or the file lacks the column.
    #[inline]
    pub fn number(&self, column: Column) -> Result<Option<u64>> {
        match number::digits(self.bytes(column)) {
            Some(value) => Ok(Some(value)),
            None => column.map_or(Ok(None), |index| self.unusual_number(index)),
        }
    }

    #[cold]
    fn unusual_number(&self, index: usize) -> Result<Option<u64>> {
        let cell = self.text(Some(index));
        if cell.is_empty() {
            return Ok(None);
        }
        let refuse = |why| Error::invalid(format!("{} `{cell:.60}` {why}", self.names[index]));
        number::from_spreadsheet(&cell).map(Some).map_err(refuse)
    }

    pub fn numbers<const N: usize>(&self, columns: [Column; N]) -> Result<[Option<u64>; N]> {
        let mut numbers = [None; N];
        for (number, column) in numbers.iter_mut().zip(columns) {
            *number = self.number(column)?;
        }
        Ok(numbers)
    }

    /// A timestamp, watched for the rounding that a spreadsheet does without any sign.
    pub fn time(&self, column: Column) -> Result<Option<u64>> {
        let time = self.number(column)?;
        if !self.any_exact_time.get()
            && let Some(time @ 1_000_000_000_000_000..) = time
        {
            self.any_exact_time.set(time % 10u64.pow(time.ilog10() - 14) != 0);
            self.round_times.set(self.round_times.get() + 1);
        }
        Ok(time)
    }

    /// The span that the columns of a name, a start and an end describe.
    pub fn span(
        &self,
        kind: SpanKind,
        [name, start, end]: [Column; 3],
        reading: &mut Reading,
    ) -> Result<Option<Span>> {
        Ok(reading.between(self.text(name), kind, self.time(start)?, self.time(end)?))
    }
}
