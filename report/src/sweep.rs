//! What tuning found, and how a run was split.

use kernmark_results::{Best, Results};

use crate::cases::Cases;
use crate::names::{backend, variant};
use crate::notes;
use crate::table::Kind::{Figure, Name, Words};
use crate::table::{Cell, Table};

/// The best configuration of each case and device.
pub(crate) fn table(cases: &Cases<'_>) -> Table {
    let mut table = Table::new(&[
        ("case", Name),
        ("backend", Name),
        ("best", Name),
        ("time", Figure),
        ("tried", Figure),
        ("failed", Figure),
        ("cannot be told from it", Words),
    ]);
    table.optional = &["failed", "tried"];
    for best in &cases.results.sweep.best {
        let Best { id, ties, close, configurations, failed, .. } = best;
        let Some(row) = cases.row(id) else { continue };
        let names: Vec<_> = ties.iter().filter_map(|id| cases.row(id)).map(variant).collect();
        let mut near = Cell::list(&names);
        if !close.is_empty() {
            let separator = if ties.is_empty() { "" } else { "; " };
            let screened: Vec<_> =
                close.iter().filter_map(|id| cases.row(id)).map(variant).collect();
            near = Cell::short_for(
                format!("{}{separator}{} that were only screened", near.text, close.len()),
                &format!("{}{separator}only screened: {}", names.join(", "), screened.join(", ")),
            );
        }
        table.row([
            best.case.clone().into(),
            backend(row).into(),
            variant(row).into(),
            row.time.as_ref().map(notes::time).into(),
            configurations.to_string().into(),
            failed.to_string().into(),
            near,
        ]);
    }
    table
}

/// The shards that a merged run lacks, in words.
pub fn gaps(results: &Results) -> Option<String> {
    let named = |(numbers, fault): (&Vec<usize>, &str)| {
        let list = numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        (!numbers.is_empty()).then(|| format!("{fault}: {list}"))
    };
    let all = [(&results.sweep.missing, "missing"), (&results.sweep.unfinished, "unfinished")];
    let gaps = all.into_iter().filter_map(named).collect::<Vec<_>>().join("; ");
    (!gaps.is_empty()).then(|| format!("of {} shards, {gaps}", results.sweep.shards.unwrap_or(0)))
}
