//! What the tables of traces share.

use std::collections::{HashMap, HashSet};
use std::fmt;

use kernmark_core::text::{duration, printable};
use kernmark_core::{SpanKind, Warning};
use kernmark_trace::names;

use crate::fit::{Ends, shorten_apart};
use crate::screen::{Screen, Width, shown};
use crate::table::Cell;

/// The characters of a name that a window shows.
const NAME_ENDS: Ends = [56, 15];

/// Those that are shown where a name may take several lines.
const LONG_NAME_ENDS: Ends = [130, 30];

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
    fn ends(self) -> Ends {
        if self.width.is_some() { NAME_ENDS } else { LONG_NAME_ENDS }
    }

    /// A name that stands alone.
    pub(super) fn name(self, recorded: &str, short: &str) -> String {
        let ([head, tail], length) = (self.ends(), short.chars().count());
        if self.full_names {
            names::demangle(recorded)
        } else if length <= head + 1 + tail {
            short.to_owned()
        } else {
            short.chars().take(head).chain(['…']).chain(short.chars().skip(length - tail)).collect()
        }
    }

    /// As [`Self::name`], with the whole name for a page.
    pub(super) fn cell(self, recorded: &str, short: &str) -> Cell {
        Cell::short_for(self.name(recorded, short), &names::demangle(recorded))
    }

    /// The cells of one column, from each name whole and short. Names that differ read differently.
    pub(super) fn cells(self, names: &[(String, &str)]) -> Vec<Cell> {
        if self.full_names {
            return names.iter().map(|(whole, _)| whole.clone().into()).collect();
        }
        let mut wholes: HashMap<&str, HashSet<&str>> = HashMap::new();
        for (whole, short) in names {
            wholes.entry(short).or_default().insert(whole);
        }
        // Kernels that differ only in a namespace or a parameter have one short name.
        let telling = |(whole, short): &(String, &str)| match wholes[short].len() {
            1 => (*short).to_owned(),
            _ => whole.clone(),
        };
        let shown = shorten_apart(&Vec::from_iter(names.iter().map(telling)), self.ends());
        shown
            .into_iter()
            .zip(names)
            .map(|(text, (whole, _))| Cell::short_for(text, whole))
            .collect()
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

/// What a sentence calls one span of a kind.
pub(super) fn noun(kind: SpanKind) -> String {
    match kind {
        SpanKind::Dispatch => "kernel".into(),
        SpanKind::Api => "call".into(),
        other => other.to_string(),
    }
}

/// Whether spans of this kind are the work itself, and not what surrounds it.
pub(crate) fn is_work(kind: SpanKind) -> bool {
    matches!(kind, SpanKind::Dispatch | SpanKind::Layer)
}

/// What is missing or doubtful in a trace.
pub fn warnings(warnings: &[Warning], width: Width) -> impl fmt::Display {
    shown(width, move |screen| write_warnings(screen, warnings))
}

pub(super) fn write_warnings(screen: &mut Screen<'_>, warnings: &[Warning]) -> fmt::Result {
    // A warning may quote a file, so its line breaks are not to be trusted either.
    warnings.iter().try_for_each(|warning| screen.note("warning", &printable(&warning.message)))
}
