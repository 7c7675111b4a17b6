//! The pages of a trace's summary, and of two traces' difference.

use kernmark_core::Warning;
use kernmark_core::text::{duration, printable};
use kernmark_trace::{Change, Diff, Group, Summary};
use maud::{Markup, html};

use super::chart::{Axis, Band, Tone, bands};
use super::parts::{Sections, document, table};
use crate::explain;
use crate::table::{Cell, Table};
use crate::trace::diff::Section;
use crate::trace::{View, answer, diff, heading, is_work, summary};

const MOST_ROWS: usize = 5000;
const MOST_COUNTED: usize = 200;
const MOST_BARS: usize = 10;

/// A page has room for more rows than a terminal, and its names wrap.
fn for_a_page(view: View) -> View {
    View { top: MOST_ROWS, width: None, ..view }
}

fn head(title: &str, answer: &[String], is_empty: bool, warnings: &[Warning]) -> Markup {
    html! {
        h1 { (title) }
        @for sentence in answer { p.headline { (sentence) } }
        @if is_empty { p.headline { "No span is here, or none passes the filters." } }
        @for warning in warnings { p.caveat { "Warning: " (printable(&warning.message)) "." } }
    }
}

fn rest(rows: usize) -> Markup {
    html! { @if rows > MOST_ROWS { p.soft { "And " (rows - MOST_ROWS) " more, which --json has." } } }
}

/// A bar for each row of a table, up to the first with nothing to draw. Its name and its figure are the
/// table's own.
fn bars(rows: &Table, heading: &str) -> Vec<Band> {
    let Some((name, figure)) = rows.column("name").zip(rows.column(heading)) else {
        return Vec::new();
    };
    let bar = |row: &Vec<Cell>| {
        let ns = row[figure].value.filter(|ns| *ns != 0.0)?;
        Some(Band {
            name: row[name].text.clone(),
            figure: row[figure].text.clone(),
            bars: vec![([0.0, ns], Tone::Plain)],
            ..Band::default()
        })
    };
    rows.rows.iter().take(MOST_BARS).map_while(bar).collect()
}

/// A chart and a table for each kind of span, and then the rest of the summary.
pub fn summary_page(found: &Summary, view: View) -> String {
    let (title, view) = (format!("Trace summary ({})", found.format), for_a_page(view));
    let mut sections = Sections::default();
    let mut kinds: Vec<_> =
        found.groups.chunk_by(|a, b| (a.kind, &a.target) == (b.kind, &b.target)).collect();
    kinds.sort_by_key(|groups| !is_work(groups[0].kind));
    for groups in kinds {
        sections.add(
            &heading(groups[0].kind, groups[0].target.as_deref()),
            "",
            of_kind(groups, view),
        );
    }
    sections.add("Steps", "", table("", &summary::steps(found, view)));
    sections.add("Transfers by direction", "", table("", &summary::transfers(found)));
    sections.add(
        "Devices",
        "From their first work to their last.",
        table("", &summary::devices(found)),
    );
    sections.add("Why they idle", "", table("", &summary::idle_causes(found, view)));
    sections.add("Launches and inferences", "", delays(found));
    sections.add("Counters", "", counters(found, view));
    if found.groups.is_empty() {
        sections.add("Layers", "", table("", &summary::layers(found, view)));
    }
    let is_empty = found.groups.is_empty() && found.layers.is_empty() && found.counters.is_empty();
    let [links, sections] = sections.finish();
    let head = head(&title, &answer::of_summary(found, view), is_empty, &found.warnings);
    document(&title, html! { (head) (links) (sections) })
}

fn of_kind(groups: &[Group], view: View) -> Markup {
    let (rows, weight) = (summary::groups(groups, view), summary::weight_heading(groups));
    let (bars, axis) = (bars(&rows, weight), format!("{weight} time"));
    html! {
        // One bar alone compares nothing.
        @if bars.len() > 1 { (bands("The longest", Axis(&axis, duration, false), None, &bars)) }
        (table("", &rows))
        (rest(groups.len()))
    }
}

fn delays(found: &Summary) -> Markup {
    html! {
        @if let Some(delay) = summary::launch_delay(found) { p { (delay) } }
        @if let Some((title, rows)) = found.inferences.as_ref().map(summary::inferences) { p { (title) } (table("", &rows)) }
    }
}

fn counters(found: &Summary, view: View) -> Markup {
    html! {
        @for kernel in found.counters.iter().take(MOST_COUNTED) {
            h3 { (printable(&summary::counted(kernel, view))) }
            @for finding in &kernel.findings { p { (finding) } }
            (table("", &explain::counters(&kernel.counters)))
        }
        @if found.counters.len() > MOST_COUNTED { p.soft { "--json has the other kernels." } }
    }
}

/// A chart and a table of the changes in each kind of span.
pub fn diff_page(found: &Diff, view: View) -> String {
    let (title, view) = ("Trace difference", for_a_page(view));
    let mut sections = Sections::default();
    let mut parts: Vec<_> = diff::sections(found).collect();
    parts.sort_by_key(|part| !is_work(part.changes[0].kind));
    for part in parts {
        let totals = format!(
            "In all, {}. {}",
            part.totals(),
            printable(&part.unmatched().unwrap_or_default())
        );
        sections.add(&part.heading, totals.trim_end(), changes(&part, view));
    }
    let ([before, after], [links, sections]) = (diff::traces(found), sections.finish());
    let body = html! {
        (head(title, &diff::sentences(found, view), found.changes.is_empty(), &found.warnings))
        p.soft { "From " (before) " to " (after) ". " (diff::scaling(found).unwrap_or_default()) }
        (links)
        (sections)
    };
    document(title, body)
}

fn changes(part: &Section<'_>, view: View) -> Markup {
    let rows = part.table(view);
    let mut bars = bars(&rows, "change");
    for (band, change) in bars.iter_mut().zip(part.changes) {
        let (tone, detail) = tone(change);
        band.bars[0].1 = tone;
        band.detail = detail.map(Into::into);
    }
    let compares = bars.len() > 1 && part.changes.iter().any(diff::is_matched);
    html! {
        @if compares { (bands("The largest changes", Axis("change in total time", duration, false), Some(0.0), &bars)) }
        @if bars.is_empty() { p { "No time has changed." } }
        (table("", &rows))
        (rest(part.changes.len()))
    }
}

/// What only one trace has may have been renamed or fused, so it is no gain and no loss.
fn tone(change: &Change) -> (Tone, Option<&'static str>) {
    match (&change.before, &change.after) {
        (None, _) => (Tone::Neutral, Some("only in the later trace")),
        (_, None) => (Tone::Neutral, Some("only in the earlier trace")),
        _ if change.change_ns < 0 => (Tone::Gain, None),
        _ => (Tone::Loss, None),
    }
}
