//! The tables of `trace diff`.

use std::fmt;

use kernmark_core::SpanKind;
use kernmark_core::text::printable;
use kernmark_trace::{Change, Diff, Format, Side, names};

use super::view::{View, heading, mean, time, write_warnings};
use crate::screen::shown;
use crate::table::Kind::{Figure, Name, Words};
use crate::table::{Cell, Table};

/// For each kind of span, what changed most.
pub fn diff(diff: &Diff, view: View) -> impl fmt::Display {
    shown(view.width, move |screen| {
        let [before, after] = traces(diff);
        screen.line(&format!("before: {before}"))?;
        screen.line(&format!("after:  {after}"))?;
        for section in sections(diff) {
            let lead = section.explanation().unwrap_or_else(|| section.totals());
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

/// The time that a section compares.
#[derive(Clone, Copy)]
enum Basis {
    Total,
    /// Where counts differ, a total can stay the same while each call gets slower. This holds the
    /// word for what is counted.
    One(&'static str),
}

/// The changes of one kind and target.
pub(crate) struct Section<'a> {
    pub heading: String,
    /// From the one that matters most.
    pub changes: Vec<&'a Change>,
    basis: Basis,
}

pub(crate) fn sections(diff: &Diff) -> Vec<Section<'_>> {
    let mut sections = Vec::new();
    for changes in diff.changes.chunk_by(|a, b| (a.kind, &a.target) == (b.kind, &b.target)) {
        let Change { kind, target, .. } = &changes[0];
        let mut changes = Vec::from_iter(changes);
        let mut basis = Basis::Total;
        if changes.iter().any(|change| counts_differ(change)) {
            basis = Basis::One(what_is_counted(*kind, diff.formats));
            changes.sort_by(|a, b| weight_ns(b).total_cmp(&weight_ns(a)));
        }
        sections.push(Section { heading: heading(*kind, target.as_deref()), changes, basis });
    }
    sections
}

fn counts_differ(change: &Change) -> bool {
    matches!((&change.before, &change.after), (Some(a), Some(b)) if a.count != b.count)
}

fn what_is_counted(kind: SpanKind, formats: [Format; 2]) -> &'static str {
    let is_trtexec = |format| matches!(format, Format::TrtexecProfile | Format::TrtexecTimes);
    match kind {
        _ if formats.into_iter().all(is_trtexec) => "inference",
        SpanKind::Layer => "iteration",
        SpanKind::Transfer => "copy",
        SpanKind::Fill => "fill",
        _ => "call",
    }
}

/// How much a change matters: by its total, or by what its new mean would do to the smaller count.
fn weight_ns(change: &Change) -> f64 {
    let in_total = change.change_ns.unsigned_abs() as f64;
    let (Some(before), Some(after)) = (&change.before, &change.after) else { return in_total };
    let in_mean = (after.mean_ns - before.mean_ns).abs() * before.count.min(after.count) as f64;
    in_total.max(in_mean)
}

impl Section<'_> {
    /// What is compared, where that is not the totals.
    pub fn explanation(&self) -> Option<String> {
        match self.basis {
            Basis::Total => None,
            Basis::One(what) => {
                Some(format!("the counts differ, so this compares the mean time of one {what}"))
            }
        }
    }

    /// What [`Self::change_ns`] is.
    pub fn measure(&self) -> &'static str {
        match self.basis {
            Basis::Total => "change in total time",
            Basis::One(_) => "change in mean time",
        }
    }

    /// The later time less the earlier.
    pub fn change_ns(&self, change: &Change) -> f64 {
        let mean_ns = |side: &Option<Side>| side.as_ref().map_or(0.0, |side| side.mean_ns);
        match self.basis {
            Basis::Total => change.change_ns as f64,
            Basis::One(_) => mean_ns(&change.after) - mean_ns(&change.before),
        }
    }

    fn totals(&self) -> String {
        let total = |side: fn(&Change) -> Option<&Side>| {
            let totals = self.changes.iter().filter_map(|change| Some(side(change)?.total_ns));
            totals.reduce(u64::saturating_add).map_or("none".into(), time)
        };
        let before = total(|change| change.before.as_ref());
        let after = total(|change| change.after.as_ref());
        format!("{before} → {after}")
    }

    pub fn table(&self, view: View) -> Table {
        let other_time = match self.basis {
            Basis::Total => "mean",
            Basis::One(_) => "total",
        };
        let numbers = ["change", "ratio", "before", "after", "count", other_time];
        let numbers = numbers.map(|name| (name, Figure));
        let mut table = Table::new(&[&[("", Words)], &numbers[..], &[("name", Name)]].concat());
        table.optional = &["mean", "total"];
        for change in self.changes.iter().take(view.top) {
            table.row(self.figures(change).map(Cell::from).into_iter().chain([name(change, view)]));
        }
        table
    }

    fn figures(&self, change: &Change) -> [String; 7] {
        let sides = [change.before.as_ref(), change.after.as_ref()];
        let both = |cell: fn(&Side) -> String| sides.map(|side| side.map_or("-".into(), cell));
        let totals = both(|side| time(side.total_ns));
        let means = both(|side| mean(side.mean_ns));
        let change_ns = self.change_ns(change);
        let ([before, after], other_times, ratio, size) = match self.basis {
            Basis::Total => (totals, means, change.ratio, time(change.change_ns.unsigned_abs())),
            Basis::One(_) => (means, totals, change.mean_ratio, mean(change_ns.abs())),
        };
        let sign = if change_ns < 0.0 { '-' } else { '+' };
        [
            trend(change, change_ns).into(),
            format!("{sign}{size}"),
            ratio.map(|ratio| format!("{ratio:.3}")).unwrap_or_default(),
            before,
            after,
            both(|side| side.count.to_string()).join(" → "),
            other_times.join(" → "),
        ]
    }
}

fn trend(change: &Change, change_ns: f64) -> &'static str {
    match (&change.before, &change.after) {
        (None, _) => "came",
        (_, None) => "went",
        _ if change_ns > 0.0 => "grew",
        _ if change_ns < 0.0 => "shrank",
        _ => "same",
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
