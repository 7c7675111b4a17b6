//! The columns of kernmark's CSV files, and how text stands in their cells.

use kernmark_core::text::spreadsheet_text;
use serde_json::json;

use super::escape::{is_printable, printable_json};

/// How an attribute is written in a cell.
#[derive(Clone, Copy)]
pub(crate) enum Cell {
    Text,
    Number,
    /// Handles and addresses, which a spreadsheet would round if it took them for numbers.
    Hex,
    /// As a JSON array.
    List,
}

/// The columns after a span's own, each named by its path in the attributes.
pub(crate) const ATTRIBUTES: [(&str, Cell); 33] = [
    ("target", Cell::Text),
    ("operation", Cell::Text),
    ("nodes", Cell::List),
    ("process", Cell::Number),
    ("thread", Cell::Number),
    ("sequence", Cell::Number),
    ("displayed_sequence", Cell::Number),
    ("family", Cell::Text),
    ("arguments", Cell::Text),
    ("return_value", Cell::Text),
    ("correlation", Cell::Number),
    ("bytes", Cell::Number),
    ("address", Cell::Hex),
    ("direction", Cell::Text),
    ("source.index", Cell::Number),
    ("source.handle", Cell::Hex),
    ("source.name", Cell::Text),
    ("destination.index", Cell::Number),
    ("destination.handle", Cell::Hex),
    ("destination.name", Cell::Text),
    ("device.index", Cell::Number),
    ("device.handle", Cell::Hex),
    ("device.name", Cell::Text),
    ("queue_index", Cell::Number),
    ("queue_handle", Cell::Hex),
    ("stream", Cell::Number),
    ("kernel_handle", Cell::Hex),
    ("launch_ns", Cell::Number),
    ("workgroup_size", Cell::List),
    ("global_size", Cell::List),
    ("workgroup_items", Cell::Number),
    ("global_items", Cell::Number),
    ("dimension", Cell::Number),
];

/// The cell for a text, which neither a spreadsheet nor a terminal acts on.
///
/// A text with control characters becomes an apostrophe and a JSON string. No other text starts
/// that way, since the guard against formulas puts no apostrophe before a quote.
pub(crate) fn guard(text: &str) -> String {
    if is_printable(text) {
        return spreadsheet_text(text);
    }
    format!("'{}", printable_json(&json!(text).to_string()))
}

/// Undoes [`guard`].
pub(crate) fn unguard(cell: &str) -> serde_json::Result<String> {
    match cell.strip_prefix('\'') {
        Some(json) if json.starts_with('"') => serde_json::from_str(json),
        Some(text) => Ok(text.to_owned()),
        None => Ok(cell.to_owned()),
    }
}
