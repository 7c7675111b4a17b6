//! Writes a trace for other programs, in forms that kernmark also reads back.

mod csv;
mod lanes;
mod perfetto;

use std::io::{self, BufWriter, Write};

use crate::trace::Trace;

impl Trace {
    /// Writes a timeline in Chrome's trace format, which Perfetto opens, with an arrow from each
    /// call to the device work that it caused.
    pub fn write_perfetto(&self, out: impl Write) -> io::Result<()> {
        buffered(out, |out| perfetto::write(self, out))
    }

    /// Writes a row for each span. An empty cell is something that the trace does not tell.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        buffered(out, |out| csv::write(self, out))
    }
}

fn buffered(
    out: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    write(&mut out)?;
    out.flush()
}
