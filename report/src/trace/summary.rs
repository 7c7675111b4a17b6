//! The tables of `trace summary`.

use std::fmt;

use kernmark_core::SpanKind;
use kernmark_core::text::{four_digits, quantity};
use kernmark_trace::{Group, Inferences, KernelCounters, Summary, Times, names};

use super::answer;
use super::view::{View, heading, mean, time, write_warnings};
use crate::screen::{Screen, shown};
use crate::table::Kind::{Figure, Name, Words};
use crate::table::{Cell, Table};
use crate::{explain, notes};

/// A table for each kind of span, then copies, devices, delays and counters, then the warnings.
pub fn summary(summary: &Summary, view: View) -> impl fmt::Display {
    shown(view.width, move |screen| {
        let sentences = answer::of_summary(summary, view);
        sentences.iter().try_for_each(|sentence| screen.sentence(sentence))?;
        if !sentences.is_empty() {
            screen.blank_line()?;
        }
        screen.line(&format!("format: {}", summary.format))?;
        screen.section("steps", &steps(summary, view))?;
        view.rest(screen, summary.steps.len())?;
        for groups in summary.groups.chunk_by(|a, b| (a.kind, &a.target) == (b.kind, &b.target)) {
            kind(screen, groups, view)?;
        }
        screen.section("transfers by direction", &transfers(summary))?;
        screen.section("devices, from their first work to their last", &devices(summary))?;
        screen.section("why they idle", &idle_causes(summary, view))?;
        write_delays(screen, summary)?;
        if summary.groups.is_empty() {
            screen.section("layers", &layers(summary, view))?;
            view.rest(screen, summary.layers.len())?;
        }
        for kernel in summary.counters.iter().take(view.top) {
            screen.section(&counted(kernel, view), &explain::counters(&kernel.counters))?;
            kernel.findings.iter().try_for_each(|finding| screen.indented(finding))?;
        }
        view.rest(screen, summary.counters.len())?;
        if !summary.warnings.is_empty() {
            screen.blank_line()?;
        }
        write_warnings(screen, &summary.warnings)
    })
}

/// The title of one kernel's counters.
pub(crate) fn counted(kernel: &KernelCounters, view: View) -> String {
    let name = view.name(&kernel.name, &names::shorten(SpanKind::Dispatch, &kernel.name));
    match kernel.launches {
        1 => format!("counters of {name}, for its one launch"),
        launches => format!("counters of {name}, as means of {launches} launches"),
    }
}

/// The time from a launch to its kernel's start.
pub(crate) fn launch_delay(summary: &Summary) -> Option<String> {
    let delay = summary.launches.delay?;
    let [mean, shortest, longest] = spread(delay);
    let chosen = summary.groups.iter().filter(|group| group.kind == SpanKind::Dispatch);
    let of =
        format!("{} of {} dispatches", delay.count, chosen.map(|group| group.count).sum::<u64>());
    Some(format!("launch to start, for {of}: mean {mean}, shortest {shortest}, longest {longest}"))
}

fn write_delays(screen: &mut Screen<'_>, summary: &Summary) -> fmt::Result {
    if let Some(delay) = launch_delay(summary) {
        screen.blank_line()?;
        screen.sentence(&delay)?;
    }
    let Some((title, table)) = summary.inferences.as_ref().map(inferences) else { return Ok(()) };
    screen.blank_line()?;
    screen.sentence(&title)?;
    screen.table(&table)
}

fn percent(share: Option<f64>) -> String {
    share.map(notes::percent).unwrap_or_default()
}

fn spread(times: Times) -> [String; 3] {
    [mean(times.mean_ns), time(times.min_ns), time(times.max_ns)]
}

pub(crate) fn steps(summary: &Summary, view: View) -> Table {
    let mut table =
        Table::new(&[("rank", Figure), ("time", Figure), ("name", Name), ("note", Words)]);
    for step in summary.steps.iter().take(view.top) {
        let note = if step.is_cut { "cut short, and not counted" } else { "" };
        table.row([
            rank(summary, step.rank).into(),
            time(step.duration_ns).into(),
            view.cell(&step.name, &step.name),
            note.to_owned().into(),
        ]);
    }
    table
}

