//! The tables of `trace diff`.

use std::fmt;

use kernmark_core::text::{four_digits, printable};
use kernmark_trace::{Change, Diff, Side, names};

use super::answer;
use super::view::{View, heading, mean, time, write_warnings};
use crate::screen::shown;
use crate::table::Kind::{Figure, Name, Words};
use crate::table::{Cell, Table};

/// For each kind of span, what changed most.
pub fn diff(diff: &Diff, view: View) -> impl fmt::Display {
    shown(view.width, move |screen| {
        answer::of_diff(diff, view).iter().try_for_each(|sentence| screen.sentence(sentence))?;
        if diff.step.is_some() {
            screen.blank_line()?;
        }
        let [before, after] = traces(diff);
        screen.line(&format!("before: {before}"))?;
        screen.line(&format!("after:  {after}"))?;
        scaling(diff).iter().try_for_each(|sentence| screen.sentence(sentence))?;
        for section in sections(diff) {
            let lead = section.totals();
            screen.section(&format!("{}: {lead}", section.heading), &section.table(view))?;
            view.rest(screen, section.changes.len())?;
        }
        if !diff.warnings.is_empty() {
            screen.blank_line()?;
        }
        write_warnings(screen, &diff.warnings)
    })
}

/// The earlier and the later trace, each by its path and format.
pub(crate) fn traces(diff: &Diff) -> [String; 2] {
    [0, 1].map(|side| match &diff.paths {
        Some(paths) => format!("{} ({})", printable(&paths[side]), diff.formats[side]),
        None => diff.formats[side].to_string(),
    })
}

/// What is done to the later trace's totals, if its length is another.
pub(crate) fn scaling(diff: &Diff) -> Option<String> {
    let by = match diff.step.as_ref().map(|step| step.counts) {
        Some([before, after]) if before > 0 => format!("with {after} steps against {before}"),
        _ => "by what most counts agree on".into(),
    };
    (diff.length_ratio != 1.0).then(|| {
        let times = four_digits(diff.length_ratio);
        format!(
            "The later recording is {times} times as long, {by}, so its totals are divided by that."
        )
    })
}

/// The changes of one kind and target.
pub(crate) struct Section<'a> {
    pub heading: String,
    /// From the largest.
    pub changes: &'a [Change],
    length_ratio: f64,
}

pub(crate) fn sections(diff: &Diff) -> impl Iterator<Item = Section<'_>> {
    diff.changes.chunk_by(|a, b| (a.kind, &a.target) == (b.kind, &b.target)).map(|changes| {
        let heading = heading(changes[0].kind, changes[0].target.as_deref());
        Section { heading, changes, length_ratio: diff.length_ratio }
    })
}

impl Section<'_> {
    /// The earlier and the later total, at one length.
    fn sides(&self, change: &Change) -> [Option<u64>; 2] {
        let scaled = |side: &Side| (side.total_ns as f64 / self.length_ratio).round() as u64;
        [change.before.as_ref().map(|side| side.total_ns), change.after.as_ref().map(scaled)]
    }

    fn totals(&self) -> String {
        let total = |side: usize| {
            let totals = self.changes.iter().filter_map(|change| self.sides(change)[side]);
            totals.reduce(u64::saturating_add).map_or("none".into(), time)
        };
        format!("{} → {}", total(0), total(1))
    }

    pub fn table(&self, view: View) -> Table {
        let numbers =
            ["change", "ratio", "before", "after", "count", "mean"].map(|name| (name, Figure));
        let mut table = Table::new(&[&[("", Words)], &numbers[..], &[("name", Name)]].concat());
        table.optional = &["mean"];
        for change in self.changes.iter().take(view.top) {
            table.row(self.figures(change).map(Cell::from).into_iter().chain([name(change, view)]));
        }
        table
    }

    fn figures(&self, change: &Change) -> [String; 7] {
        let sides = [change.before.as_ref(), change.after.as_ref()];
        let both =
            |cell: fn(&Side) -> String| sides.map(|side| side.map_or("-".into(), cell)).join(" → ");
        let [before, after] = self.sides(change).map(|total| total.map_or("-".into(), time));
        let sign = if change.change_ns < 0 { '-' } else { '+' };
        [
            format!("{:?}", change.trend).to_lowercase(),
            format!("{sign}{}", time(change.change_ns.unsigned_abs())),
            change.ratio.map(|ratio| format!("{ratio:.3}")).unwrap_or_default(),
            before,
            after,
            both(|side| side.count.to_string()),
            both(|side| mean(side.mean_ns)),
        ]
    }
}

fn name(change: &Change, view: View) -> Cell {
    let sides = change.before.iter().chain(&change.after);
    let mut recorded: Vec<_> = sides.flat_map(|side| &side.names).collect();
    recorded.dedup();
    let full = recorded.iter().map(|name| names::demangle(name)).collect::<Vec<_>>().join(" | ");
    if view.full_names {
        return full.into();
    }
    Cell { full: Some(printable(&full)), ..view.name(&change.name, &change.name).into() }
}
