//! The tables of `trace diff`.

use std::fmt;

use kernmark_core::SpanKind;
use kernmark_core::text::{four_digits, printable};
use kernmark_trace::{Change, Diff, Side, names};

use super::answer;
use super::view::{View, heading, is_work, mean, noun, time, write_warnings};
use crate::screen::shown;
use crate::table::Kind::{Figure, Name, Words};
use crate::table::{Cell, Table};

/// For each kind of span, what changed most.
pub fn diff(diff: &Diff, view: View) -> impl fmt::Display {
    shown(view.width, move |screen| {
        let sentences = sentences(diff, view);
        sentences.iter().try_for_each(|sentence| screen.sentence(sentence))?;
        if !sentences.is_empty() {
            screen.blank_line()?;
        }
        let [before, after] = traces(diff);
        screen.line(&format!("before: {before}"))?;
        screen.line(&format!("after:  {after}"))?;
        scaling(diff).iter().try_for_each(|sentence| screen.sentence(sentence))?;
        for section in sections(diff) {
            screen.section(
                &format!("{}: {}", section.heading, section.totals()),
                &section.table(view),
            )?;
            view.rest(screen, section.changes.len())?;
        }
        if !diff.warnings.is_empty() {
            screen.blank_line()?;
        }
        write_warnings(screen, &diff.warnings)
    })
}

/// The answer: how a step changed or, with none, the kernels and layers. Then which of those have no match.
pub(crate) fn sentences(diff: &Diff, view: View) -> Vec<String> {
    let mut leading: Vec<_> = sections(diff).filter(|own| is_work(own.changes[0].kind)).collect();
    if leading.is_empty() {
        leading.extend(sections(diff).take(1));
    }
    leading.truncate(answer::MOST_KINDS);
    let mut all = answer::of_diff(diff, view);
    if all.is_empty() {
        all.extend(leading.iter().filter_map(|section| section.sentence(view)));
    }
    all.extend(leading.iter().filter_map(Section::unmatched));
    all.iter().map(|sentence| printable(sentence)).collect()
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
    let has_steps = diff.step.as_ref().is_some_and(|step| step.counts[0] > 0);
    let by = if has_steps { "by its steps" } else { "by what most counts agree on" };
    let has_means = diff.changes.iter().any(|change| diff.divisor(change.kind) == 1.0);
    let means = if has_means { " Its layers' times are means, and stay as they are." } else { "" };
    (diff.length_ratio != 1.0).then(|| {
        let times = four_digits(diff.length_ratio);
        format!(
            "The later recording is {times} times as long, {by}, so its totals are divided by that.{means}"
        )
    })
}

/// The changes of one kind and target.
pub(crate) struct Section<'a> {
    pub heading: String,
    /// From the largest.
    pub changes: &'a [Change],
    /// What the later totals are divided by.
    divisor: f64,
}

pub(crate) fn sections(diff: &Diff) -> impl Iterator<Item = Section<'_>> {
    diff.changes.chunk_by(|a, b| (a.kind, &a.target) == (b.kind, &b.target)).map(|changes| {
        let heading = heading(changes[0].kind, changes[0].target.as_deref());
        Section { heading, changes, divisor: diff.divisor(changes[0].kind) }
    })
}

