//! One model's layers on several engines.

use std::collections::HashSet;
use std::fmt;

use kernmark_core::text::duration;
use kernmark_results::{AlignedRow, Alignment, TargetResult};

use crate::names::{backend, label, variant};
use crate::screen::Screen;
use crate::table::Kind::{Figure, Name};
use crate::table::{Cell, Table};

/// One of an alignment's tables.
pub struct Part {
    pub title: &'static str,
    /// How to read it.
    pub explanation: &'static str,
    pub table: Table,
}

/// A column of differences, and the pairs of targets that it takes the largest of.
struct Difference {
    heading: &'static str,
    pairs: Vec<[usize; 2]>,
}

impl Difference {
    /// Variants are compared on one backend and backends on one variant, so that no figure mixes both.
    fn all(targets: &[&TargetResult]) -> Vec<Self> {
        let among = |heading, is_alike: fn(&TargetResult, &TargetResult) -> bool| {
            let pairs = (0..targets.len()).flat_map(|a| (0..a).map(move |b| [a, b]));
            Self {
                heading,
                pairs: pairs.filter(|&[a, b]| is_alike(targets[a], targets[b])).collect(),
            }
        };
        let mut all = vec![
            among("variants differ by", |a, b| backend(a) == backend(b)),
            among("backends differ by", |a, b| variant(a) == variant(b)),
        ];
        all.retain(|own| !own.pairs.is_empty());
        if all.is_empty() { vec![among("targets differ by", |_, _| true)] } else { all }
    }

    /// The row with only the two targets that differ most.
    fn widest(&self, row: &AlignedRow) -> AlignedRow {
        let of_pair = |pair: &[usize; 2]| {
            let both = |all: &[Option<f64>]| pair.map(|column| *all.get(column)?).into();
            let mut two = AlignedRow::default();
            (two.mean_ns, two.spread_ns) = (both(&row.mean_ns), both(&row.spread_ns));
            two
        };
        let all = self.pairs.iter().map(of_pair);
        all.max_by(|a, b| a.difference_ns().total_cmp(&b.difference_ns())).unwrap_or_default()
    }
}

/// What a row holds, such as `Conv, fused: 3 nodes`.
fn contents(row: &AlignedRow) -> Cell {
    let operation = row.operation.clone().unwrap_or_default();
    match row.nodes.len() {
        0 => format!("{operation}, the engine's own").into(),
        1 => operation.into(),
        count => {
            Cell::short_for(format!("{operation}, fused: {count} nodes"), &row.nodes.join(", "))
        }
    }
}

/// One target's mean time, with its spread between iterations.
fn time(row: &AlignedRow, column: usize) -> Cell {
    let Some(&Some(mean_ns)) = row.mean_ns.get(column) else { return "-".into() };
    match row.spread_ns.get(column).copied().flatten().filter(|_| mean_ns > 0.0) {
        Some(spread_ns) => {
            format!("{} ±{:.0}%", duration(mean_ns), 100.0 * spread_ns / mean_ns).into()
        }
        None => duration(mean_ns).into(),
    }
}

fn difference(two: &AlignedRow) -> Cell {
    let mut cell = Cell::from(duration(two.difference_ns()));
    cell.footnote =
        two.is_within_spread().then_some(('*', "within the times' spread, so it may be noise"));
    cell
}

/// The largest difference first, but after all others those that are within their spread.
fn differences(
    rows: &[AlignedRow],
    targets: &[&TargetResult],
    holds: fn(&AlignedRow) -> Cell,
) -> Table {
    let (labels, kinds) =
        (Vec::from_iter(targets.iter().map(|own| label(own))), Difference::all(targets));
    let figures = labels.iter().map(|own| &**own).chain(kinds.iter().map(|own| own.heading));
    let columns = [("name", Name)].into_iter().chain(figures.map(|own| (own, Figure)));
    let mut table = Table::new(&Vec::from_iter(columns.chain([("holds", Name)])));
    table.optional = &["holds"];

    let widest = |row| Vec::from_iter(kinds.iter().map(|kind| kind.widest(row)));
    let mut rows: Vec<_> = rows.iter().map(|row| (row, widest(row))).collect();
    let largest_ns =
        |all: &[AlignedRow]| all.iter().map(AlignedRow::difference_ns).fold(0.0, f64::max);
    rows.sort_by(|a, b| largest_ns(&b.1).total_cmp(&largest_ns(&a.1)));
    rows.sort_by_key(|(_, widest)| widest.iter().all(AlignedRow::is_within_spread));
    for (row, widest) in rows {
        let times = (0..targets.len()).map(|column| time(row, column));
        let figures = times.chain(widest.iter().map(difference));
        table.row([row.name.clone().into()].into_iter().chain(figures).chain([holds(row)]));
    }
    table
}

/// The parts of each operation that is charged with layers of another kind.
fn charges(charged: &[AlignedRow], targets: &[&TargetResult]) -> Table {
    let labels: Vec<_> = targets.iter().map(|own| label(own)).collect();
    let names = [("the engine's layers", Name), ("charged to", Name)].into_iter();
    let mut table =
        Table::new(&Vec::from_iter(names.chain(labels.iter().map(|own| (&**own, Figure)))));
    let foreign = charged.iter().filter(|row| row.operation.as_ref() != Some(&row.name));
    let mixed: HashSet<_> = foreign.map(|row| &row.operation).collect();
    for row in charged.iter().filter(|row| mixed.contains(&row.operation)) {
        let times = (0..targets.len()).map(|column| time(row, column));
        table.row([row.name.clone().into(), row.operation.clone().into()].into_iter().chain(times));
    }
    table
}

/// The rows, their sums, and what the sums hold. There are none if `row` does not know a target's id.
pub fn parts<'a>(aligned: &Alignment, row: impl Fn(&str) -> Option<&'a TargetResult>) -> Vec<Part> {
    let targets: Option<Vec<_>> = aligned.targets.iter().map(|id| row(id)).collect();
    let Some(targets) = targets else { return Vec::new() };
    vec![
        Part {
            title: "aligned layers",
            explanation: "the largest difference first",
            table: differences(&aligned.rows, &targets, contents),
        },
        Part {
            title: "by operation",
            explanation: "with each fused group charged to its heaviest node",
            table: differences(&aligned.operations, &targets, |_| Cell::default()),
        },
        Part {
            title: "what those operations are charged with",
            explanation: "the longest first",
            table: charges(&aligned.charged, &targets),
        },
    ]
}

pub fn write(
    screen: &mut Screen<'_>,
    aligned: &Alignment,
    rows: &[TargetResult],
    top: usize,
) -> fmt::Result {
    for Part { title, explanation, mut table } in
        parts(aligned, |id| rows.iter().find(|row| row.id == id))
    {
        let rest = table.rows.len().saturating_sub(top);
        table.rows.truncate(top);
        screen.section(&format!("{title}, {explanation}"), &table)?;
        if rest > 0 {
            screen.indented(&format!("and {rest} more; --layers all shows them"))?;
        }
    }
    Ok(())
}
