//! Splits a CSV file into rows and cells on a thread of its own, since that is half of the work.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, SyncSender};

use kernmark_core::{Error, Result};
use simd_csv::ZeroCopyReaderBuilder;

use crate::read::errors::{RECORD_LIMIT, too_long, unreadable};
use crate::read::source::Peeked;

const BATCH_BYTES: usize = 1 << 18;

/// One row as the file has it, quotes and all.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub text: &'a [u8],
    /// Where in the text each cell ends. A delimiter lies between one and the next.
    ends: &'a [u32],
    pub last_line: u64,
    /// Whether the file ended before any line break did.
    pub is_unended: bool,
}

impl<'a> Cells<'a> {
    pub fn len(self) -> usize {
        self.ends.len()
    }

    /// A cell without the quotes around it. One past the last is empty.
    #[inline]
    pub fn get(self, index: usize) -> &'a [u8] {
        let Some(end) = self.ends.get(index) else { return &[] };
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before] + 1);
        match &self.text[start as usize..*end as usize] {
            [b'"', inside @ .., b'"'] => inside,
            bare => bare,
        }
    }
}

#[derive(Default)]
pub(super) struct Batch {
    text: Vec<u8>,
    ends: Vec<u32>,
    /// Each row's length in bytes, its count of cells, its last line and whether it is unended.
    rows: Vec<(usize, usize, u64, bool)>,
    pub is_last: bool,
}

impl Batch {
    pub fn rows(&self) -> impl Iterator<Item = Cells<'_>> {
        let (mut text, mut ends) = (&self.text[..], &self.ends[..]);
        self.rows.iter().map_while(move |&(length, count, last_line, is_unended)| {
            let (text, ends) = (text.split_off(..length)?, ends.split_off(..count)?);
            Some(Cells { text, ends, last_line, is_unended })
        })
    }
}

/// The thread ends with the file, or when this is dropped.
pub(super) struct Splitter {
    full: Receiver<Result<Batch>>,
    spent: SyncSender<Batch>,
}

impl Splitter {
    pub fn start(source: Peeked, delimiter: u8, lines_above: u64) -> Result<Self> {
        let ((to_reader, full), (spent, from_reader)) =
            (mpsc::sync_channel(4), mpsc::sync_channel(8));
        let work = move || {
            // Once nobody listens, there is nobody to tell.
            let exchange = |batch| {
                to_reader.send(Ok(batch)).ok()?;
                Some(from_reader.try_recv().unwrap_or_default())
            };
            if let Err(error) = split(source, delimiter, lines_above, exchange) {
                let _ = to_reader.send(Err(error));
            }
        };
        std::thread::Builder::new()
            .spawn(work)
            .map_err(|error| Error::unavailable(format!("cannot start a thread: {error}")))?;
        Ok(Self { full, spent })
    }

    /// The next batch, for the one before it, whose memory is used again.
    pub fn next(&self, spent: Batch) -> Result<Batch> {
        let _ = self.spent.try_send(spent);
        self.full.recv().map_err(unreadable)?
    }
}

fn split(
    source: Peeked,
    delimiter: u8,
    lines_above: u64,
    exchange: impl Fn(Batch) -> Option<Batch>,
) -> Result<()> {
    let progress = RefCell::new(Progress { line: lines_above + 1, ..Progress::default() });
    let ends_lines_with_return = !source.head().contains(&b'\n');
    let mut reader = ZeroCopyReaderBuilder::with_capacity(1 << 17)
        .delimiter(delimiter)
        .flexible(true)
        .has_headers(false)
        .from_reader(Metered { source, progress: &progress, ends_lines_with_return });
    let mut batch = Batch::default();
    loop {
        let outcome = reader.read_byte_record();
        let progress = &mut *progress.borrow_mut();
        let row = match outcome {
            Ok(Some(row)) => row,
            Ok(None) => break,
            Err(_) if progress.bytes_since_last_row > RECORD_LIMIT => {
                return Err(too_long(progress.line + 1));
            }
            Err(error) => return Err(unreadable(error)),
        };
        let (length, count) = (row.as_slice().len(), row.len());
        batch.text.extend_from_slice(row.as_slice());
        let mut start = 0;
        batch.ends.extend((0..count).map(|index| {
            start += row.get(index).map_or(0, <[u8]>::len) as u32 + 1;
            start - 1
        }));
        let end = reader.position();
        while progress.breaks.pop_front_if(|at| *at + 1 < end).is_some() {
            progress.line += 1;
        }
        progress.bytes_since_last_row = 0;
        // The parser sees the end of the file only when no line break ended the row.
        batch.rows.push((length, count, progress.line, progress.at_end));
        if batch.text.len() >= BATCH_BYTES {
            let Some(spent) = exchange(batch) else { return Ok(()) };
            batch = spent;
            batch.text.clear();
            batch.ends.clear();
            batch.rows.clear();
        }
    }
    batch.is_last = true;
    exchange(batch);
    Ok(())
}

/// What the parser does not keep: how much it has gathered, and where lines end.
#[derive(Default)]
struct Progress {
    bytes_read: u64,
    bytes_since_last_row: usize,
    at_end: bool,
    /// The last line of the latest row, and the offsets of the line breaks from there on.
    line: u64,
    breaks: VecDeque<u64>,
}

struct Metered<'a> {
    source: Peeked,
    progress: &'a RefCell<Progress>,
    /// Excel for the Mac can end lines with a return alone, which the parser does not know.
    ends_lines_with_return: bool,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let progress = &mut *self.progress.borrow_mut();
        if progress.bytes_since_last_row > RECORD_LIMIT {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let length = self.source.read(buffer)?;
        let fresh = &mut buffer[..length];
        if self.ends_lines_with_return {
            fresh.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        let start = progress.bytes_read;
        progress.breaks.extend(memchr::memchr_iter(b'\n', fresh).map(|at| start + at as u64));
        progress.bytes_read += length as u64;
        progress.bytes_since_last_row += length;
        progress.at_end = length == 0;
        Ok(length)
    }
}