impl Section<'_> {
    /// The earlier and the later total, at one length.
    fn sides(&self, change: &Change) -> [Option<u64>; 2] {
        let scaled = |side: &Side| (side.total_ns as f64 / self.divisor).round() as u64;
        [change.before.as_ref().map(|side| side.total_ns), change.after.as_ref().map(scaled)]
    }

    /// The earlier and the later sum of all. What lies within an operator counts once.
    fn sums_ns(&self) -> [Option<u64>; 2] {
        let sum = |side_of: fn(&Change) -> &Option<Side>| {
            let sides = self.changes.iter().flat_map(side_of);
            sides
                .map(|own| {
                    own.self_ns
                        .filter(|_| self.changes[0].kind == SpanKind::Operator)
                        .unwrap_or(own.total_ns)
                })
                .reduce(u64::saturating_add)
        };
        [
            sum(|own| &own.before),
            sum(|own| &own.after).map(|ns| (ns as f64 / self.divisor).round() as u64),
        ]
    }

    pub fn totals(&self) -> String {
        self.sums_ns().map(|sum| sum.map_or("none".into(), time)).join(" → ")
    }

    /// Such as ` in mine@cuda`, where a trace has several targets.
    fn place(&self) -> String {
        self.changes[0].target.as_ref().map(|target| format!(" in {target}")).unwrap_or_default()
    }

    fn sentence(&self, view: View) -> Option<String> {
        let [Some(before @ 1..), Some(after)] = self.sums_ns() else { return None };
        let name = |change: &Change| view.name(&change.name, &change.name);
        if let [only @ Change { before: Some(before), after: Some(after), .. }] = self.changes {
            let [before, after] = [before.mean_ns, after.mean_ns].map(mean);
            let (name, place, ratio) = (name(only), self.place(), only.mean_ratio?);
            return Some(format!(
                "On average `{name}`{place} takes {after} where it took {before}, so {ratio:.3} times as long."
            ));
        }
        let most = self.changes.iter().find(|change| is_matched(change) && change.change_ns != 0);
        Some(format!(
            "The {}s{} take {} where they took {}, so {:.3} times as long{}.",
            noun(self.changes[0].kind),
            self.place(),
            time(after),
            time(before),
            after as f64 / before as f64,
            most.map(|most| format!("; of those in both, {} changed most", name(most)))
                .unwrap_or_default(),
        ))
    }

    /// Says how many names only one trace has, where both have some of this kind.
    pub fn unmatched(&self) -> Option<String> {
        let [Some(_), Some(_)] = self.sums_ns() else { return None };
        let (noun, place, all) = (noun(self.changes[0].kind), self.place(), self.changes.len());
        match self.changes.iter().filter(|change| is_matched(change)).count() {
            0 => Some(format!(
                "No {noun}{place} has the same name in both traces, so only their sums can be compared."
            )),
            matched if matched == all => None,
            matched => {
                Some(format!("The traces share only {matched} of their {all} {noun}s{place}."))
            }
        }
    }

    pub fn table(&self, view: View) -> Table {
        let numbers =
            ["change", "ratio", "before", "after", "count", "mean"].map(|name| (name, Figure));
        let mut table =
            Table::new(&[&[("trend", Words)], &numbers[..], &[("name", Name)]].concat());
        table.optional = &["mean"];
        let shown = || self.changes.iter().take(view.top);
        let names: Vec<_> = shown().map(|change| (whole_name(change), &*change.name)).collect();
        for (change, name) in shown().zip(view.cells(&names)) {
            table.row(self.figures(change).into_iter().chain([name]));
        }
        table
    }

    fn figures(&self, change: &Change) -> [Cell; 7] {
        let sides = [change.before.as_ref(), change.after.as_ref()];
        // It sorts by the later side, or by the only one.
        let both = |value: fn(&Side) -> f64, show: fn(f64) -> String| {
            let values = sides.map(|side| side.map(value));
            let text = values.map(|value| value.map_or("-".into(), show)).join(" → ");
            Cell::sorted_by(text, values[1].or(values[0]).unwrap_or_default())
        };
        let [before, after] = self.sides(change).map(|total| total.map_or("-".into(), time));
        let sign = if change.change_ns < 0 { '-' } else { '+' };
        [
            format!("{:?}", change.trend).to_lowercase().into(),
            Cell::sorted_by(
                format!("{sign}{}", time(change.change_ns.unsigned_abs())),
                change.change_ns as f64,
            ),
            change.ratio.map(|ratio| format!("{ratio:.3}")).into(),
            before.into(),
            after.into(),
            both(|side| side.count as f64, |count| count.to_string()),
            both(|side| side.mean_ns, mean),
        ]
    }
}

pub(crate) fn is_matched(change: &Change) -> bool {
    change.before.is_some() && change.after.is_some()
}

fn whole_name(change: &Change) -> String {
    let sides = change.before.iter().chain(&change.after);
    let mut recorded: Vec<_> = sides.flat_map(|side| &side.names).collect();
    recorded.dedup();
    recorded.iter().map(|name| names::demangle(name)).collect::<Vec<_>>().join(" | ")
}
