//! Sorts more spans than fit in memory.
//!
//! Spans are encoded into a buffer. A full buffer is sorted and added to a temporary file as one
//! run, and reading merges the runs. The last run stays in memory, so a small trace needs no file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use kernmark_core::Span;

use crate::order::{Order, order};

/// The part of each run that a merge holds.
const READ_BYTES: usize = 32 << 10;

pub(super) struct Sorter {
    run_bytes: usize,
    /// The encoded spans of the run that is being filled.
    buffer: Vec<u8>,
    /// Where each of them lies in the buffer.
    entries: Vec<(Order, Range<usize>)>,
    /// It has no name, so it goes with the process however that ends.
    file: Option<File>,
    /// Where each run lies in the file.
    runs: Vec<Range<u64>>,
    first_start_ns: Option<u64>,
}

impl Sorter {
    pub fn new(run_bytes: usize) -> Self {
        Self {
            run_bytes,
            buffer: Vec::new(),
            entries: Vec::new(),
            file: None,
            runs: Vec::new(),
            first_start_ns: None,
        }
    }

    pub fn push(&mut self, span: &Span) -> io::Result<()> {
        let start = self.buffer.len();
        postcard::to_io(span, &mut self.buffer).map_err(io::Error::other)?;
        self.entries.push((order(span), start..self.buffer.len()));
        self.first_start_ns = self.first_start_ns.into_iter().chain(span.start_ns).min();
        if self.buffer.len() >= self.run_bytes {
            self.store_run().map_err(with_remedy)?;
        }
        Ok(())
    }

    fn store_run(&mut self) -> io::Result<()> {
        let mut file = match &self.file {
            Some(file) => file,
            None => &*self.file.insert(tempfile::tempfile()?),
        };
        let start = file.stream_position()?;
        let mut out = BufWriter::with_capacity(1 << 18, file);
        for piece in sorted_pieces(&mut self.entries, &self.buffer) {
            out.write_all(&piece.length)?;
            out.write_all(piece.span)?;
        }
        out.flush()?;
        self.runs.push(start..file.stream_position()?);
        self.buffer.clear();
        self.entries.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Sorted {
        let mut last_run = Vec::new();
        for piece in sorted_pieces(&mut self.entries, &self.buffer) {
            last_run.extend(piece.length);
            last_run.extend(piece.span);
        }
        Sorted { file: self.file, runs: self.runs, last_run, first_start_ns: self.first_start_ns }
    }
}

/// One span of a run, as it is stored.
struct Piece<'a> {
    length: [u8; size_of::<usize>()],
    span: &'a [u8],
}

fn sorted_pieces<'a>(
    entries: &'a mut [(Order, Range<usize>)],
    buffer: &'a [u8],
) -> impl Iterator<Item = Piece<'a>> {
    entries.sort_by_key(|(order, _)| *order);
    entries
        .iter()
        .map(|(_, at)| Piece { length: at.len().to_ne_bytes(), span: &buffer[at.clone()] })
}

fn with_remedy(error: io::Error) -> io::Error {
    io::Error::other(format!(
        "cannot sort the trace through a temporary file in {} ({error}); set TMPDIR to a folder \
         that can be written and has room",
        std::env::temp_dir().display()
    ))
}

/// The runs of a finished [`Sorter`].
pub(super) struct Sorted {
    file: Option<File>,
    runs: Vec<Range<u64>>,
    last_run: Vec<u8>,
    first_start_ns: Option<u64>,
}

impl Sorted {
    pub fn first_start_ns(&self) -> Option<u64> {
        self.first_start_ns
    }

    /// Visits the spans in order. Those that tie come in the order in which they were pushed.
    pub fn each(&self, mut visit: impl FnMut(Span) -> io::Result<()>) -> io::Result<()> {
        let mut runs = self.open_runs();
        // The order of each run's next span, beside the run's index, which breaks ties.
        let mut waiting = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            if let Some(order) = run.advance().map_err(with_remedy)? {
                waiting.push(Reverse((order, index)));
            }
        }
        while let Some(Reverse((_, index))) = waiting.pop() {
            let run = &mut runs[index];
            if let Some(span) = run.next.take() {
                visit(span)?;
            }
            if let Some(order) = run.advance().map_err(with_remedy)? {
                waiting.push(Reverse((order, index)));
            }
        }
        Ok(())
    }

    fn open_runs(&self) -> Vec<Run<'_>> {
        let mut runs = Vec::new();
        if let Some(file) = &self.file {
            for range in &self.runs {
                let part = Part { file, unread: range.clone() };
                runs.push(Run::new(BufReader::with_capacity(READ_BYTES, part)));
            }
        }
        runs.push(Run::new(&self.last_run[..]));
        runs
    }
}

/// One run being read.
struct Run<'a> {
    bytes: Box<dyn BufRead + 'a>,
    encoded: Vec<u8>,
    next: Option<Span>,
}

impl<'a> Run<'a> {
    fn new(bytes: impl BufRead + 'a) -> Self {
        Self { bytes: Box::new(bytes), encoded: Vec::new(), next: None }
    }

    /// Reads one more span into `next` and gives its order, unless the run has ended.
    fn advance(&mut self) -> io::Result<Option<Order>> {
        if self.bytes.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut length = [0; size_of::<usize>()];
        self.bytes.read_exact(&mut length)?;
        self.encoded.resize(usize::from_ne_bytes(length), 0);
        self.bytes.read_exact(&mut self.encoded)?;
        let span = postcard::from_bytes(&self.encoded).map_err(io::Error::other)?;
        Ok(Some(order(self.next.insert(span))))
    }
}

/// A stretch of a file whose other stretches are read at the same time.
struct Part<'a> {
    file: &'a File,
    unread: Range<u64>,
}

impl Read for Part<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.unread.start))?;
        let length = self.file.take(self.unread.end - self.unread.start).read(buffer)?;
        self.unread.start += length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use kernmark_core::SpanKind;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn spans_come_back_as_a_stable_sort_leaves_them_however_many_runs_there_are() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let mut spans = Vec::new();
        for number in 0..3000 {
            let mut span =
                Span::new(format!("k{number}"), SpanKind::Api, random.random_range(0..3));
            span.start_ns = Some(random.random_range(4..40)).filter(|start| *start > 4);
            span.attributes.nodes = vec!["n".repeat(random.random_range(0..99))];
            spans.push(span);
        }
        let mut expected = spans.clone();
        expected.sort_by_key(order);

        for (run_bytes, stored_runs) in [(1, 3000..3001), (70_000, 3..6), (usize::MAX, 0..1)] {
            let mut sorter = Sorter::new(run_bytes);
            spans.iter().for_each(|span| sorter.push(span).unwrap());
            let sorted = sorter.finish();
            assert!(stored_runs.contains(&sorted.runs.len()), "{}", sorted.runs.len());
            assert_eq!(sorted.first_start_ns(), Some(5));
            for _pass in 0..2 {
                let mut found = Vec::new();
                let keep = |span| {
                    found.push(span);
                    Ok(())
                };
                sorted.each(keep).unwrap();
                assert!(found == expected, "in runs of {run_bytes} bytes");
            }
        }
    }
}
