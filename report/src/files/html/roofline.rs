//! Results under their devices' ceilings.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use kernmark_core::text::{four_digits, quantity};
use kernmark_results::{Ceiling, Results, TargetResult};
use maud::{Markup, html};

use super::chart::{Axis, Point, Series, plot};
use super::figures::{MOST_SERIES, cut, grid};
use super::parts::table;
use crate::names::{Namer, axes, backend, variant, with_workload};
use crate::notes;
use crate::table::Kind::{Figure, Name, Words};
use crate::table::{Cell, Table};

const NO_CEILING: &str = "No ceiling is known for its device and type. `kernmark peak` measures those of f32 and f64 for later runs.";

/// A result or a layer, at its operations for each byte and in each second.
struct Placed<'a> {
    name: String,
    point: (f64, f64),
    note: Point,
    ceiling: &'a Ceiling,
}

/// One level of memory's slope, and the flat that it meets.
struct Roof {
    name: String,
    bandwidth: f64,
    rate: f64,
}

/// A chart for each device and count of threads, the ceilings' values, and why others have no point.
pub fn section(results: &Results) -> Markup {
    let timed = results.results.iter().filter(|row| row.time.is_some() && !row.screened);
    let mut charts: IndexMap<String, Vec<Placed<'_>>> = IndexMap::new();
    let mut absent: IndexMap<_, Vec<_>> = IndexMap::new();
    for row in timed.clone() {
        match Vec::from_iter(placed(row).into_iter().chain(placed_layers(row))) {
            none if none.is_empty() => absent.entry(why_absent(row)).or_default().push(row),
            some => charts.entry(device(row)).or_default().extend(some),
        }
    }
    let (mut reasons, namer) =
        (Table::new(&[("targets", Name), ("why", Words)]), Namer::new(&results.results));
    for (why, rows) in absent {
        reasons.row([Cell::targets(&namer.names(&rows)), why.into()]);
    }
    html! {
        (grid(charts, |(title, placed)| chart(title, &placed)))
        (table("Ceilings", &ceilings(timed)))
        (table("Not on a roofline", &reasons))
    }
}

fn device(row: &TargetResult) -> String {
    let threads = row.threads.map(|threads| format!(" ×{threads}")).unwrap_or_default();
    format!("{}: {}{threads}", backend(row), row.device)
}

fn why_absent(row: &TargetResult) -> &'static str {
    let rates = row.throughput.clone().unwrap_or_default();
    let has_counts = row.layers.iter().any(|layer| layer.flops.is_some() && layer.bytes.is_some());
    match (rates.bytes_per_second, rates.flops_per_second) {
        _ if row.model.is_some() && row.layers.is_empty() => {
            "A model's layers are placed under --profile."
        }
        _ if row.model.is_some() && !has_counts => {
            "The bytes and operations of its layers are not known."
        }
        _ if row.model.is_some() => NO_CEILING,
        (None, None) => {
            "Its work is not declared. Give its bytes and flops, in a manifest under [work]."
        }
        (None, _) => "Its work has no bytes, so only its arithmetic is held to a ceiling.",
        (_, None) => "Its work has no flops, so only its bandwidth is held to a ceiling.",
        _ => NO_CEILING,
    }
}

fn placed(row: &TargetResult) -> Option<Placed<'_>> {
    let (rates, time) = row.throughput.as_ref().zip(row.time.as_ref())?;
    let (flops, bytes) = rates.flops_per_second.zip(rates.bytes_per_second)?;
    let case = axes(row, |name| !row.variant_axes.contains(name));
    let rate = notes::as_known(time, flops, |rate| quantity(rate, "FLOP/s"));
    let figures = [case.trim(), &rate, &notes::ceiling_of(row)?].join(", ");
    Some(Placed {
        name: with_workload(row, variant(row)),
        point: (flops / bytes, flops),
        note: Point {
            label: case.trim().into(),
            figures: Some(figures.trim_start_matches(", ").into()),
            ..Point::default()
        },
        ceiling: row.ceiling.as_ref()?,
    })
}

