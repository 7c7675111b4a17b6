//! The tables of `trace summary`.

use std::fmt::{self, Write};

use kernmark_core::text::{four_digits, quantity};
use kernmark_trace::{Group, Inferences, Summary, Times};

use super::view::{View, heading, mean, time, warnings};
use crate::table::Align::{Left, Right};
use crate::table::Table;

/// A table for each kind of span, then copies, devices and delays, then the warnings.
pub fn summary(summary: &Summary, view: View) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        writeln!(out, "format: {}", summary.format)?;
        for groups in summary.groups.chunk_by(|a, b| (a.kind, &a.target) == (b.kind, &b.target)) {
            kind(out, groups, view)?;
        }
        section(out, "transfers by direction", &transfers(summary))?;
        section(out, "devices, from their first work to their last", &devices(summary))?;
        write!(out, "{}", delays(summary))?;
        if summary.groups.is_empty() {
            section(out, "layers", &layers(summary, view))?;
            view.rest(out, summary.layers.len())?;
        }
        if !summary.warnings.is_empty() {
            writeln!(out)?;
        }
        write!(out, "{}", warnings(&summary.warnings))
    })
}

pub(crate) fn delays(summary: &Summary) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        if let Some(delay) = summary.launches.delay {
            let [mean, shortest, longest] = spread(delay);
            let of = format!("{} of {} dispatches", delay.count, summary.launches.dispatches);
            writeln!(
                out,
                "\nlaunch to start, for {of}: mean {mean}, shortest {shortest}, longest {longest}"
            )?;
        }
        if let Some(all) = &summary.inferences {
            inferences(out, all)?;
        }
        Ok(())
    })
}

fn section(out: &mut dyn Write, title: &str, table: &Table) -> fmt::Result {
    let table = table.to_string();
    if table.is_empty() { Ok(()) } else { write!(out, "\n{title}\n{table}") }
}

fn percent(share: Option<f64>) -> String {
    share.map(|share| format!("{:.1}%", share * 100.0)).unwrap_or_default()
}

fn spread(times: Times) -> [String; 3] {
    [mean(times.mean_ns), time(times.min_ns), time(times.max_ns)]
}

pub(crate) fn groups(groups: &[Group], view: View) -> Table {
    let numbers =
        ["count", "total", "share", "mean", "shortest", "longest"].map(|name| (name, Right));
    let mut table = Table::new(&[&numbers[..], &[("name", Left)]].concat());
    for group in groups.iter().take(view.top) {
        table.row([
            group.count.to_string(),
            time(group.total_ns),
            percent(group.share),
            mean(group.mean_ns),
            time(group.min_ns),
            time(group.max_ns),
            view.name(&group.name, &group.short_name),
        ]);
    }
    table
}

fn kind(out: &mut dyn Write, groups: &[Group], view: View) -> fmt::Result {
    let Some(first) = groups.first() else { return Ok(()) };
    let table = self::groups(groups, view);
    let count: u64 = groups.iter().map(|group| group.count).sum();
    let total = time(groups.iter().map(|group| group.total_ns).fold(0, u64::saturating_add));
    let heading = heading(first.kind, first.target.as_deref());
    write!(out, "\n{heading}: {count} in {total}\n{table}")?;
    view.rest(out, groups.len())
}

pub(crate) fn transfers(summary: &Summary) -> Table {
    let numbers = ["count", "total", "size", "bandwidth"].map(|name| (name, Right));
    let mut table = Table::new(&[&[("direction", Left)], &numbers[..], &[("", Left)]].concat());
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
    let numbers = ["busy", "idle", "busy share"].map(|name| (name, Right));
    let mut table = Table::new(&[&[("target", Left), ("device", Left)], &numbers[..]].concat());
    for used in &summary.devices {
        let all_ns = used.busy_ns as f64 + used.idle_ns as f64;
        table.row([
            used.target.clone().unwrap_or_default(),
            used.device.to_string(),
            time(used.busy_ns),
            time(used.idle_ns),
            percent((all_ns > 0.0).then(|| used.busy_ns as f64 / all_ns)),
        ]);
    }
    table
}

fn inferences(out: &mut dyn Write, all: &Inferences) -> fmt::Result {
    let numbers = ["mean", "shortest", "longest"].map(|name| (name, Right));
    let mut table = Table::new(&[&[("time", Left)], &numbers[..], &[("meaning", Left)]].concat());
    let rows = [
        ("compute", all.compute, "the network alone"),
        ("latency", all.latency, "upload, compute and download, added"),
        ("end to end", all.end_to_end, "upload's start to download's end, with waits"),
    ];
    for (name, times, meaning) in rows {
        if let Some(times) = times {
            table.row([name.into()].into_iter().chain(spread(times)).chain([meaning.into()]));
        }
    }
    let throughput = all.wall_ns.zip(all.per_second).map(|(wall_ns, rate)| {
        format!(" in {} of wall time, so {} a second", time(wall_ns), four_digits(rate))
    });
    write!(out, "\ninferences: {}{}\n{table}", all.count, throughput.unwrap_or_default())
}

pub(crate) fn layers(summary: &Summary, view: View) -> Table {
    let mut table = Table::new(&[("name", Left), ("type", Left), ("ONNX nodes", Left)]);
    for layer in summary.layers.iter().take(view.top) {
        let operation = layer.operation.clone().unwrap_or_default();
        table.row([view.name(&layer.name, &layer.name), operation, layer.nodes.join(", ")]);
    }
    table
}
