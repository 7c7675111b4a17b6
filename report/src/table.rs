//! Rows and columns, which the terminal, the page and Markdown each lay out in their own way.

use kernmark_core::text::printable;

/// What a column holds, and so what may be done to it where room is short.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// It may lose its middle.
    Name,
    /// It may take several lines.
    Words,
    /// It stays whole, and stands to the right.
    Figure,
}

/// The text of one column in one row.
#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    /// The whole of a name that `text` is short for.
    pub full: Option<String>,
    /// What it sorts by, where its text does not begin with that.
    pub value: Option<f64>,
}

impl Cell {
    pub fn sorted_by(text: String, value: f64) -> Self {
        Self { value: Some(value), ..text.into() }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text: printable(&text), full: None, value: None }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(cell: Option<T>) -> Self {
        cell.map(Into::into).unwrap_or_default()
    }
}

/// A column that is empty in every row is left out.
pub struct Table {
    pub columns: Vec<(String, Kind)>,
    pub rows: Vec<Vec<Cell>>,
    /// The headings of the columns that a terminal shows only under `--wide`.
    pub wide_only: &'static [&'static str],
    /// The headings of those that it leaves out, in this order, until the table fits.
    pub optional: &'static [&'static str],
}

impl Table {
    pub fn new(columns: &[(&str, Kind)]) -> Self {
        let columns = columns.iter().map(|&(heading, kind)| (printable(heading), kind));
        Self { columns: columns.collect(), rows: Vec::new(), wide_only: &[], optional: &[] }
    }

    /// The columns that are not empty.
    pub fn used(&self) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|column| self.rows.iter().any(|row| !row[*column].text.is_empty()))
            .collect()
    }

    /// Adds a row, which may stop short of the last columns.
    pub fn row(&mut self, cells: impl IntoIterator<Item: Into<Cell>>) {
        let mut cells: Vec<_> = cells.into_iter().map(Into::into).collect();
        cells.resize_with(self.columns.len(), Cell::default);
        self.rows.push(cells);
    }
}
