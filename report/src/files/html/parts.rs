//! What every page is made of.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart;
use crate::table::{Align, Table};

/// A table with more rows can be filtered.
const FEW_ROWS: usize = 8;

/// A cell with more characters wraps.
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
    let used = table.used();
    let class = |column: usize, text: &str| match table.columns[column].1 {
        Align::Right => Some("right"),
        Align::Left => (text.len() > LONG_CELL).then_some("long"),
    };
    html! {
        @if !used.is_empty() {
            @if !title.is_empty() { h3 { (title) } }
            @if table.rows.len() > FEW_ROWS {
                input type="search" placeholder={ "Filter " (table.rows.len()) " rows" } aria-label="Filter the table";
            }
            .scroll { table {
                thead { tr { @for &column in &used { th class=[class(column, "")] { button { (table.columns[column].0) } } } } }
                tbody { @for row in &table.rows { tr { @for &column in &used { td class=[class(column, &row[column])] { (row[column]) } } } } }
            } }
        }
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
