//! The cells of one CSV row, whether a profiler or a spreadsheet wrote it last.

use std::cell::Cell;

use kernmark_core::{Error, Result, Span, SpanKind};

use super::splitter::Cells;
use crate::read::number;
use crate::read::reading::Reading;
use crate::read::values::text;

/// A column's position, if the file has it.
pub(super) type Column = Option<usize>;

/// What the rows of one file share.
#[derive(Default)]
pub(super) struct Sheet {
    pub names: Vec<String>,
    /// Timestamps of over 15 digits: how many end in zeros from there on, and whether any does not.
    round_times: Cell<u64>,
    any_exact_time: Cell<bool>,
}

impl Sheet {
    pub fn looks_rounded(&self) -> bool {
        self.round_times.get() >= 4 && !self.any_exact_time.get()
    }
}

pub(super) struct Row<'a> {
    pub sheet: &'a Sheet,
    pub cells: Cells<'a>,
}

impl Row<'_> {
    pub fn is_blank_or_header(&self) -> bool {
        let cells = || (0..self.cells.len()).map(|index| self.cells.get(index));
        cells().all(|cell| cell.trim_ascii().is_empty())
            || (self.cells.len() == self.sheet.names.len()
                && cells().zip(&self.sheet.names).all(|(cell, name)| cell == name.as_bytes()))
    }

    /// Whether a last row, which no line break ends, lacks its end.
    pub fn is_cut(&self) -> bool {
        let last = self.bytes(self.sheet.names.len().checked_sub(1));
        // A record over several lines comes from a stray quote, which is damage of another kind.
        matches!(last, [] | [b'"', ..] | [.., 0]) && !self.cells.text.contains(&b'\n')
    }

    pub fn check_width(&self) -> Result<()> {
        let (found, wanted) = (self.cells.len(), self.sheet.names.len());
        if found >= wanted && (wanted..found).all(|extra| self.bytes(Some(extra)).is_empty()) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the header has {wanted} cells and this row has {found}; it is no record, or a quote \
             around a name is missing"
        )))
    }

    #[inline]
    pub fn bytes(&self, column: Column) -> &[u8] {
        column.map_or(&[], |index| self.cells.get(index))
    }

    pub fn untrimmed_text(&self, column: Column) -> String {
        text(self.bytes(column)).replace("\"\"", "\"")
    }

    pub fn text(&self, column: Column) -> String {
        self.untrimmed_text(column).trim().to_owned()
    }

    /// A whole number, or none if the cell is empty or the file lacks the column.
    #[inline(always)]
    pub fn number(&self, column: Column) -> Result<Option<u64>> {
        let Some(index) = column else { return Ok(None) };
        match number::digits(self.bytes(column)) {
            Some(value) => Ok(Some(value)),
            None => self.unusual_number(index),
        }
    }

    #[cold]
    fn unusual_number(&self, index: usize) -> Result<Option<u64>> {
        let cell = self.text(Some(index));
        if cell.is_empty() {
            return Ok(None);
        }
        let refuse =
            |why| Error::invalid(format!("{} `{cell:.60}` {why}", self.sheet.names[index]));
        number::from_spreadsheet(&cell).map(Some).map_err(refuse)
    }

    #[inline(always)]
    pub fn numbers<const N: usize>(&self, columns: [Column; N]) -> Result<[Option<u64>; N]> {
        let mut numbers = [None; N];
        for (number, column) in numbers.iter_mut().zip(columns) {
            *number = self.number(column)?;
        }
        Ok(numbers)
    }

    /// A timestamp, watched for the rounding that a spreadsheet does without any sign.
    #[inline(always)]
    pub fn time(&self, column: Column) -> Result<Option<u64>> {
        let time = self.number(column)?;
        if !self.sheet.any_exact_time.get()
            && let Some(time @ 1_000_000_000_000_000..) = time
        {
            self.sheet.any_exact_time.set(time % 10u64.pow(time.ilog10() - 14) != 0);
            self.sheet.round_times.set(self.sheet.round_times.get() + 1);
        }
        Ok(time)
    }

    /// The span that the columns of a name, a start and an end describe.
    #[inline(always)]
    pub fn span(
        &self,
        kind: SpanKind,
        [name, start, end]: [Column; 3],
        reading: &mut Reading,
    ) -> Result<Option<Box<Span>>> {
        let name = match memchr::memchr2(b'"', b'\n', self.bytes(name)) {
            None => text(self.bytes(name).trim_ascii()),
            Some(_) if !self.bytes(name).contains(&b'\n') => self.text(name).into(),
            // Taking it for a name would swallow the rows that it runs over.
            Some(_) => {
                return Err(Error::invalid("a name runs over several lines; a quote is astray"));
            }
        };
        Ok(reading.between(name, kind, self.time(start)?, self.time(end)?))
    }
}