/// Blank, unless there are several.
fn rank(summary: &Summary, own: Option<u64>) -> String {
    let mut all = summary
        .devices
        .iter()
        .map(|own| own.rank)
        .chain(summary.steps.last().map(|own| own.rank))
        .chain(summary.steps.first().map(|own| own.rank));
    own.filter(|_| all.any(|other| other != own)).map(|rank| rank.to_string()).unwrap_or_default()
}

pub(crate) fn idle_causes(summary: &Summary, view: View) -> Table {
    let mut table = Table::new(&[
        ("target", Name),
        ("rank", Figure),
        ("device", Name),
        ("idle", Figure),
        ("share", Figure),
        ("waiting for", Name),
    ]);
    let each = (view.top / summary.devices.len().max(1)).clamp(3, 8);
    for used in &summary.devices {
        for idle in used.idle_causes.iter().take(each) {
            table.row([
                used.target.clone().unwrap_or_default(),
                rank(summary, used.rank),
                if summary.devices.len() > 1 { used.device.to_string() } else { String::new() },
                time(idle.idle_ns),
                percent(Some(idle.idle_ns as f64 / used.idle_ns as f64)),
                answer::awaited(idle),
            ]);
        }
    }
    table
}

/// What a group's place in its table goes by: an operator's own time, and else the total.
fn weight_ns(group: &Group) -> u64 {
    group.self_ns.filter(|_| group.kind == SpanKind::Operator).unwrap_or(group.total_ns)
}

/// The heading of the column that has [`weight_ns`].
pub(crate) fn weight_heading(groups: &[Group]) -> &'static str {
    let has_own_time = |group: &Group| group.kind == SpanKind::Operator && group.self_ns.is_some();
    if groups.iter().any(has_own_time) { "self" } else { "total" }
}

/// The heaviest groups, each with its name.
fn heaviest(groups: &[Group], view: View) -> impl Iterator<Item = (&Group, Cell)> {
    let mut all = Vec::from_iter(groups);
    all.sort_by_key(|group| std::cmp::Reverse(weight_ns(group)));
    all.truncate(view.top);
    let names: Vec<_> =
        all.iter().map(|own| (names::demangle(&own.name), &*own.short_name)).collect();
    all.into_iter().zip(view.cells(&names))
}

fn time_cell(ns: u64) -> Cell {
    Cell::sorted_by(time(ns), ns as f64)
}

/// Of operators or ranges.
fn nested(groups: &[Group], view: View) -> Table {
    let numbers =
        ["count", "total", "self", "share", "on device", "mean"].map(|name| (name, Figure));
    let mut table = Table::new(&[&numbers[..], &[("name", Name), ("longest on", Name)]].concat());
    table.optional = &["longest on", "mean"];
    for (group, name) in heaviest(groups, view) {
        let shapes = group.shapes.first().map_or("", |own| &own.shapes);
        table.row([
            group.count.to_string().into(),
            time_cell(group.total_ns),
            group.self_ns.map(time_cell).into(),
            percent(group.share.filter(|_| group.kind == SpanKind::Operator)).into(),
            group.device_ns.filter(|ns| *ns > 0).map(time).into(),
            mean(group.mean_ns).into(),
            name,
            view.cell(shapes, shapes),
        ]);
    }
    table
}

pub(crate) fn groups(groups: &[Group], view: View) -> Table {
    if groups.iter().any(|group| group.self_ns.is_some()) {
        return nested(groups, view);
    }
    let numbers =
        ["count", "total", "share", "mean", "shortest", "longest"].map(|name| (name, Figure));
    let mut table = Table::new(&[&numbers[..], &[("name", Name)]].concat());
    for (group, name) in heaviest(groups, view) {
        table.row([
            group.count.to_string().into(),
            time_cell(group.total_ns),
            percent(group.share).into(),
            mean(group.mean_ns).into(),
            time(group.min_ns).into(),
            time(group.max_ns).into(),
            name,
        ]);
    }
    table
}

