//! The tables of a run: one for each case.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::{self, Write};

use indexmap::IndexMap;
use kernmark_core::text::{duration, four_digits, printable, quantity, time_unit};
use kernmark_core::{Cache, Values};
use kernmark_results::{Clock, Comparison, Results, Status, TargetResult};

use crate::names::{axes, backend, label, title, variant};
use crate::notes::{self, bracket, ceiling, note, ratio_cells};
use crate::table::Align::{Left, Right};
use crate::table::Table;
use crate::{ProfileSummary, aligned, calls, suite, sweep};

/// Of one case. A sweep may have a reason for each of thousands of configurations.
const MOST_REASONS: usize = 20;

/// A run's tables. Each profile shows at most `top_layers` of its layers.
pub fn results(results: &Results, top_layers: usize) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        let verdicts = Verdicts::new(results);
        let alignments: HashMap<_, _> =
            results.aligned.iter().filter_map(|a| Some((a.targets.first()?, a))).collect();
        for rows in results.results.chunk_by(|a, b| title(a) == title(b)) {
            case(out, rows, &verdicts)?;
            rows.iter().try_for_each(|row| profile(out, row, top_layers))?;
            for alignment in rows.iter().filter_map(|row| alignments.get(&row.id)) {
                aligned::write(out, alignment, rows, top_layers)?;
            }
            writeln!(out)?;
        }
        sweep::summary(out, results)?;
        suite::write(out, results)?;
        let placed = results.results.iter().filter(|row| row.time.is_some());
        let devices = placed.map(|row| (backend(row), &row.device, row.host_time.is_some()));
        for (backend, device, has_clock) in devices.collect::<BTreeSet<_>>() {
            let clock = if has_clock { "its own" } else { "the host's" };
            writeln!(out, "{}: {}, by {clock} clock", printable(backend), printable(device))?;
        }
        let mixes_clocks = |row: &TargetResult| {
            let compared = verdicts.of(row).map(|comparison| comparison.clock);
            row.host_time.is_some() && compared == Some(Clock::Host)
        };
        if results.results.iter().any(mixes_clocks) {
            writeln!(out, "A ratio between two kinds of clock uses the host's for both.")?;
        }
        let is_timed = results.results.iter().any(|row| row.time.is_some());
        if let Some(count) = results.environment.count.filter(|_| is_timed) {
            writeln!(
                out,
                "A count of {count} runs in one process, with no interval or verdict. Ratios are of the best times."
            )?;
        }
        if results.results.is_empty() && results.sweep.shards.is_some() && !results.interrupted {
            writeln!(
                out,
                "This shard has no case to run, since the plan has fewer cases than shards."
            )?;
        }
        if results.interrupted {
            writeln!(out, "Interrupted: these are the targets that had finished.")?;
        }
        notes::gate(out, results.gate.as_ref())
    })
}

pub struct Verdicts<'a> {
    by_candidate: HashMap<&'a str, &'a Comparison>,
    baselines: HashSet<&'a str>,
}

impl<'a> Verdicts<'a> {
    pub fn new(results: &'a Results) -> Self {
        Self {
            by_candidate: results.comparisons.iter().map(|c| (&*c.candidate, c)).collect(),
            baselines: results.comparisons.iter().map(|c| &*c.baseline).collect(),
        }
    }

    /// The comparison that has this row as its candidate.
    pub fn of(&self, row: &TargetResult) -> Option<&'a Comparison> {
        self.by_candidate.get(&*row.id).copied()
    }
}

pub fn table<'a>(rows: impl Iterator<Item = &'a TargetResult>, verdicts: &Verdicts<'_>) -> Table {
    let mut table = Table::new(&[
        ("variant", Left),
        ("backend", Left),
        ("time", Right),
        ("95% interval", Left),
        ("mean", Right),
        ("first run", Right),
        ("bandwidth", Right),
        ("arithmetic", Right),
        ("samples/s", Right),
        ("of ceiling", Right),
        ("mode", Left),
        ("values", Left),
        ("check", Left),
        ("ratio", Right),
        ("95% interval", Left),
        ("verdict", Left),
    ]);
    for row in rows {
        let (time, throughput) = (row.time.as_ref(), row.throughput.as_ref());
        let own = [
            Some(variant(row)),
            Some(match row.threads {
                Some(threads @ 2..) => format!("{} ×{threads}", backend(row)),
                _ => backend(row).into(),
            }),
            time.map(|time| duration(time.median_ns)),
            time.and_then(|time| Some(bracket(time.interval_ns?, time_unit(time.median_ns).1))),
            time.map(|time| duration(time.mean_ns)),
            row.first_run_ns.map(duration),
            throughput.and_then(|rates| Some(quantity(rates.bytes_per_second?, "B/s"))),
            throughput.and_then(|rates| Some(quantity(rates.flops_per_second?, "FLOP/s"))),
            throughput.and_then(|rates| Some(four_digits(rates.samples_per_second?))),
            row.ceiling.as_ref().map(ceiling),
            row.mode.clone().filter(|_| row.host_time.is_some() || row.cache == Cache::Cold),
            time.and_then(|_| unusual_values(row)),
            Some(match row.status {
                Status::Ok if row.screened => format!("{}, screened", row.verification),
                Status::Ok => row.verification.to_string(),
                Status::Skipped => row.status.to_string(),
                _ => row.status.to_string().to_uppercase(),
            }),
        ];
        let compared = match verdicts.of(row) {
            Some(comparison) => ratio_cells(comparison),
            None if verdicts.baselines.contains(&*row.id) => {
                [String::new(), String::new(), "baseline".into()]
            }
            None => Default::default(),
        };
        table.row(own.into_iter().map(Option::unwrap_or_default).chain(compared));
    }
    table
}

