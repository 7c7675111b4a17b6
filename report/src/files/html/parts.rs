//! What every page is made of.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart;
use crate::table::{Kind, Table};

/// A table with more rows can be filtered.
const FEW_ROWS: usize = 8;

/// A narrow window gives a cell with more characters the room to be read.
const LONG_CELL: usize = 60;

pub fn document(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
                link rel="icon" href="data:,";
                title { "kernmark: " (title) }
                style { (PreEscaped(include_str!("page.css"))) (PreEscaped(chart::colours())) }
            }
            body { (body) script { (PreEscaped(include_str!("page.js"))) } }
        }
    };
    page.into_string()
}

/// Nothing, for an empty table.
pub fn table(title: &str, table: &Table) -> Markup {
    let mut used = table.used();
    let kind = |column: usize| table.columns[column].1;
    // A name comes first, where a narrow window still shows it.
    if let Some(first_name) = used.iter().position(|column| kind(*column) == Kind::Name) {
        used[..=first_name].rotate_right(1);
    }
    let class = |column: usize| match kind(column) {
        Kind::Name => "name",
        Kind::Words => "words",
        Kind::Figure => "figure",
    };
    html! {
        @if !used.is_empty() { .table {
            @if !title.is_empty() { h3 { (title) } }
            @if table.rows.len() > FEW_ROWS {
                // Otherwise a browser puts the text back after Back, and leaves the rows unfiltered.
                input type="search" autocomplete="off" placeholder={ "Filter " (table.rows.len()) " rows" } aria-label="Filter the table";
                p.soft.none hidden { "No row matches." }
            }
            .scroll { table {
                thead { tr { @for &column in &used { th class=(class(column)) { button { (table.columns[column].0) } } } } }
                tbody { @for row in &table.rows { tr { @for &column in &used {
                    @let cell = &row[column];
                    td.(class(column)).long[cell.text.len() > LONG_CELL] data-value=[cell.value] title=[&cell.full] { (cell.text) }
                } } } }
            } }
        } }
    }
}

/// Nothing, for a section with no contents.
pub fn section(title: &str, explanation: &str, contents: Markup) -> Markup {
    html! {
        @if !contents.0.is_empty() {
            section data-title=(title) { h2 { (title) } @if !explanation.is_empty() { p.soft { (explanation) } } (contents) }
        }
    }
}
