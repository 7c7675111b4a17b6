//! Exports a trace that is held in memory.

use std::io::{self, Write};

use super::{csv, perfetto};
use crate::order::order;
use crate::trace::Trace;

impl Trace {
    /// Writes a timeline in Chrome's trace format, which Perfetto opens, with an arrow from each
    /// call to the device work that it caused.
    pub fn write_perfetto(&self, mut out: impl Write) -> io::Result<()> {
        // The spans are the caller's to change, so they may be out of order by now.
        let mut spans: Vec<_> = self.spans.iter().collect();
        spans.sort_by_key(|span| order(span));
        perfetto::write(&mut spans, &self.warnings, &mut out)
    }

    /// Writes a row for each span. An empty cell is something that the trace does not tell.
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        csv::write(&mut Vec::from_iter(&self.spans), &mut out)
    }
}
