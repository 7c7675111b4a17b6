//! A row for each result.

use std::collections::BTreeSet;
use std::io::{self, Write};

use kernmark_bench_harness::{Comparison, TargetResult};
use kernmark_core::text::{printable, spreadsheet_text};

use super::Run;
use super::answer::Answer;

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

/// The columns above, then `file`, and `axis.NAME` for each axis.
pub fn csv(runs: &[Run<'_>], out: &mut dyn Write) -> io::Result<()> {
    let axes: BTreeSet<_> =
        runs.iter().flat_map(|(_, run)| &run.results).flat_map(|row| row.axes.keys()).collect();
    let mut writer = simd_csv::Writer::from_writer(out);
    let headings = COLUMNS.iter().map(|(name, _)| name.to_string()).chain(["file".into()]);
    writer.write_record(
        headings.chain(axes.iter().map(|name| format!("axis.{}", printable(name)))),
    )?;
    for (file, run) in runs {
        let comparisons = Answer::new(run).comparisons;
        for row in &run.results {
            let cells = COLUMNS
                .iter()
                .map(|(_, cell)| cell(row, comparisons.get(&*row.id).copied()))
                .chain([text(file)]);
            writer.write_record(
                cells
                    .chain(axes.iter().map(|name| number(row.axes.get(*name)?)))
                    .map(Option::unwrap_or_default),
            )?;
        }
    }
    writer.flush()
}
