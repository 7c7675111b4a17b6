//! Text for a terminal, which fits its window.

use std::fmt::{self, Write};

use kernmark_core::text::{printable, printable_lines};

use crate::fit::{lay_out, shorten, wrapping};
use crate::table::Table;

/// The columns of the window. With none, nothing is left out, shortened or wrapped.
pub type Width = Option<usize>;

pub struct Screen<'a> {
    out: &'a mut dyn Write,
    width: Width,
}

/// What `write` puts on a screen of this width.
pub fn shown(width: Width, write: impl Fn(&mut Screen<'_>) -> fmt::Result) -> impl fmt::Display {
    fmt::from_fn(move |out| write(&mut Screen { out, width }))
}

impl Screen<'_> {
    pub fn is_wide(&self) -> bool {
        self.width.is_none()
    }

    pub fn fits(&self, line: &str) -> bool {
        self.width.is_none_or(|width| textwrap::core::display_width(line) <= width)
    }

    pub fn blank_line(&mut self) -> fmt::Result {
        writeln!(self.out)
    }

    /// One line, which loses its middle if it is too long.
    pub fn line(&mut self, text: &str) -> fmt::Result {
        writeln!(self.out, "{}", shorten(&printable(text), self.width.unwrap_or(usize::MAX)))
    }

    /// Text on as many lines as it needs.
    pub fn sentence(&mut self, text: &str) -> fmt::Result {
        self.wrapped("", "  ", &printable(text))
    }

    /// A sentence that belongs to what is above it.
    pub fn indented(&mut self, text: &str) -> fmt::Result {
        self.wrapped("  ", "  ", &printable(text))
    }

    /// A labelled message, such as a compiler's, whose further lines are indented.
    pub fn note(&mut self, label: &str, message: &str) -> fmt::Result {
        const FURTHER: &str = "      ";
        let message = printable_lines(message);
        let mut lines = message.lines();
        let first = format!("{}: {}", printable(label), lines.next().unwrap_or_default());
        self.wrapped("  ", FURTHER, first.trim_end())?;
        lines.try_for_each(|line| self.wrapped(FURTHER, FURTHER, line))
    }

    pub fn table(&mut self, table: &Table) -> fmt::Result {
        self.out.write_str(&lay_out(table, self.width))
    }

    /// A table under its title, after a blank line. Nothing, for an empty table.
    pub fn section(&mut self, title: &str, table: &Table) -> fmt::Result {
        if table.rows.is_empty() {
            return Ok(());
        }
        self.blank_line()?;
        self.sentence(title)?;
        self.table(table)
    }

    fn wrapped(&mut self, first: &str, further: &str, text: &str) -> fmt::Result {
        let Some(width) = self.width else { return writeln!(self.out, "{first}{text}") };
        let options = wrapping(width).initial_indent(first).subsequent_indent(further);
        writeln!(self.out, "{}", textwrap::fill(text, options))
    }
}
