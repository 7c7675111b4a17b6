//! What steps spend on their `pack`, which is in no row's time.

use std::fmt;

use kernmark_core::text::{duration, four_digits};
use kernmark_results::Results;

use crate::names::{label, title};
use crate::screen::{Width, shown};
use crate::table::Kind::{Figure, Name};
use crate::table::Table;

/// A table of the targets that pack, or nothing.
pub fn packing(results: &Results, width: Width) -> impl fmt::Display {
    shown(width, move |screen| screen.section("packed once, untimed", &table(results)))
}

pub fn table(results: &Results) -> Table {
    let mut table =
        Table::new(&[("case", Name), ("target", Name), ("pack", Figure), ("in calls", Figure)]);
    for row in results.results.iter().filter(|row| !row.screened) {
        let (Some(pack_ns), Some(time)) = (row.pack_ns, &row.time) else { continue };
        table.row([
            title(row),
            label(row),
            duration(pack_ns),
            four_digits(pack_ns / time.median_ns),
        ]);
    }
    table
}
