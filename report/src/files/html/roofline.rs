//! Results under their devices' ceilings.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use kernmark_core::text::{four_digits, quantity};
use kernmark_results::{Ceiling, Results, TargetResult};
use maud::{Markup, html};

use super::chart::{Axis, Series, plot};
use super::figures::{MOST_SERIES, cut, grid};
use crate::names::{backend, variant};

/// A result or a layer, at its operations for each byte and in each second.
struct Placed<'a> {
    name: String,
    point: (f64, f64),
    ceiling: &'a Ceiling,
}

/// One level of memory's slope, and the flat that it meets.
struct Roof {
    name: String,
    bandwidth: f64,
    rate: f64,
}

/// A chart for each device and count of threads, with a roof for each level of memory that is used.
pub fn charts(results: &Results) -> Markup {
    let mut charts: IndexMap<String, Vec<Placed<'_>>> = IndexMap::new();
    for row in results.results.iter().filter(|row| !row.screened) {
        let threads = row.threads.map(|threads| format!(" ×{threads}")).unwrap_or_default();
        let title = format!("{}: {}{threads}", backend(row), row.device);
        charts.entry(title).or_default().extend(placed(row));
    }
    charts.retain(|_, placed| !placed.is_empty());
    grid(charts, |(title, placed)| chart(title, &placed))
}

fn placed(row: &TargetResult) -> impl Iterator<Item = Placed<'_>> {
    let rates = row.throughput.iter();
    let whole = rates.map(|own| (own.flops_per_second, own.bytes_per_second, 1.0, &row.ceiling));
    let layers =
        row.layers.iter().map(|own| (own.flops, own.bytes, 1e9 / own.mean_ns, &own.ceiling));
    whole.chain(layers).filter_map(|(flops, bytes, per_second, ceiling)| {
        Some(Placed {
            name: format!("{} {}", row.workload, variant(row)),
            point: (flops? / bytes?, flops? * per_second),
            ceiling: ceiling.as_ref()?,
        })
    })
}

fn roofs(placed: &[Placed<'_>]) -> Vec<Roof> {
    let bits = |Placed { ceiling, .. }: &Placed<'_>| {
        let name = ceiling.cache.clone().unwrap_or("memory".into());
        Some((name, ceiling.bytes_per_second?.to_bits(), ceiling.flops_per_second?.to_bits()))
    };
    let roof = |(name, bandwidth, rate)| Roof {
        name,
        bandwidth: f64::from_bits(bandwidth),
        rate: f64::from_bits(rate),
    };
    placed.iter().filter_map(bits).collect::<BTreeSet<_>>().into_iter().map(roof).collect()
}

fn chart(title: String, placed: &[Placed<'_>]) -> Markup {
    let mut points: IndexMap<String, Vec<_>> = IndexMap::new();
    placed.iter().for_each(|own| points.entry(own.name.clone()).or_default().push(own.point));
    let marks = |(name, points)| Series { name, points, has_marks: true, ..Series::default() };
    let mut all: Vec<_> = points.into_iter().map(marks).collect();
    let title = cut(title, &mut all, MOST_SERIES);

    let roofs = roofs(placed);
    let ridges = roofs.iter().map(|roof| roof.rate / roof.bandwidth);
    let intensities = placed.iter().map(|own| own.point.0).chain(ridges);
    let low = intensities.clone().fold(f64::MAX, f64::min) / 3.0;
    let high = intensities.fold(0.0, f64::max) * 3.0;
    let mut legend = Vec::new();
    for Roof { name, bandwidth, rate } in roofs {
        let [slope, flat] = [quantity(bandwidth, "B/s"), quantity(rate, "FLOP/s")];
        legend.push(format!("{name} {slope}, up to arithmetic {flat}"));
        let points = vec![(low, low * bandwidth), (rate / bandwidth, rate), (high, rate)];
        all.push(Series { points, caption: name, ..Series::default() });
    }
    let x = Axis("operations for each byte", four_digits, true);
    let y = Axis("FLOP/s", |rate| quantity(rate, ""), true);
    html! { div { (plot(&title, x, y, &all)) @if !legend.is_empty() { p.soft { "Roofs: " (legend.join("; ")) } } } }
}
