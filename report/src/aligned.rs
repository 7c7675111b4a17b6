//! One model's layers on several engines.

use std::fmt::{self, Write};

use kernmark_core::text::duration;
use kernmark_results::{AlignedRow, Alignment, TargetResult};

use crate::names::label;
use crate::table::Align::{Left, Right};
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

/// The rows, and their roll-up, with a column for each of `labels`.
pub fn tables(aligned: &Alignment, labels: &[String]) -> [(&'static str, Table); 2] {
    [("aligned layers", &aligned.rows, true), ("by operation", &aligned.operations, false)].map(
        |(title, lines, is_detailed)| {
            let times = labels.iter().map(|name| (&**name, Right));
            let mut table = Table::new(
                &times
                    .chain([("difference", Right), ("name", Left), ("holds", Left)])
                    .collect::<Vec<_>>(),
            );
            for line in lines {
                let times = line.mean_ns.iter().map(|ns| ns.map_or("-".into(), duration));
                let holds = if is_detailed { contents(line) } else { String::new() };
                table.row(times.chain([duration(line.difference_ns()), line.name.clone(), holds]));
            }
            (title, table)
        },
    )
}

pub fn write(
    out: &mut dyn Write,
    aligned: &Alignment,
    rows: &[TargetResult],
    top: usize,
) -> fmt::Result {
    let named = |id: &String| rows.iter().find(|row| row.id == *id).map_or(id.clone(), label);
    for (title, mut table) in
        tables(aligned, &aligned.targets.iter().map(named).collect::<Vec<_>>())
    {
        let rest = table.rows.len().saturating_sub(top);
        table.rows.truncate(top);
        write!(out, "\n{title}, the largest difference first\n{table}")?;
        if rest > 0 {
            writeln!(out, "  and {rest} more; --layers all shows them")?;
        }
    }
    Ok(())
}
