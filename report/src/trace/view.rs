//! What the tables of traces share.

use std::fmt;

use kernmark_core::text::{duration, printable};
use kernmark_core::{SpanKind, Warning};
use kernmark_trace::names;

use crate::screen::{Screen, Width, shown};
use crate::table::Cell;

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
    /// The columns of the window.
    pub width: Width,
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

    /// As [`Self::name`], with the whole name for a page's filter.
    pub(super) fn cell(self, recorded: &str, short: &str) -> Cell {
        Cell {
            full: Some(printable(&names::demangle(recorded))),
            ..self.name(recorded, short).into()
        }
    }

    /// Says how many rows of a table were not shown.
    pub(super) fn rest(self, screen: &mut Screen<'_>, rows: usize) -> fmt::Result {
        match rows.saturating_sub(self.top) {
            0 => Ok(()),
            more => screen.indented(&format!("and {more} more; --top all shows them")),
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
pub fn warnings(warnings: &[Warning], width: Width) -> impl fmt::Display {
    shown(width, move |screen| write_warnings(screen, warnings))
}

pub(super) fn write_warnings(screen: &mut Screen<'_>, warnings: &[Warning]) -> fmt::Result {
    // A warning may quote a file, so its line breaks are not to be trusted either.
    warnings.iter().try_for_each(|warning| screen.note("warning", &printable(&warning.message)))
}
