//! What tuning found, and how a run was split.

use std::collections::HashMap;
use std::fmt::{self, Write};

use kernmark_core::text::duration;
use kernmark_results::{Best, Results, TargetResult};

use crate::names::{backend, variant};
use crate::notes::{note, some_of};
use crate::table::Align::{Left, Right};
use crate::table::Table;

pub(crate) type Rows<'a> = HashMap<&'a str, &'a TargetResult>;

pub(crate) fn by_id(results: &Results) -> Rows<'_> {
    results.results.iter().map(|row| (&*row.id, row)).collect()
}

/// The best configuration of each case and device.
pub(crate) fn table(results: &Results) -> Table {
    let rows = by_id(results);
    let mut table = Table::new(&[
        ("case", Left),
        ("backend", Left),
        ("best", Left),
        ("time", Right),
        ("tried", Right),
        ("failed", Right),
        ("cannot be told from it", Left),
    ]);
    for (best, row) in
        results.sweep.best.iter().filter_map(|best| Some((best, *rows.get(&*best.id)?)))
    {
        let Best { ties, close, configurations, failed, .. } = best;
        let mut near = some_of(
            &ties
                .iter()
                .filter_map(|id| rows.get(&**id))
                .map(|row| variant(row))
                .collect::<Vec<_>>(),
        );
        if !close.is_empty() {
            near += &format!(
                "{}{} that were only screened",
                if ties.is_empty() { "" } else { "; " },
                close.len()
            );
        }
        let time = row.time.as_ref().map(|time| duration(time.median_ns)).unwrap_or_default();
        table.row([
            best.case.clone(),
            backend(row).into(),
            variant(row),
            time,
            configurations.to_string(),
            failed.to_string(),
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

pub(crate) fn summary(out: &mut dyn Write, results: &Results) -> fmt::Result {
    if !results.sweep.best.is_empty() {
        writeln!(out, "best configurations\n{}", table(results))?;
    }
    gaps(results).iter().try_for_each(|gaps| note(out, "warning", gaps))?;
    results.sweep.warnings.iter().try_for_each(|warning| note(out, "warning", &warning.message))
}
