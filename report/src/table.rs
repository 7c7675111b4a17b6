//! Rows and columns, which the terminal, the page and Markdown each lay out in their own way.

use indexmap::IndexSet;
use kernmark_core::text::printable;

use crate::names::some_of;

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

/// A mark, and the words that explain it under the table.
pub type Footnote = (char, &'static str);

/// The text of one column in one row.
#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    /// The whole of what `text` is short for, which a page can open.
    pub full: Option<String>,
    /// What it sorts by, where its text does not begin with that.
    pub value: Option<f64>,
    pub footnote: Option<Footnote>,
}

impl Cell {
    pub fn sorted_by(text: String, value: f64) -> Self {
        Self { value: Some(value), ..text.into() }
    }

    pub fn short_for(text: String, whole: &str) -> Self {
        Self { full: (text != whole).then(|| printable(whole)), ..text.into() }
    }

    /// A few of these names, short for all of them.
    pub fn list(names: &[String]) -> Self {
        Self::short_for(some_of(names), &names.join(", "))
    }

    /// As [`Self::list`], for what a [`Namer`](crate::names::Namer) gives.
    pub fn targets(names: &[String]) -> Self {
        if names.is_empty() { "every target".into() } else { Self::list(names) }
    }

    /// Its text, with its footnote's mark.
    pub fn marked(&self) -> String {
        self.text.chars().chain(self.footnote.map(|(mark, _)| mark)).collect()
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text: printable(&text), ..Self::default() }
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

    /// The index of the column with this heading.
    pub fn column(&self, heading: &str) -> Option<usize> {
        self.columns.iter().position(|(own, _)| own == heading)
    }

    /// Empties these columns, so that they are left out.
    pub fn clear(&mut self, headings: &[&str]) {
        for column in Vec::from_iter(headings.iter().filter_map(|heading| self.column(heading))) {
            self.rows.iter_mut().for_each(|row| row[column] = Cell::default());
        }
    }

    /// The lines that explain the marks in these columns.
    pub fn footnotes(&self, columns: &[usize]) -> Vec<String> {
        let cells = self.rows.iter().flat_map(|row| columns.iter().map(|column| &row[*column]));
        let all: IndexSet<_> = cells.filter_map(|cell| cell.footnote).collect();
        all.into_iter().map(|(mark, text)| format!("{mark} {text}")).collect()
    }

    /// Adds a row, which may stop short of the last columns.
    pub fn row(&mut self, cells: impl IntoIterator<Item: Into<Cell>>) {
        let mut cells: Vec<_> = cells.into_iter().map(Into::into).collect();
        cells.resize_with(self.columns.len(), Cell::default);
        self.rows.push(cells);
    }
}
