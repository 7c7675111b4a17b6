//! One model's layers on several engines.

use std::fmt;

use kernmark_core::text::duration;
use kernmark_results::{AlignedRow, Alignment, TargetResult};

use crate::names::label;
use crate::screen::Screen;
use crate::table::Kind::{Figure, Name, Words};
use crate::table::Table;

/// What a row holds, such as `Conv, fused: 3 nodes`.
fn contents(row: &AlignedRow) -> String {
    let operation = row.operation.clone().unwrap_or_default();
    match row.nodes.len() {
        0 => format!("{operation}, the engine's own"),
        1 => operation,
        count => format!("{operation}, fused: {count} nodes"),
    }
}

/// One target's mean time, with its spread between iterations.
fn time(row: &AlignedRow, column: usize) -> String {
    let Some(&Some(mean_ns)) = row.mean_ns.get(column) else { return "-".into() };
    match row.spread_ns.get(column).copied().flatten().filter(|_| mean_ns > 0.0) {
        Some(spread_ns) => format!("{} ±{:.0}%", duration(mean_ns), 100.0 * spread_ns / mean_ns),
        None => duration(mean_ns),
    }
}

fn table(rows: &[AlignedRow], labels: &[String], holds: fn(&AlignedRow) -> String) -> Table {
    let times = labels.iter().map(|name| (&**name, Figure));
    let rest = [("difference", Figure), ("", Words), ("holds", Name)];
    let mut table =
        Table::new(&Vec::from_iter([("name", Name)].into_iter().chain(times).chain(rest)));
    table.optional = &["holds"];
    for row in rows {
        let times = (0..labels.len()).map(|column| time(row, column));
        let doubt = if row.is_within_spread() { "within spread" } else { "" };
        let rest = [duration(row.difference_ns()), doubt.into(), holds(row)];
        table.row([row.name.clone()].into_iter().chain(times).chain(rest));
    }
    table
}

/// The rows, and their roll-up, with a column for each of `labels`.
pub fn tables(aligned: &Alignment, labels: &[String]) -> [(&'static str, Table); 2] {
    [
        ("aligned layers", table(&aligned.rows, labels, contents)),
        ("by operation", table(&aligned.operations, labels, |_| String::new())),
    ]
}

pub fn write(
    screen: &mut Screen<'_>,
    aligned: &Alignment,
    rows: &[TargetResult],
    top: usize,
) -> fmt::Result {
    let named = |id: &String| rows.iter().find(|row| row.id == *id).map_or(id.clone(), label);
    let labels: Vec<_> = aligned.targets.iter().map(named).collect();
    for (title, mut table) in tables(aligned, &labels) {
        let rest = table.rows.len().saturating_sub(top);
        table.rows.truncate(top);
        screen.section(&format!("{title}, the largest difference first"), &table)?;
        if rest > 0 {
            screen.indented(&format!("and {rest} more; --layers all shows them"))?;
        }
    }
    Ok(())
}
