//! The tables of ceilings.

use std::fmt;

use kernmark_core::text::quantity;
use kernmark_results::{Peak, Peaks};

use crate::screen::{Width, shown};
use crate::table::Kind::Figure;
use crate::table::Table;
use crate::warnings;

/// A table for each device, with a line for each count of threads.
pub fn peaks(found: &Peaks, width: Width) -> impl fmt::Display {
    shown(width, move |screen| {
        for peaks in found.peaks.chunk_by(|a, b| (&a.backend, &a.device) == (&b.backend, &b.device))
        {
            screen.line(&format!("{}: {}", peaks[0].backend, peaks[0].device))?;
            screen.table(&table(peaks))?;
            let all = peaks.iter().flat_map(|peak| &peak.warnings);
            warnings::write(screen, all.map(|warning| (String::new(), warning)), 1)?;
        }
        Ok(())
    })
}

fn table(peaks: &[Peak]) -> Table {
    let levels = peaks.iter().map(|peak| &peak.caches).max_by_key(|caches| caches.len());
    let levels = levels.into_iter().flatten().map(|level| &*level.name);
    let headings = ["threads", "f32", "f64", "memory"].into_iter().chain(levels);
    let mut table = Table::new(&headings.map(|name| (name, Figure)).collect::<Vec<_>>());
    for peak in peaks {
        let threads = peak.threads.map(|threads| threads.to_string());
        let rates = [peak.flops_per_second.f32, peak.flops_per_second.f64];
        let rates = rates.map(|rate| Some(quantity(rate?, "FLOP/s")));
        let of_caches = peak.caches.iter().map(|level| level.bytes_per_second);
        let bandwidths = [peak.bytes_per_second].into_iter().chain(of_caches);
        let bandwidths = bandwidths.map(|rate| Some(quantity(rate, "B/s")));
        table.row([threads].into_iter().chain(rates).chain(bandwidths));
    }
    table
}
