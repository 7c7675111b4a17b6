//! The table with a row for each target.

use kernmark_core::text::{duration, four_digits, quantity, time_unit};
use kernmark_core::{Cache, Values};
use kernmark_results::{Comparison, Status, TargetResult, Throughput, Time};

use crate::cases::Cases;
use crate::names::{backend, variant};
use crate::table::Kind::{Figure, Name, Words};
use crate::table::{Cell, Kind, Table};
use crate::{change, notes};

type Column = (&'static str, Kind, fn(&TargetResult) -> Cell);

/// The verdict stands between these and [`AFTER_VERDICT`].
const BEFORE_VERDICT: &[Column] = &[
    ("variant", Name, |row| variant(row).into()),
    ("backend", Name, |row| backend_and_threads(row).into()),
    ("check", Words, |row| check(row).into()),
    ("time", Figure, |row| {
        row.time.as_ref().map(|time| Cell::sorted_by(notes::time(time), time.median_ns)).into()
    }),
    ("±", Figure, |row| {
        row.time.as_ref().and_then(notes::reach).map(notes::reach_in_percent).into()
    }),
    ("memory", Figure, |row| row.call_memory_bytes.map(notes::size).into()),
];

const AFTER_VERDICT: &[Column] = &[
    ("first token", Figure, |row| {
        row.generation.as_ref().map(|own| duration(own.first_token_ns)).into()
    }),
    ("tokens/s", Figure, |row| {
        row.generation.as_ref().and_then(|own| own.tokens_per_second).map(four_digits).into()
    }),
    ("launch", Figure, |row| row.launch_ns.map(duration).into()),
    ("bandwidth", Figure, |row| rate(row, |own| own.bytes_per_second, "B/s")),
    ("arithmetic", Figure, |row| rate(row, |own| own.flops_per_second, "FLOP/s")),
    ("samples/s", Figure, |row| count(row, |own| own.samples_per_second)),
    ("inferences/s", Figure, |row| count(row, |own| own.inferences_per_second)),
    ("of ceiling", Figure, |row| notes::ceiling_of(row).into()),
    ("mode", Words, |row| unusual_mode(row).into()),
    ("values", Words, |row| unusual_values(row).into()),
    ("95% interval", Figure, |row| row.time.as_ref().and_then(interval).into()),
    ("mean", Figure, |row| {
        row.time.as_ref().map(|time| notes::as_known(time, time.mean_ns, duration)).into()
    }),
    ("first run", Figure, |row| row.first_run_ns.map(duration).into()),
];

pub fn table<'a>(rows: impl Iterator<Item = &'a TargetResult>, cases: &Cases<'_>) -> Table {
    let headings = |columns: &'static [Column]| columns.iter().map(|own| (own.0, own.1));
    let of_verdict = change::HEADINGS.map(|heading| (heading, Figure));
    let all = headings(BEFORE_VERDICT).chain(of_verdict).chain(headings(AFTER_VERDICT));
    let mut table = Table::new(&all.collect::<Vec<_>>());
    table.wide_only = &["ratio", "its interval", "95% interval", "mean", "first run"];
    table.optional = &[
        "inferences/s",
        "mode",
        "bandwidth",
        "within",
        "arithmetic",
        "of ceiling",
        "samples/s",
        "±",
        "launch",
        "memory",
    ];
    for row in rows {
        let beside_times = |comparison: &Comparison| {
            let baseline = cases.row(&comparison.baseline).and_then(|own| own.time.as_ref());
            change::cells_beside(comparison, [baseline, row.time.as_ref()])
        };
        let mut verdict = cases.comparison(row).map(beside_times).unwrap_or_default();
        if verdict[0].text.is_empty() && cases.is_baseline(row) {
            verdict[0] = Cell::sorted_by("baseline".into(), 1.0);
        }
        let cells = |columns: &'static [Column]| columns.iter().map(|own| own.2(row));
        table.row(cells(BEFORE_VERDICT).chain(verdict).chain(cells(AFTER_VERDICT)));
    }
    table
}

fn backend_and_threads(row: &TargetResult) -> String {
    match row.threads {
        Some(threads @ 2..) => format!("{} ×{threads}", backend(row)),
        _ => backend(row).into(),
    }
}

fn check(row: &TargetResult) -> String {
    match row.status {
        Status::Ok if row.screened => format!("{}, screened", row.verification),
        Status::Ok => notes::verification(row),
        Status::Skipped => row.status.to_string(),
        _ => row.status.to_string().to_uppercase(),
    }
}

fn interval(time: &Time) -> Option<Cell> {
    let (ends, (unit, length)) = (time.interval_ns?, time_unit(time.median_ns));
    let text = format!("[{}] {unit}", ends.map(|ns| four_digits(ns / length)).join(", "));
    Some(Cell::sorted_by(text, ends[0]))
}

fn rate(row: &TargetResult, of: fn(&Throughput) -> Option<f64>, unit: &str) -> Cell {
    let both = row.time.as_ref().zip(row.throughput.as_ref().and_then(of));
    both.map(|(time, rate)| notes::as_known(time, rate, |rate| quantity(rate, unit))).into()
}

pub fn count(row: &TargetResult, of: fn(&Throughput) -> Option<f64>) -> Cell {
    let both = row.time.as_ref().zip(row.throughput.as_ref().and_then(of));
    both.map(|(time, count)| notes::as_known(time, count, four_digits)).into()
}

fn unusual_mode(row: &TargetResult) -> Option<String> {
    row.mode.clone().filter(|_| row.host_time.is_some() || row.cache == Cache::Cold)
}

/// Nothing for the same values each time, so that most tables have no such column.
fn unusual_values(row: &TargetResult) -> Option<String> {
    row.time.as_ref()?;
    match row.values {
        Values::Same => row.restored.then(|| "restored".into()),
        values => Some(values.to_string()),
    }
}