/// Nothing for the same values each time, so that most tables have no such column.
fn unusual_values(row: &TargetResult) -> Option<String> {
    match row.values {
        Values::Same => row.restored.then(|| "restored".into()),
        values => Some(values.to_string()),
    }
}

fn case(out: &mut dyn Write, rows: &[TargetResult], verdicts: &Verdicts<'_>) -> fmt::Result {
    let first = &rows[0];
    writeln!(out, "{}", printable(&title(first)))?;
    let table =
        table(rows.iter().filter(|row| row.status != Status::Skipped && !row.screened), verdicts);
    write!(out, "{table}")?;
    let models = models(rows);
    if !models.rows.is_empty() {
        write!(out, "\n{models}")?;
    }
    let screened = rows.iter().filter(|row| row.screened).count();
    if screened > 0 {
        note(
            out,
            "screened",
            &format!("{screened} more configurations; --json or --csv has each"),
        )?;
    }

    if !first.pinned.is_empty() {
        let chosen = axes(first, |name| first.pinned.contains(name));
        note(
            out,
            "pinned",
            &format!("{}, which the model leaves open; --dim NAME=N sets one", chosen.trim()),
        )?;
    }
    let mut reasons: IndexMap<_, Vec<_>> = IndexMap::new();
    for (row, reason) in rows.iter().filter_map(|row| Some((row, row.reason.as_ref()?))) {
        reasons.entry((row.status.to_string(), reason)).or_default().push(label(row));
    }
    for ((status, reason), labels) in reasons.iter().take(MOST_REASONS) {
        note(out, &format!("{status}, {}", notes::some_of(labels)), reason)?;
    }
    if reasons.len() > MOST_REASONS {
        writeln!(
            out,
            "  and {} more reasons; --json or --csv has each",
            reasons.len() - MOST_REASONS
        )?;
    }
    let warnings =
        rows.iter().flat_map(|row| row.warnings.iter().map(|warning| (label(row), warning)));
    notes::warnings(out, warnings, rows.iter().filter(|row| row.status == Status::Ok).count())
}

/// What matters of a model beside its time.
pub fn models(rows: &[TargetResult]) -> Table {
    let has_cases = rows.windows(2).any(|pair| title(&pair[0]) != title(&pair[1]));
    let figures = ["load", "host memory", "device memory", "largest error", "cosine"]
        .map(|name| (name, Right));
    let mut table = Table::new(
        &[&[("variant", Left), ("backend", Left)], &figures[..], &[("parts", Left)]].concat(),
    );
    for row in rows
        .iter()
        .filter(|row| row.model.is_some() && (row.time.is_some() || row.accuracy.is_some()))
    {
        let bytes = |bytes: Option<u64>| bytes.map(|bytes| quantity(bytes as f64, "B"));
        let parts =
            row.phases.iter().map(|phase| format!("{} {}", phase.name, duration(phase.mean_ns)));
        let cells = [
            Some(if has_cases {
                format!("{}, {}", title(row), variant(row))
            } else {
                variant(row)
            }),
            Some(backend(row).into()),
            row.compile_ns.map(duration),
            bytes(row.peak_memory_bytes),
            bytes(row.device_memory_bytes),
            row.accuracy.as_ref().map(|accuracy| format!("{:.2e}", accuracy.max_error)),
            row.accuracy.as_ref().and_then(|accuracy| Some(format!("{:.6}", accuracy.cosine?))),
            Some(parts.collect::<Vec<_>>().join(", ")),
        ];
        table.row(cells.map(Option::unwrap_or_default));
    }
    table
}

fn profile(out: &mut dyn Write, row: &TargetResult, top_layers: usize) -> fmt::Result {
    let Some(totals) = &row.profile else { return Ok(()) };
    let summary =
        ProfileSummary::new(format!("profile of {}, {}", title(row), label(row)), &row.layers);
    write!(out, "\n{}", summary.top(top_layers))?;
    let (plain, gap) =
        (duration(totals.plain_ns), 100.0 * (totals.layers_ns / totals.plain_ns.max(1e-9) - 1.0));
    writeln!(
        out,
        "  unprofiled {plain}; the total is {gap:+.1}% off it, over {} iterations",
        totals.iterations
    )?;
    if row.layers.len() > top_layers {
        writeln!(
            out,
            "  these are the {top_layers} longest of {}; --layers all shows every one",
            row.layers.len()
        )?;
    }
    calls::tables(out, row, top_layers)
}
