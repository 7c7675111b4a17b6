//! The table of ceilings.

use std::fmt;

use kernmark_core::text::quantity;
use kernmark_results::Peaks;

use crate::screen::{Width, shown};
use crate::table::Kind::{Figure, Name};
use crate::table::Table;
use crate::warnings;

/// A line for each device and count of threads.
pub fn peaks(found: &Peaks, width: Width) -> impl fmt::Display {
    shown(width, move |screen| {
        let levels = found.peaks.iter().map(|peak| &peak.caches).max_by_key(|caches| caches.len());
        let figures = ["threads", "f32", "f64", "memory"]
            .into_iter()
            .chain(levels.into_iter().flatten().map(|level| &*level.name));
        let columns: Vec<_> = [("backend", Name), ("device", Name)]
            .into_iter()
            .chain(figures.map(|name| (name, Figure)))
            .collect();
        let mut table = Table::new(&columns);
        for peak in &found.peaks {
            let names = [
                peak.backend.clone(),
                peak.device.clone(),
                peak.threads.map(|threads| threads.to_string()).unwrap_or_default(),
            ];
            let rates = [peak.flops_per_second.f32, peak.flops_per_second.f64]
                .map(|rate| rate.map(|rate| quantity(rate, "FLOP/s")).unwrap_or_default());
            let bandwidths = [peak.bytes_per_second]
                .into_iter()
                .chain(peak.caches.iter().map(|level| level.bytes_per_second));
            table.row(
                names.into_iter().chain(rates).chain(bandwidths.map(|rate| quantity(rate, "B/s"))),
            );
        }
        screen.table(&table)?;
        let warnings = found
            .peaks
            .iter()
            .flat_map(|peak| peak.warnings.iter().map(|warning| (peak.backend.clone(), warning)));
        warnings::write(screen, warnings, found.peaks.len())
    })
}
