//! The table of two stored runs.

use std::collections::HashMap;
use std::fmt;

use kernmark_core::text::duration;
use kernmark_results::{Comparisons, Results};

use crate::notes::{self, note, ratio_cells};
use crate::table::Align::{Left, Right};
use crate::table::Table;

/// What `compare` found between these two runs.
pub fn comparisons(found: &Comparisons, runs: [&Results; 2]) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        let rows =
            runs.map(|run| run.results.iter().map(|row| (&row.id, row)).collect::<HashMap<_, _>>());
        let mut table = Table::new(&[
            ("target", Left),
            ("old", Right),
            ("new", Right),
            ("ratio", Right),
            ("95% interval", Left),
            ("verdict", Left),
        ]);
        for comparison in &found.comparisons {
            let times = rows.each_ref().map(|rows| {
                let row = rows.get(&comparison.candidate)?;
                let time = row
                    .time
                    .iter()
                    .chain(&row.host_time)
                    .find(|time| time.clock == comparison.clock)?;
                Some(duration(time.median_ns))
            });
            let id = [comparison.candidate.clone()];
            table.row(
                id.into_iter()
                    .chain(times.map(Option::unwrap_or_default))
                    .chain(ratio_cells(comparison)),
            );
        }
        write!(out, "{table}")?;
        let lists = [
            ("only in the old run", &found.only_old),
            ("only in the new run", &found.only_new),
            ("no longer works", &found.broken),
        ];
        for (label, ids) in lists {
            ids.iter().try_for_each(|id| note(out, label, id))?;
        }
        let own = found
            .comparisons
            .iter()
            .flat_map(|c| c.warnings.iter().map(|w| (c.candidate.clone(), w)));
        notes::warnings(out, own, found.comparisons.len())?;
        found.warnings.iter().try_for_each(|warning| note(out, "warning", &warning.message))?;
        notes::gate(out, found.gate.as_ref())
    })
}
