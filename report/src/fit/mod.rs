//! Lays a table out as aligned columns within a width.

mod apart;

use std::collections::HashSet;

use comfy_table::{CellAlignment, presets};
use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

pub use self::apart::{Ends, shorten_apart};
use crate::table::{Kind, Table};

/// The spaces before each column.
const GAP: usize = 2;

/// Names and words are narrowed to this before a column is left out.
const EASY_WIDTH: usize = 28;

/// They are narrowed to this before the table is cut into several.
const LEAST_WIDTH: usize = 14;

/// A text without as much of its middle as it must lose to fit.
pub fn shorten(text: &str, width: usize) -> String {
    if display_width(text) <= width {
        return text.into();
    }
    let within = |room: usize, characters: &mut dyn Iterator<Item = char>| {
        let mut used = 0;
        let fits = |c: &char| {
            used += display_width(c.encode_utf8(&mut [0; 4]));
            used <= room
        };
        characters.take_while(fits).collect::<Vec<_>>()
    };
    let room = width.saturating_sub(1);
    let head = within(room - room / 2, &mut text.chars());
    let tail = within(room / 2, &mut text.chars().rev());
    head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// Lines break at spaces, so that an option such as `--time` stays whole.
pub fn wrapping<'a>(width: usize) -> Options<'a> {
    Options::new(width).word_splitter(WordSplitter::NoHyphenation)
}

/// A column as it is shown.
#[derive(Clone, Copy)]
struct Column {
    index: usize,
    kind: Kind,
    width: usize,
    widest_cell: usize,
}

impl Column {
    fn new(table: &Table, index: usize) -> Self {
        let (heading, kind) = &table.columns[index];
        let cells = table.rows.iter().map(|row| display_width(&row[index].marked()));
        let widest_cell = cells.max().unwrap_or(0);
        Self { index, kind: *kind, width: widest_cell.max(display_width(heading)), widest_cell }
    }

    /// Its width when text is held to `most`. Of a figure, only the heading is text.
    fn narrowed(self, most: usize) -> usize {
        let least = if self.kind == Kind::Figure { self.widest_cell } else { 0 };
        self.width.min(most).max(least)
    }
}

fn total(columns: &[Column], most: usize) -> usize {
    columns.iter().map(|column| GAP + column.narrowed(most)).sum()
}

/// The table's lines. With no width, it has every column and every character.
pub fn lay_out(table: &Table, width: Option<usize>) -> String {
    let mut columns: Vec<_> = table.used().iter().map(|index| Column::new(table, *index)).collect();
    let Some(width) = width else {
        return draw(table, &columns, usize::MAX) + &footnotes(table, &columns, usize::MAX);
    };
    let heading = |column: &Column| &*table.columns[column.index].0;

    columns.retain(|column| !table.wide_only.contains(&heading(column)));
    for optional in table.optional {
        if total(&columns, EASY_WIDTH) > width {
            columns.retain(|column| heading(column) != *optional);
        }
    }
    let draw_part = |part: &Vec<Column>| {
        let most = (LEAST_WIDTH..=width).rev().find(|most| total(part, *most) <= width);
        draw(table, part, most.unwrap_or(LEAST_WIDTH))
    };
    parts(&columns, width).iter().map(draw_part).collect::<Vec<_>>().join("\n")
        + &footnotes(table, &columns, width)
}

fn footnotes(table: &Table, columns: &[Column], width: usize) -> String {
    let all = table.footnotes(&Vec::from_iter(columns.iter().map(|column| column.index)));
    let options = wrapping(width).initial_indent("  ").subsequent_indent("    ");
    all.iter().map(|footnote| textwrap::fill(footnote, &options) + "\n").collect()
}

/// One set of columns if they fit. Otherwise each further set begins with the first name again.
fn parts(columns: &[Column], width: usize) -> Vec<Vec<Column>> {
    let name = columns.iter().find(|column| column.kind == Kind::Name);
    let (mut parts, mut part) = (Vec::new(), Vec::new());
    for column in columns {
        if part.len() > 1 && total(&part, LEAST_WIDTH) + total(&[*column], LEAST_WIDTH) > width {
            let again = name.filter(|name| name.index != column.index).copied();
            parts.push(std::mem::replace(&mut part, Vec::from_iter(again)));
        }
        part.push(*column);
    }
    parts.push(part);
    parts
}

/// A column's heading and cells. Names wrap where two of them would otherwise look alike.
fn texts(table: &Table, column: Column, most: usize) -> Vec<String> {
    let width = column.narrowed(most);
    let whole: Vec<_> = table.rows.iter().map(|row| row[column.index].marked()).collect();
    let wrap = |text: &str| textwrap::fill(text, wrapping(width));
    let short: Vec<_> = whole.iter().map(|text| shorten(text, width)).collect();
    let stay_apart = HashSet::<_>::from_iter(&short).len() == HashSet::<_>::from_iter(&whole).len();
    let cells = match column.kind == Kind::Name && stay_apart {
        true => short,
        false => whole.iter().map(|text| wrap(text)).collect(),
    };
    [wrap(&table.columns[column.index].0)].into_iter().chain(cells).collect()
}

fn draw(table: &Table, columns: &[Column], most: usize) -> String {
    if columns.is_empty() {
        return String::new();
    }
    let texts: Vec<_> = columns.iter().map(|column| texts(table, *column, most)).collect();
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(presets::NOTHING);
    drawn.add_rows((0..=table.rows.len()).map(|row| texts.iter().map(move |texts| &texts[row])));
    for (shown, column) in drawn.column_iter_mut().zip(columns) {
        shown.set_padding((GAP as u16, 0));
        if column.kind == Kind::Figure {
            shown.set_cell_alignment(CellAlignment::Right);
        }
    }
    drawn.trim_fmt() + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;
    use Kind::{Figure, Name};

    fn table(names: [&str; 2], figures: usize) -> Table {
        let mut table =
            Table::new(&[&[("name", Name)], &*vec![("time", Figure); figures]].concat());
        for name in names {
            table.row([name].into_iter().chain(vec!["1.250 ms"; figures]));
        }
        table
    }

    #[test]
    fn a_table_fits_any_window_and_keeps_every_figure_whole() {
        let long = "宽字符".repeat(30);
        for (width, figures) in (40..120).flat_map(|width| [(width, 1), (width, 12)]) {
            let shown = lay_out(&table([&long, "b"], figures), Some(width));
            assert!(shown.lines().all(|line| display_width(line) <= width), "{width}:\n{shown}");
            assert_eq!(shown.matches("1.250 ms").count(), 2 * figures);
        }
        assert!(lay_out(&table([&long, "b"], 12), None).contains(&long));
    }

    #[test]
    fn names_that_differ_only_in_their_middles_stay_apart() {
        let [a, b] = [1, 2].map(|k| format!("tiled_product rows=64 k={k} columns=128 stages=4"));
        let shown = lay_out(&table([&a, &b], 1), Some(40));
        assert!(shown.contains("k=1") && shown.contains("k=2"), "{shown}");
        assert_eq!(shorten(&a, 13), "tiled_…ages=4");
    }
}
