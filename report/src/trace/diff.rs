//! The tables of `trace diff`.

use std::fmt;

use kernmark_trace::{Change, Diff, Side, Trend};

use super::{View, heading, mean, time, warnings};
use crate::table::Align::{Left, Right};
use crate::table::Table;

/// For each kind of span, what changed most.
pub fn diff(diff: &Diff, view: View) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        writeln!(out, "formats: {} → {}", diff.formats[0], diff.formats[1])?;
        for changes in diff.changes.chunk_by(|a, b| (a.kind, &a.target) == (b.kind, &b.target)) {
            let Some(first) = changes.first() else { continue };
            let total = |side: fn(&Change) -> &Option<Side>| {
                let totals =
                    changes.iter().filter_map(|change| Some(side(change).as_ref()?.total_ns));
                totals.reduce(u64::saturating_add).map_or("none".into(), time)
            };
            let (before, after) = (total(|change| &change.before), total(|change| &change.after));
            writeln!(
                out,
                "\n{}: {before} → {after}",
                heading(first.kind, first.target.as_deref())
            )?;

            write!(out, "{}", self::changes(changes, view))?;
            view.rest(out, changes.len())?;
        }
        if !diff.warnings.is_empty() {
            writeln!(out)?;
        }
        write!(out, "{}", warnings(&diff.warnings))
    })
}

pub(crate) fn changes(changes: &[Change], view: View) -> Table {
    let numbers = ["change", "ratio", "before", "after", "count", "mean"].map(|name| (name, Right));
    let mut table = Table::new(&[&[("", Left)], &numbers[..], &[("name", Left)]].concat());
    changes.iter().take(view.top).for_each(|change| table.row(row(change, view)));
    table
}

fn row(change: &Change, view: View) -> [String; 8] {
    let sides = [change.before.as_ref(), change.after.as_ref()];
    let both = |cell: fn(&Side) -> String| sides.map(|side| side.map_or("-".into(), cell));
    let trend = match change.trend {
        Trend::Grew => "grew",
        Trend::Shrank => "shrank",
        Trend::Came => "came",
        Trend::Went => "went",
        _ => "same",
    };
    let sign = if change.change_ns < 0 { '-' } else { '+' };
    let mut recorded: Vec<_> = sides.iter().flatten().flat_map(|side| &side.names).collect();
    recorded.dedup();
    let name = match view.full_names {
        true => recorded.iter().map(|name| view.name(name, name)).collect::<Vec<_>>().join(" | "),
        false => view.name(&change.name, &change.name),
    };
    let [before, after] = both(|side| time(side.total_ns));
    [
        trend.into(),
        format!("{sign}{}", time(change.change_ns.unsigned_abs())),
        change.ratio.map(|ratio| format!("{ratio:.3}")).unwrap_or_default(),
        before,
        after,
        both(|side| side.count.to_string()).join(" → "),
        both(|side| mean(side.mean_ns)).join(" → "),
        name,
    ]
}
