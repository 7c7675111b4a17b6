//! What the tables of traces share.

use std::fmt::{self, Write};

use kernmark_core::text::{duration, printable};
use kernmark_core::{SpanKind, Warning};
use kernmark_trace::names;

use crate::notes::note;

/// The characters of a name that are shown: from its beginning, and from its end.
const NAME_HEAD: usize = 56;
const NAME_TAIL: usize = 15;

/// How much of a trace's tables to show.
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// The rows of each table.
    pub top: usize,
    /// Whether kernels keep their signatures, and long names their middles.
    pub full_names: bool,
}

impl View {
    pub(super) fn name(self, recorded: &str, short: &str) -> String {
        let length = short.chars().count();
        if self.full_names {
            names::demangle(recorded)
        } else if length <= NAME_HEAD + 1 + NAME_TAIL {
            short.to_owned()
        } else {
            let tail = short.chars().skip(length - NAME_TAIL);
            short.chars().take(NAME_HEAD).chain(['…']).chain(tail).collect()
        }
    }

    /// Says how many rows of a table were not shown.
    pub(super) fn rest(self, out: &mut dyn Write, rows: usize) -> fmt::Result {
        match rows.saturating_sub(self.top) {
            0 => Ok(()),
            more => writeln!(out, "  and {more} more; --top all shows them"),
        }
    }
}

pub(super) fn time(ns: u64) -> String {
    if ns < 1000 { format!("{ns} ns") } else { duration(ns as f64) }
}

pub(super) fn mean(ns: f64) -> String {
    if ns == 0.0 { time(0) } else { duration(ns) }
}

pub(crate) fn heading(kind: SpanKind, target: Option<&str>) -> String {
    printable(&target.map_or(kind.to_string(), |target| format!("{kind} in {target}")))
}

/// What is missing or doubtful in a trace.
pub fn warnings(warnings: &[Warning]) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        // A warning may quote a file, so its line breaks are not to be trusted either.
        warnings.iter().try_for_each(|warning| note(out, "warning", &printable(&warning.message)))
    })
}
