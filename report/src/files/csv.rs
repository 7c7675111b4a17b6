//! A row for each result.

use std::collections::BTreeSet;
use std::io::{self, Write};

use kernmark_core::text::{printable, spreadsheet_text};
use kernmark_results::judge::serving::p99_ns;
use kernmark_results::{Comparison, TargetResult};

use super::Run;
use crate::cases::Cases;

type Column = (&'static str, fn(&TargetResult, Option<&Comparison>) -> Option<String>);

fn text(value: impl ToString) -> Option<String> {
    Some(value.to_string())
        .filter(|text| !text.is_empty())
        .map(|text| spreadsheet_text(&printable(&text)))
}

fn number(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

const COLUMNS: &[Column] = &[
    ("id", |row, _| text(&row.id)),
    ("workload", |row, _| text(&row.workload)),
    ("variant", |row, _| text(&row.variant)),
    ("backend", |row, _| text(&row.backend)),
    ("device", |row, _| text(&row.device)),
    ("status", |row, _| text(row.status)),
    ("verification", |row, _| text(row.verification)),
    ("screened", |row, _| text(row.screened)),
    ("clock", |row, _| text(row.time.as_ref()?.clock)),
    ("mode", |row, _| text(row.mode.as_ref()?)),
    ("threads", |row, _| number(row.threads?)),
    ("median_ns", |row, _| number(row.time.as_ref()?.median_ns)),
    ("low_ns", |row, _| number(row.time.as_ref()?.interval_ns?[0])),
    ("high_ns", |row, _| number(row.time.as_ref()?.interval_ns?[1])),
    ("mean_ns", |row, _| number(row.time.as_ref()?.mean_ns)),
    ("min_ns", |row, _| number(row.time.as_ref()?.min_ns)),
    ("max_ns", |row, _| number(row.time.as_ref()?.max_ns)),
    ("iterations", |row, _| number(row.time.as_ref()?.iterations)),
    ("compile_ns", |row, _| number(row.compile_ns?)),
    ("first_run_ns", |row, _| number(row.first_run_ns?)),
    ("bytes_per_second", |row, _| number(row.throughput.as_ref()?.bytes_per_second?)),
    ("flops_per_second", |row, _| number(row.throughput.as_ref()?.flops_per_second?)),
    ("samples_per_second", |row, _| number(row.throughput.as_ref()?.samples_per_second?)),
    ("ceiling_share", |row, _| number(row.ceiling.as_ref()?.share)),
    ("bound", |row, _| text(row.ceiling.as_ref()?.bound)),
    ("max_error", |row, _| number(row.accuracy.as_ref()?.max_error)),
    ("cosine", |row, _| number(row.accuracy.as_ref()?.cosine?)),
    ("peak_memory_bytes", |row, _| number(row.peak_memory_bytes?)),
    ("baseline", |_, compared| text(&compared?.baseline)),
    ("ratio", |_, compared| number(compared?.ratio)),
    ("ratio_low", |_, compared| number(compared?.interval?[0])),
    ("ratio_high", |_, compared| number(compared?.interval?[1])),
    ("verdict", |_, compared| text(compared?.verdict)),
    ("warnings", |row, _| {
        text(row.warnings.iter().map(|warning| &*warning.code).collect::<Vec<_>>().join(" "))
    }),
    ("reason", |row, _| text(row.reason.as_ref()?)),
];

/// These come after the axes, so that the columns of the first release keep their places.
const LATER_COLUMNS: &[Column] = &[
    ("values", |row, _| row.time.as_ref().and(text(row.values))),
    ("inferences_per_second", |row, _| number(row.throughput.as_ref()?.inferences_per_second?)),
    ("p99_ns", |row, _| number(p99_ns(row)?)),
    ("launch_ns", |row, _| number(row.launch_ns?)),
    ("call_memory_bytes", |row, _| number(row.call_memory_bytes?)),
    ("pack_ns", |row, _| number(row.pack_ns?)),
    ("first_token_ns", |row, _| number(row.generation.as_ref()?.first_token_ns)),
    ("token_ns", |row, _| number(row.generation.as_ref()?.token_ns?)),
    ("tokens_per_second", |row, _| number(row.generation.as_ref()?.tokens_per_second?)),
];

/// The columns above, with `file` and `axis.NAME` for each axis between the two lists, and then the
/// row's `commit` and the `date` of its run.
pub fn csv(runs: &[Run<'_>], out: &mut dyn Write) -> io::Result<()> {
    let axes: BTreeSet<_> =
        runs.iter().flat_map(|(_, run)| &run.results).flat_map(axis_names).collect();
    let mut writer = simd_csv::Writer::from_writer(out);
    let names = |columns: &'static [Column]| columns.iter().map(|(name, _)| name.to_string());
    let of_axes = axes.iter().map(|name| format!("axis.{}", printable(name)));
    writer.write_record(
        names(COLUMNS)
            .chain(["file".into()])
            .chain(of_axes)
            .chain(names(LATER_COLUMNS))
            .chain(["commit".into(), "date".into()]),
    )?;
    for (file, run) in runs {
        let cases = Cases::new(run);
        for row in &run.results {
            let cell = |(_, of): &Column| of(row, cases.comparison(row));
            let mut cells: Vec<_> = COLUMNS.iter().map(cell).collect();
            cells.push(text(file));
            cells.extend(axes.iter().map(|name| axis_cell(row, name)));
            cells.extend(LATER_COLUMNS.iter().map(cell));
            let at = run.environment_of(row);
            let commit = if row.against.is_some() { &at.against_commit } else { &at.commit };
            cells.extend([commit.as_ref().and_then(text), text(&at.started)]);
            writer.write_record(cells.into_iter().map(Option::unwrap_or_default))?;
        }
    }
    writer.flush()
}

fn axis_names(row: &TargetResult) -> impl Iterator<Item = &String> {
    row.axes.keys().chain(row.text_axes.keys())
}

fn axis_cell(row: &TargetResult, name: &str) -> Option<String> {
    row.axes.get(name).map_or_else(|| text(row.text_axes.get(name)?), number)
}
