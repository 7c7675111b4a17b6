//! One model's layers on several engines.

use std::fmt::{self, Write};

use kernmark_bench_harness::{AlignedRow, Alignment, TargetResult};
use kernmark_core::text::duration;

use crate::run::label;
use crate::table::Align::{Left, Right};
use crate::table::Table;

/// What a row holds, such as `Conv, fused: 3 nodes`.
pub fn contents(row: &AlignedRow) -> String {
    let operation = row.operation.clone().unwrap_or_default();
    match row.nodes.len() {
        0 => format!("{operation}, the engine's own"),
        1 => operation,
        count => format!("{operation}, fused: {count} nodes"),
    }
}

pub fn tables(
    out: &mut dyn Write,
    aligned: &Alignment,
    rows: &[TargetResult],
    top: usize,
) -> fmt::Result {
    let named = |id: &String| rows.iter().find(|row| row.id == *id).map_or(id.clone(), label);
    let columns: Vec<_> = aligned.targets.iter().map(named).collect();
    for (title, lines, is_detailed) in
        [("aligned layers", &aligned.rows, true), ("by operation", &aligned.operations, false)]
    {
        let times = columns.iter().map(|name| (&**name, Right));
        let mut table = Table::new(
            &times
                .chain([("difference", Right), ("name", Left), ("holds", Left)])
                .collect::<Vec<_>>(),
        );
        for line in lines.iter().take(top) {
            let times = line.mean_ns.iter().map(|ns| ns.map_or("-".into(), duration));
            let holds = if is_detailed { contents(line) } else { String::new() };
            table.row(times.chain([duration(line.difference_ns()), line.name.clone(), holds]));
        }
        write!(out, "\n{title}, the largest difference first\n{table}")?;
        if lines.len() > top {
            writeln!(out, "  and {} more; --layers all shows them", lines.len() - top)?;
        }
    }
    Ok(())
}
