//! The table of two stored runs.

use std::collections::HashMap;
use std::fmt;

use kernmark_results::{Comparisons, Results};

use crate::screen::{Width, shown};
use crate::table::Kind::{Figure, Name};
use crate::table::{Cell, Table};
use crate::{change, notes, warnings};

/// What `compare` found between these two runs.
pub fn comparisons(found: &Comparisons, runs: [&Results; 2], width: Width) -> impl fmt::Display {
    shown(width, move |screen| {
        let rows =
            runs.map(|run| run.results.iter().map(|row| (&row.id, row)).collect::<HashMap<_, _>>());
        let figures = ["old", "new"].into_iter().chain(change::HEADINGS).map(|own| (own, Figure));
        let mut table = Table::new(&Vec::from_iter([("target", Name)].into_iter().chain(figures)));
        table.wide_only = &["ratio", "its interval"];
        for comparison in &found.comparisons {
            let times = rows.each_ref().map(|rows| {
                let row = rows.get(&comparison.candidate)?;
                row.time.iter().chain(&row.host_time).find(|time| time.clock == comparison.clock)
            });
            let id = [Some(comparison.candidate.clone())];
            let shown = id.into_iter().chain(times.map(|time| time.map(notes::time)));
            table.row(shown.map(Cell::from).chain(change::cells_beside(comparison, times)));
        }
        screen.table(&table)?;
        let lists = [
            ("only in the old run", &found.only_old),
            ("only in the new run", &found.only_new),
            ("no longer works", &found.broken),
        ];
        for (label, ids) in lists {
            ids.iter().try_for_each(|id| screen.note(label, id))?;
        }
        let own = found
            .comparisons
            .iter()
            .flat_map(|c| c.warnings.iter().map(|w| (c.candidate.clone(), w)));
        warnings::write(screen, own, found.comparisons.len())?;
        for warning in &found.warnings {
            screen.note("warning", &warnings::with_remedy(warning))?;
        }
        found
            .gate
            .iter()
            .try_for_each(|gate| screen.sentence(&format!("gate: {}", notes::gate(gate))))
    })
}
