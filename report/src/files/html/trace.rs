//! The pages of a trace's summary, and of two traces' difference.

use kernmark_core::text::{duration, printable};
use kernmark_core::{SpanKind, Warning};
use kernmark_trace::{Diff, Summary};
use maud::{Markup, html};

use super::chart::{Axis, Band, Tone, bands};
use super::parts::{document, section, table};
use crate::explain;
use crate::trace::{View, answer, diff, heading, summary};

const MOST_ROWS: usize = 5000;
const MOST_COUNTED: usize = 200;
const MOST_BARS: usize = 10;

fn head(title: &str, answer: &[String], is_empty: bool, warnings: &[Warning]) -> Markup {
    html! {
        h1 { (title) }
        @for sentence in answer { p.headline { (sentence) } }
        @if is_empty { p.headline { "No span is here, or none passes the filters." } }
        .bad { @for warning in warnings { p.headline { (printable(&warning.message)) } } }
    }
}

fn rest(rows: usize) -> Markup {
    html! { @if rows > MOST_ROWS { p.soft { "And " (rows - MOST_ROWS) " more, which --json has." } } }
}

fn change_bar(name: &str, ns: f64) -> Band {
    bar(name, ns, if ns < 0.0 { Tone::Gain } else { Tone::Loss })
}

fn bar(name: &str, ns: f64, tone: Tone) -> Band {
    let sign = if ns < 0.0 { "-" } else { "" };
    Band {
        label: format!("{name}: {sign}{}", duration(ns.abs())),
        bars: vec![([0.0, ns], tone)],
        ..Band::default()
    }
}

/// A chart and a table for each kind of span, and then the rest of the summary.
pub fn summary_page(found: &Summary, view: View) -> String {
    let (title, view) =
        (format!("Trace summary ({})", found.format), View { top: MOST_ROWS, ..view });
    let body = html! {
        (head(&title, &answer::of_summary(found, view), found.groups.is_empty() && found.layers.is_empty() && found.counters.is_empty(), &found.warnings))
        (section("Steps", "", table("", &summary::steps(found, view))))
        @for groups in found.groups.chunk_by(|a, b| (a.kind, &a.target) == (b.kind, &b.target)) {
            @let bars: Vec<_> = summary::heaviest_first(groups).into_iter().take(MOST_BARS).map(|group| bar(&group.short_name, summary::weight_ns(group) as f64, Tone::Plain)).collect();
            (section(&heading(groups[0].kind, groups[0].target.as_deref()), "", html! {
                (bands("The longest", Axis(if groups[0].kind == SpanKind::Operator { "own time" } else { "total time" }, duration, false), None, &bars))
                (table("", &summary::groups(groups, view)))
                (rest(groups.len()))
            }))
        }
        (section("Transfers by direction", "", table("", &summary::transfers(found))))
        (section("Devices", "From their first work to their last.", table("", &summary::devices(found))))
        (section("Why they idle", "", table("", &summary::idle_causes(found, view))))
        @let more = summary::delays(found, None).to_string();
        (section("Launches and inferences", "", html! { @if !more.is_empty() { .scroll { pre { (more.trim()) } } } }))
        (section("Counters", "", html! { @for kernel in found.counters.iter().take(MOST_COUNTED) {
            h3 { (printable(&summary::counted(kernel, view))) }
            @for finding in &kernel.findings { p { (finding) } }
            (table("", &explain::counters(&kernel.counters)))
        } @if found.counters.len() > MOST_COUNTED { p.soft { "--json has the other kernels." } } }))
        @if found.groups.is_empty() { (section("Layers", "", table("", &summary::layers(found, view)))) }
    };
    document(&title, body)
}

/// A chart and a table of the changes in each kind of span.
pub fn diff_page(found: &Diff, view: View) -> String {
    let [before, after] = diff::traces(found);
    let title = "Trace difference";
    let view = View { top: MOST_ROWS, ..view };
    let body = html! {
        (head(title, &answer::of_diff(found, view), found.changes.is_empty(), &found.warnings))
        p.soft { "From " (before) " to " (after) ". " (diff::scaling(found).unwrap_or_default()) }
        @for part in diff::sections(found) {
            @let bars: Vec<_> = part.changes.iter().take(MOST_BARS).map(|change| change_bar(&change.name, change.change_ns as f64)).collect();
            (section(&part.heading, "", html! {
                (bands("The largest changes", Axis("change in total time", duration, false), Some(0.0), &bars))
                (table("", &part.table(view)))
                (rest(part.changes.len()))
            }))
        }
    };
    document(title, body)
}
