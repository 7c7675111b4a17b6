//! The state of one file being read, through which every reader makes its spans.

use std::path::Path;

use kernmark_core::codes::Code;
use kernmark_core::{Span, SpanKind, Warning};

use crate::facts::Facts;
use crate::format::Format;

pub(crate) const HOUR_NS: u64 = 3600 * 1_000_000_000;

/// Anything longer comes from a timestamp that was never written.
const YEAR_NS: u64 = 365 * 24 * HOUR_NS;

/// How much of each record the caller needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// None: only the beginning of the file is read, to learn its format.
    Format,
    /// What a summary uses. Readers may leave out the rest.
    Totals,
    Full,
}

/// One file being read.
pub(super) struct Reading<'a> {
    pub path: &'a Path,
    pub detail: Detail,
    sink: &'a mut dyn FnMut(Box<Span>),
    pub facts: &'a mut Facts,
    /// The process of the run that this file belongs to, which only some of its files name.
    pub process: Option<u64>,
    /// Whether the trace has no other file.
    pub is_alone: bool,
    pub format: Option<Format>,
    pub cut_off: bool,
    /// Records that were left out for want of a believable time.
    pub untimed: u64,
    pub nameless: u64,
    /// How many ranges never end, with the name of the first.
    pub unended: Option<(u64, String)>,
}

impl<'a> Reading<'a> {
    pub fn new(
        path: &'a Path,
        detail: Detail,
        sink: &'a mut dyn FnMut(Box<Span>),
        facts: &'a mut Facts,
    ) -> Self {
        Self {
            path,
            detail,
            sink,
            facts,
            process: None,
            is_alone: false,
            format: None,
            cut_off: false,
            untimed: 0,
            nameless: 0,
            unended: None,
        }
    }

    pub fn is_full(&self) -> bool {
        self.detail == Detail::Full
    }

    /// A span from its start and end. A record with no name or no believable time gives none,
    /// and a warning later.
    pub fn between(
        &mut self,
        name: impl Into<String>,
        kind: SpanKind,
        start: Option<u64>,
        end: Option<u64>,
    ) -> Option<Box<Span>> {
        if kind == SpanKind::Range && start.is_some() && end < start {
            self.note_unended(name);
            return None;
        }
        self.lasting(name, kind, start, start.zip(end).and_then(|(s, e)| e.checked_sub(s)))
    }

    /// As [`Self::between`], from a duration.
    pub fn lasting(
        &mut self,
        name: impl Into<String>,
        kind: SpanKind,
        start: Option<u64>,
        duration: Option<u64>,
    ) -> Option<Box<Span>> {
        let name = name.into();
        if name.is_empty() {
            self.nameless += 1;
            return None;
        }
        // A start that was never written is 0, which makes the duration the machine's uptime.
        let may_be_unwritten = start == Some(0) && self.format != Some(Format::Kernmark);
        let longest = if may_be_unwritten { HOUR_NS } else { YEAR_NS };
        let fits = |ns: &u64| *ns <= longest && start.unwrap_or(0).checked_add(*ns).is_some();
        let Some(duration) = duration.filter(fits) else {
            self.untimed += 1;
            return None;
        };
        // A span is large, and readers pass it through several hands.
        let mut span = Box::new(Span::new(name, kind, duration));
        span.start_ns = start;
        Some(span)
    }

    pub fn note_unended(&mut self, name: impl Into<String>) {
        self.unended.get_or_insert_with(|| (0, name.into())).0 += 1;
    }

    pub fn emit(&mut self, span: Box<Span>) {
        (self.sink)(span);
    }

    pub fn warn(&mut self, code: Code, message: impl std::fmt::Display) {
        self.facts.warnings.push(Warning::new(code, format!("{}: {message}", self.path.display())));
    }
}
