//! Aligned columns with no borders.

use std::fmt;

use comfy_table::{CellAlignment, presets};
use kernmark_core::text::printable;

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Right,
}

/// A column that is empty in every row is left out.
pub struct Table {
    pub columns: Vec<(String, Align)>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(columns: &[(&str, Align)]) -> Self {
        let columns = columns.iter().map(|&(heading, align)| (printable(heading), align));
        Self { columns: columns.collect(), rows: Vec::new() }
    }

    /// The columns that are not empty.
    pub fn used(&self) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|column| self.rows.iter().any(|row| !row[*column].is_empty()))
            .collect()
    }

    /// Adds a row, which may stop short of the last columns.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let cells =
            cells.into_iter().map(|cell| printable(&cell)).chain(std::iter::repeat(String::new()));
        self.rows.push(cells.take(self.columns.len()).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let used = self.used();
        if used.is_empty() {
            return Ok(());
        }
        let mut table = comfy_table::Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(used.iter().map(|&column| &self.columns[column].0));
        table.add_rows(self.rows.iter().map(|row| used.iter().map(|&column| &row[column])));
        for (shown, &column) in table.column_iter_mut().zip(&used) {
            shown.set_padding((2, 0));
            if self.columns[column].1 == Align::Right {
                shown.set_cell_alignment(CellAlignment::Right);
            }
        }
        writeln!(f, "{}", table.trim_fmt())
    }
}
