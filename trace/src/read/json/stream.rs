//! Walks a JSON file of any size while holding one record at a time.

use std::io::Read;

use kernmark_core::Error;

use super::scan::{Cursor, DEPTH_LIMIT, Members, Object, Scan, Stop};
use crate::read::errors::{RECORD_LIMIT, too_long, unreadable};
use crate::read::source::Peeked;

/// Why the walk did not reach the end of the document.
pub(super) enum Halt {
    /// The file ended first.
    Cut,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// One item of an array. Unless it is an object, it has no members.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub raw: &'a [u8],
    pub fields: Object<'a>,
    pub args: Object<'a>,
}

pub(super) struct Stream {
    source: Peeked,
    buffer: Vec<u8>,
    /// The unread part of the buffer.
    start: usize,
    end: usize,
    lines_dropped: u64,
}

impl Stream {
    pub fn new(source: Peeked) -> Self {
        Self { source, buffer: vec![0; 1 << 18], start: 0, end: 0, lines_dropped: 0 }
    }

    fn line_at(&self, offset: usize) -> u64 {
        let before = &self.buffer[..offset.min(self.end)];
        1 + self.lines_dropped + memchr::memchr_iter(b'\n', before).count() as u64
    }

    /// Runs a scan, and again from the same place whenever it needs more of the file.
    #[inline]
    pub fn scan<T>(&mut self, mut scan: impl FnMut(&mut Cursor) -> Scan<T>) -> Result<T, Halt> {
        loop {
            let mut cursor = Cursor { bytes: &self.buffer[..self.end], at: self.start };
            let outcome = scan(&mut cursor);
            let at = cursor.at;
            let problem = match outcome {
                Ok(value) => {
                    self.start = at;
                    return Ok(value);
                }
                Err(Stop::Short) => {
                    self.refill()?;
                    continue;
                }
                Err(Stop::TooDeep) => format!("JSON nests deeper than the limit of {DEPTH_LIMIT}"),
                Err(Stop::Malformed) => {
                    let rest = &self.buffer[at.min(self.end)..self.end.min(at + 30)];
                    format!("the JSON is damaged at `{}`", rest.escape_ascii())
                }
            };
            return Err(Error::invalid(problem).at(format!("line {}", self.line_at(at))).into());
        }
    }

    fn refill(&mut self) -> Result<(), Halt> {
        // No scan begins inside a value, so space before one can go, however long it is.
        let unread = &self.buffer[self.start..self.end];
        self.start += unread.iter().take_while(|byte| **byte <= b' ').count();
        self.lines_dropped = self.line_at(self.start) - 1;
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.end >= RECORD_LIMIT {
            return Err(too_long(self.line_at(0)).into());
        }
        if self.end == self.buffer.len() {
            self.buffer.resize(self.end * 2, 0);
        }
        // Filling the buffer whole keeps a long record from being scanned anew for each short read.
        let before = self.end;
        while self.end < self.buffer.len() {
            match self.source.read(&mut self.buffer[self.end..]).map_err(unreadable)? {
                0 => break,
                length => self.end += length,
            }
        }
        if self.end == before { Err(Halt::Cut) } else { Ok(()) }
    }

    /// The key of the document's next member, if it has one more.
    pub fn key(&mut self) -> Result<Option<Vec<u8>>, Halt> {
        let key = self.scan(|cursor| cursor.has_more(b'}')?.then(|| cursor.key()).transpose())?;
        Ok(key.map(|key| self.buffer[key].to_vec()))
    }

    /// The value of a member, as it is written.
    pub fn value(&mut self) -> Result<&[u8], Halt> {
        let value = self.scan(|cursor| cursor.value(true, 0))?;
        Ok(&self.buffer[value])
    }

    /// Passes over a member's value, a piece at a time since it may be as long as the trace.
    pub fn skip(&mut self) -> Result<(), Halt> {
        match self.scan(|cursor| cursor.peek())? {
            b'[' => self.each(|_| Ok(()))?,
            b'{' => {
                self.start += 1;
                while self.key()?.is_some() {
                    self.value()?;
                }
            }
            _ => _ = self.value()?,
        }
        Ok(())
    }

    /// Visits each item of an array.
    pub fn each(&mut self, mut visit: impl FnMut(Record) -> Result<(), Error>) -> Result<(), Halt> {
        self.scan(|cursor| cursor.expect(b'['))?;
        let (mut fields, mut args) = (Members::new(), Members::new());
        while self.scan(|cursor| cursor.has_more(b']'))? {
            let start = self.scan(|cursor| {
                fields.clear();
                args.clear();
                let first = cursor.peek()?;
                let start = cursor.at;
                match first {
                    b'{' => cursor.object(&mut fields, Some(&mut args))?,
                    _ => _ = cursor.value(false, 0)?,
                }
                Ok(start)
            })?;
            let object = |members| Object { bytes: &self.buffer, members };
            let raw = &self.buffer[start..self.start];
            visit(Record { raw, fields: object(&fields), args: object(&args) })
                .map_err(|error| error.at(format!("line {}", self.line_at(start))))?;
        }
        Ok(())
    }
}
