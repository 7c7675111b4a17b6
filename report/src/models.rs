//! What matters of a model beside its time: its cost to load, its accuracy, and what was chosen for it.

use std::fmt;

use indexmap::IndexSet;
use kernmark_core::text::{duration, quantity};
use kernmark_results::{Accuracy, OutputAccuracy, TargetResult};

use crate::names::{Namer, axes, label};
use crate::notes::percent;
use crate::screen::Screen;
use crate::table::Kind::{Figure, Name, Words};
use crate::table::Table;

/// Of one target, where room is short. A decoder has two more for each of its layers.
pub const MOST_OUTPUTS: usize = 4;

pub fn costs(rows: &[TargetResult]) -> Table {
    let mut table = Table::new(&[
        ("target", Name),
        ("load", Figure),
        ("host memory", Figure),
        ("device memory", Figure),
        ("parts", Words),
    ]);
    let namer = Namer::new(rows);
    let bytes = |bytes: Option<u64>| bytes.map(|bytes| quantity(bytes as f64, "B"));
    for row in rows.iter().filter(|row| row.model.is_some() && row.time.is_some()) {
        let parts = row.phases.iter().map(|own| format!("{} {}", own.name, duration(own.mean_ns)));
        table.row([
            Some(namer.name(row)),
            row.compile_ns.map(duration),
            bytes(row.peak_memory_bytes),
            bytes(row.device_memory_bytes),
            Some(parts.collect::<Vec<_>>().join(", ")),
        ]);
    }
    table
}

/// At most `most` outputs of each target, and then those that are furthest off.
/// `rest_in` is the place that has the others.
pub fn accuracy(rows: &[TargetResult], most: usize, rest_in: &str) -> Table {
    let mut table = Table::new(&[
        ("target", Name),
        ("output", Name),
        ("off by", Figure),
        ("largest error", Figure),
        ("cosine", Figure),
        ("top-1", Figure),
    ]);
    let namer = Namer::new(rows);
    for row in rows.iter().filter(|row| row.model.is_some()) {
        let mut outputs = row.accuracy.as_ref().map(outputs).unwrap_or_default();
        let rest = outputs.len().saturating_sub(most);
        if rest > 0 {
            let error = |own: &OutputAccuracy| {
                own.relative_error.unwrap_or(1.0 - own.cosine.unwrap_or(1.0))
            };
            outputs.sort_by(|a, b| error(b).total_cmp(&error(a)));
        }
        for output in outputs.into_iter().take(most) {
            table.row([
                Some(namer.name(row)),
                Some(output.name),
                output.relative_error.map(|error| {
                    if error < 1e-3 { format!("{error:.1e}") } else { percent(error) }
                }),
                Some(format!("{:.2e}", output.max_error)),
                output.cosine.map(|cosine| format!("{cosine:.6}")),
                output.top1.map(percent),
            ]);
        }
        if rest > 0 {
            table.row([namer.name(row), format!("{rest} more, {rest_in}")]);
        }
    }
    table
}

/// A stored run may have only the figures of all outputs together.
fn outputs(accuracy: &Accuracy) -> Vec<OutputAccuracy> {
    if !accuracy.outputs.is_empty() {
        return accuracy.outputs.clone();
    }
    let mut all = OutputAccuracy::default();
    all.max_error = accuracy.max_error;
    all.cosine = accuracy.cosine;
    vec![all]
}

/// What `--diverge` found.
pub fn divergence(row: &TargetResult) -> Option<String> {
    let found = row.divergence.as_ref()?;
    Some(match found.first.as_ref().zip(found.cause.as_ref()) {
        Some((node, cause)) => format!("it parts from the reference at the node `{node}`: {cause}"),
        None => {
            format!("no tensor parts from the reference's, of {} compared", found.tensors.len())
        }
    })
}

/// The dimensions and settings that nobody gave, each with a label.
pub fn choices(row: &TargetResult) -> Vec<(&'static str, String)> {
    let mut all = Vec::new();
    if !row.pinned.is_empty() {
        let pinned = axes(row, |name| row.pinned.contains(name));
        let text = format!("{}, which the model leaves open; --dim NAME=N sets one", pinned.trim());
        all.push(("pinned", text));
    }
    if !row.chosen.is_empty() {
        let shown = |(name, values): (&String, &Vec<f64>)| {
            let values: Vec<_> = values.iter().map(f64::to_string).collect();
            format!("{name}={}", values.join(","))
        };
        let settings = row.chosen.iter().map(shown).collect::<Vec<_>>().join(" ");
        all.push(("chosen", format!("{settings}; --input NAME=FILE.npy sets one")));
    }
    all
}

pub fn write(screen: &mut Screen<'_>, rows: &[TargetResult]) -> fmt::Result {
    let most = if screen.is_wide() { usize::MAX } else { MOST_OUTPUTS };
    for table in
        [costs(rows), accuracy(rows, most, "with --wide")].iter().filter(|own| !own.rows.is_empty())
    {
        screen.blank_line()?;
        screen.table(table)?;
    }
    for (label, text) in rows.iter().take(1).flat_map(choices) {
        screen.note(label, &text)?;
    }
    let files = rows.iter().filter_map(|row| Some((&row.variant, &row.generation.as_ref()?.files)));
    for (variant, files) in IndexSet::<_>::from_iter(files.filter(|(_, files)| files.len() > 1)) {
        screen.note(variant, &files.join(", then "))?;
    }
    for (row, text) in rows.iter().filter_map(|row| Some((row, divergence(row)?))) {
        screen.note(&label(row), &text)?;
    }
    Ok(())
}