fn kind(screen: &mut Screen<'_>, groups: &[Group], view: View) -> fmt::Result {
    let Some(first) = groups.first() else { return Ok(()) };
    let table = self::groups(groups, view);
    let count: u64 = groups.iter().map(|group| group.count).sum();
    let total = time(groups.iter().map(weight_ns).fold(0, u64::saturating_add));
    let heading = heading(first.kind, first.target.as_deref());
    screen.section(&format!("{heading}: {count} in {total}"), &table)?;
    view.rest(screen, groups.len())
}

pub(crate) fn transfers(summary: &Summary) -> Table {
    let numbers = ["count", "total", "size", "bandwidth"].map(|name| (name, Figure));
    let mut table =
        Table::new(&[&[("direction", Name)], &numbers[..], &[("note", Words)]].concat());
    for way in &summary.transfers {
        table.row([
            way.direction.map_or("unknown".into(), |direction| direction.to_string()),
            way.count.to_string(),
            time(way.total_ns),
            way.bytes.map(|bytes| quantity(bytes as f64, "B")).unwrap_or_default(),
            way.bytes_per_second.map(|rate| quantity(rate, "B/s")).unwrap_or_default(),
            match way.sized {
                0 => "the trace holds no sizes".into(),
                sized if sized < way.count => format!("of the {sized} with a size"),
                _ => String::new(),
            },
        ]);
    }
    table
}

pub(crate) fn devices(summary: &Summary) -> Table {
    let numbers = ["busy", "idle", "busy share", "compute", "communication", "overlapped"]
        .map(|name| (name, Figure));
    let communicates = summary.devices.iter().any(|used| used.communication_ns > 0);
    let if_communicating = |ns: u64| if communicates { time(ns) } else { String::new() };
    let mut table = Table::new(
        &[&[("target", Name), ("rank", Figure), ("device", Name)], &numbers[..]].concat(),
    );
    for used in &summary.devices {
        let all_ns = used.busy_ns as f64 + used.idle_ns as f64;
        table.row([
            used.target.clone().unwrap_or_default(),
            rank(summary, used.rank),
            used.device.to_string(),
            time(used.busy_ns),
            time(used.idle_ns),
            percent((all_ns > 0.0).then(|| used.busy_ns as f64 / all_ns)),
            if_communicating(used.compute_ns),
            if_communicating(used.communication_ns),
            percent(
                (used.communication_ns > 0)
                    .then(|| used.overlap_ns as f64 / used.communication_ns as f64),
            ),
        ]);
    }
    table
}

/// The table of trtexec's inferences, after its title.
pub(crate) fn inferences(all: &Inferences) -> (String, Table) {
    let numbers = ["mean", "shortest", "longest"].map(|name| (name, Figure));
    let mut table = Table::new(&[&[("time", Name)], &numbers[..], &[("meaning", Words)]].concat());
    let rows = [
        ("compute", all.compute, "the network alone"),
        ("latency", all.latency, "upload, compute and download, added"),
        ("end to end", all.end_to_end, "upload's start to download's end, with waits"),
    ];
    for (name, times, meaning) in rows {
        if let Some(times) = times {
            table.row([name.to_owned()].into_iter().chain(spread(times)).chain([meaning.into()]));
        }
    }
    let throughput = all.wall_ns.zip(all.per_second).map(|(wall_ns, rate)| {
        format!(" in {} of wall time, so {} a second", time(wall_ns), four_digits(rate))
    });
    (format!("inferences: {}{}", all.count, throughput.unwrap_or_default()), table)
}

pub(crate) fn layers(summary: &Summary, view: View) -> Table {
    let mut table = Table::new(&[("name", Name), ("type", Name), ("ONNX nodes", Words)]);
    for layer in summary.layers.iter().take(view.top) {
        let operation = layer.operation.clone().unwrap_or_default();
        let name = view.cell(&layer.name, &layer.name);
        table.row([name, operation.into(), layer.nodes.join(", ").into()]);
    }
    table
}