fn placed_layers(row: &TargetResult) -> impl Iterator<Item = Placed<'_>> {
    row.layers.iter().filter_map(|layer| {
        let ((flops, bytes), ceiling) = layer.flops.zip(layer.bytes).zip(layer.ceiling.as_ref())?;
        let rate = flops / layer.mean_ns * 1e9;
        let share = notes::ceiling(ceiling, [layer.bytes, layer.flops]);
        let figures = Some(format!("{}, {}, {share}", layer.name, quantity(rate, "FLOP/s")));
        Some(Placed {
            name: with_workload(row, variant(row)),
            point: (flops / bytes, rate),
            note: Point { figures, ..Point::default() },
            ceiling,
        })
    })
}

/// Each ceiling that a row or a layer was held to.
fn ceilings<'a>(rows: impl Iterator<Item = &'a TargetResult>) -> Table {
    let mut all = BTreeSet::new();
    for row in rows {
        for ceiling in row.ceiling.iter().chain(row.layers.iter().flat_map(|layer| &layer.ceiling))
        {
            let bandwidth = ceiling.bytes_per_second.map(|rate| quantity(rate, "B/s"));
            let arithmetic = ceiling.flops_per_second.map(|rate| quantity(rate, "FLOP/s"));
            all.insert([Some(device(row)), Some(level(ceiling)), bandwidth, arithmetic]);
        }
    }
    let mut table = Table::new(&[
        ("device", Name),
        ("data in", Name),
        ("bandwidth", Figure),
        ("arithmetic", Figure),
    ]);
    all.into_iter().for_each(|cells| table.row(cells));
    table
}

fn level(ceiling: &Ceiling) -> String {
    ceiling.cache.clone().unwrap_or("memory".into())
}

fn roofs(placed: &[Placed<'_>]) -> Vec<Roof> {
    let bits = |Placed { ceiling, .. }: &Placed<'_>| {
        Some((
            level(ceiling),
            ceiling.bytes_per_second?.to_bits(),
            ceiling.flops_per_second?.to_bits(),
        ))
    };
    let roof = |(name, bandwidth, rate)| Roof {
        name,
        bandwidth: f64::from_bits(bandwidth),
        rate: f64::from_bits(rate),
    };
    placed.iter().filter_map(bits).collect::<BTreeSet<_>>().into_iter().map(roof).collect()
}

fn chart(title: String, placed: &[Placed<'_>]) -> Markup {
    let mut points: IndexMap<&String, Vec<_>> = IndexMap::new();
    for own in placed {
        points.entry(&own.name).or_default().push((own.point, own.note.clone()));
    }
    let marks = |(name, mut placed): (&String, Vec<(_, Point)>)| {
        // A lone point is told from the others by its series, and not by its case.
        if let [(_, only)] = &mut placed[..] {
            only.label.clone_from(name);
        }
        let (points, notes) = placed.into_iter().unzip();
        Series { name: name.clone(), points, notes, has_marks: true, ..Series::default() }
    };
    let mut all: Vec<_> = points.into_iter().map(marks).collect();
    let title = cut(title, &mut all, MOST_SERIES);

    let roofs = roofs(placed);
    let ridges = roofs.iter().map(|roof| roof.rate / roof.bandwidth);
    let intensities = placed.iter().map(|own| own.point.0).chain(ridges);
    let low = intensities.clone().fold(f64::MAX, f64::min) / 3.0;
    let high = intensities.fold(0.0, f64::max) * 3.0;
    let guide = |points, caption| Series { points, caption, ..Series::default() };
    let mut flats = BTreeSet::new();
    for Roof { name, bandwidth, rate } in roofs {
        let ridge = (rate / bandwidth, rate);
        let flat =
            if flats.insert(rate.to_bits()) { quantity(rate, "FLOP/s") } else { String::new() };
        all.push(guide(vec![(high, rate), ridge], flat));
        all.push(guide(
            vec![(low, low * bandwidth), ridge],
            format!("{name} {}", quantity(bandwidth, "B/s")),
        ));
    }
    let x = Axis("operations for each byte", four_digits, true);
    plot(&title, x, Axis("FLOP/s", |rate| quantity(rate, ""), true), &all)
}
