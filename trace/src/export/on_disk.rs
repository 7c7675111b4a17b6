//! Exports a trace that may be larger than memory.
//!
//! The spans are sorted through a temporary file, and each later phase is one pass over it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kernmark_core::{Error, Result, Span, Warning};

use super::sorter::{Sorted, Sorter};
use super::spans::{Spans, Visit};
use super::{csv, perfetto};
use crate::call_sizes::{CallSizes, WorkSizes};
use crate::complete::Completion;
use crate::facts::Facts;
use crate::filter::{Filter, Selection, nothing_selected};
use crate::format::Format;
use crate::read::{self, Detail};
use crate::summary::LaunchCheck;

/// How many bytes of spans are sorted in memory at a time.
const RUN_BYTES: usize = 16 << 20;

/// A filtered trace, ready to be written as a `Trace` would write it. Internal to kernmark's own
/// crates.
pub struct Export {
    /// The kind of file that it came from.
    pub format: Format,
    /// How many spans the filter takes.
    pub count: u64,
    /// What is missing or doubtful.
    pub warnings: Vec<Warning>,
    spans: Stored,
}

/// The spans as they were read, and what completes and chooses them.
struct Stored {
    sorted: Sorted,
    facts: Facts,
    sizes: WorkSizes,
    selection: Selection,
}

impl Export {
    /// Reads the files or folders of one run.
    pub fn read(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        filter: &Filter,
    ) -> Result<Self> {
        let (format, mut facts, sorted) = read_and_sort(&read::owned(paths))?;
        let origin_ns = sorted.first_start_ns().map(|start| start.saturating_add(facts.base_ns));
        let selection = Selection::new(filter, origin_ns)?;
        let sizes = sizes_from_calls(&sorted).map_err(unavailable)?;
        let mut warnings = std::mem::take(&mut facts.warnings);
        let mut spans = Stored { sorted, facts, sizes, selection };
        let count = spans.count_and_warn(&mut warnings).map_err(unavailable)?;
        Ok(Self { format, count, warnings, spans })
    }

    /// Writes a timeline in Chrome's trace format.
    pub fn write_perfetto(&mut self, out: &mut dyn Write) -> io::Result<()> {
        perfetto::write(&mut self.spans, &self.warnings, out)
    }

    /// Writes a row for each span.
    pub fn write_csv(&mut self, out: &mut dyn Write) -> io::Result<()> {
        csv::write(&mut self.spans, out)
    }
}

fn unavailable(error: io::Error) -> Error {
    Error::unavailable(error.to_string())
}

fn read_and_sort(paths: &[PathBuf]) -> Result<(Format, Facts, Sorted)> {
    let mut sorter = Sorter::new(RUN_BYTES);
    let mut stored = Ok(());
    let (format, facts) = read::all(paths, Detail::Full, &mut |span| {
        if stored.is_ok() {
            stored = sorter.push(&span);
        }
    })?;
    stored.map_err(unavailable)?;
    Ok((format, facts, sorter.finish()))
}

fn sizes_from_calls(sorted: &Sorted) -> io::Result<WorkSizes> {
    let mut calls = CallSizes::default();
    sorted.each(|span| {
        calls.add(&span);
        Ok(())
    })?;
    Ok(calls.finish())
}

impl Stored {
    /// Visits every span, completed, with whether the filter takes it.
    fn each_of_all(
        &mut self,
        mut visit: impl FnMut(&Span, bool) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut completion = Completion::new(&self.facts, &mut self.sizes);
        self.sorted.each(|mut span| {
            completion.complete(&mut span);
            visit(&span, self.selection.takes(&span))
        })
    }

    /// Gives the number of spans that the filter takes. Launches are checked whatever the filter.
    fn count_and_warn(&mut self, warnings: &mut Vec<Warning>) -> io::Result<u64> {
        let mut launches = LaunchCheck::default();
        let mut has_spans = false;
        let mut count = 0;
        self.each_of_all(|span, is_taken| {
            launches.add(span);
            has_spans = true;
            count += u64::from(is_taken);
            Ok(())
        })?;
        launches.warn(warnings);
        if has_spans && count == 0 {
            warnings.push(nothing_selected());
        }
        Ok(count)
    }
}

impl Spans for Stored {
    fn each(&mut self, visit: Visit) -> io::Result<()> {
        self.each_of_all(|span, is_taken| if is_taken { visit(span) } else { Ok(()) })
    }
}
