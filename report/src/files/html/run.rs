//! The page of one or more runs.

use std::collections::BTreeSet;

use kernmark_core::text::printable;
use kernmark_results::{Environment, Results};
use maud::{Markup, html};

use super::parts::{document, section, table};
use super::{explained, figures, models, roofline};
use crate::files::Run;
use crate::files::answer::Answer;
use crate::names::{in_full, label, some_of, title};
use crate::table::Kind::{Name, Words};
use crate::table::Table;
use crate::{ProfileSummary, aligned, targets};

/// The rows of layers' tables on one page, past which further cases have none.
const MOST_LAYERS: usize = 10_000;

/// Each run in turn: first the answer, and then the evidence.
pub fn page(runs: &[Run<'_>]) -> String {
    let body = html! { @for (name, results) in runs { (run(name, results)) } };
    document(&runs.first().map(|(_, results)| workloads(results)).unwrap_or_default(), body)
}

fn workloads(results: &Results) -> String {
    let names: BTreeSet<_> = results.results.iter().map(|row| printable(&row.workload)).collect();
    if names.is_empty() { "no results".into() } else { some_of(&Vec::from_iter(names)) }
}

fn run(name: &str, results: &Results) -> Markup {
    let (answer, at) = (Answer::new(results), &results.environment);
    let is_bad = results.results.iter().any(|row| row.status.is_failure())
        || results.gate.as_ref().is_some_and(|gate| gate.tripped);
    // Between variants, slower and faster are the chart of ratios. Between versions they are the news.
    let has_versions =
        results.results.iter().any(|row| row.against.is_some()) || results.gate.is_some();
    let tables =
        answer.tables().into_iter().filter(|(topic, _)| has_versions || !topic.is_change());
    html! {
        h1 { (workloads(results)) }
        p.soft { (printable(&[name, &at.cpu, &at.started].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · "))) }
        section.answer.bad[is_bad] {
            @for line in answer.headlines() { p.headline { (printable(&line)) } }
            @for line in answer.sentences() { p.sentence { (printable(&line)) } }
            // Bad news is never in a box that scrolls.
            @for (topic, rows) in tables { .news[topic.is_bad_news()] { (table(topic.title(), &rows)) } }
        }
        (section("Speed-ups", "The best right candidate of each problem, on the line of its 95% interval.", figures::speed_ups(&answer)))
        (section("Ratios", "Each dot is a target's time over its baseline's, on the line of its 95% interval. Left of 1× is faster.", figures::ratios(&answer)))
        (section("Serving", "A line joins one target's cases, and the upright one is the limit.", models::throughput_against_p99(results)))
        (section("Divergence", "The upright line is the first node that differs. Tensors that agree to nine digits, or cannot be compared, have no point.", models::divergences(results)))
        (section("Explained", "", explained::targets(results)))
        (section("Along the axes", "", figures::along_axes(&answer)))
        (section("Distributions", "The dot is the table's time. The bar is the middle half of the timed batches, and the line their 1st to 99th percentile.", figures::distributions(&answer)))
        (section("Warm-up", "The first process of each target. What lies before the cut was not counted.", figures::warm_ups(&answer)))
        (section("Roofline", "A result under a slope is bound by that memory or cache, and one under the flat by arithmetic.", roofline::charts(results)))
        (section("Layers", "", layers(&answer)))
        (section("Timeline", "One typical profiled iteration, with the longest operations first.", figures::timelines(&answer)))
        (section("All results", "", all_results(&answer)))
        (section("Warnings", "", table("", &answer.warnings())))
        (section("Environment", "", environments(results)))
    }
}

fn all_results(answer: &Answer<'_>) -> Markup {
    let rows = &answer.results.results;
    let mut all = targets::table(rows.iter(), &answer.cases);
    all.columns.insert(0, ("case".into(), Name));
    all.rows.iter_mut().zip(rows).for_each(|(cells, row)| cells.insert(0, title(row).into()));
    let mut chosen = Table::new(&[("case", Name), ("", Words), ("values", Words)]);
    for first in answer.cases.each().map(|rows| &rows[0]) {
        for (how, values) in crate::models::choices(first) {
            chosen.row([title(first), how.into(), values]);
        }
    }
    html! {
        (table("", &all))
        (table("Models", &crate::models::costs(rows)))
        (table("Accuracy", &crate::models::accuracy(rows, usize::MAX)))
        (table("Chosen by kernmark", &chosen))
        (table("Skipped", &skipped(answer.results)))
    }
}

fn layers(answer: &Answer<'_>) -> Markup {
    let mut tables = Vec::new();
    for (alignment, first) in answer
        .results
        .aligned
        .iter()
        .filter_map(|a| Some((a, answer.cases.row(a.targets.first()?)?)))
    {
        let labels: Vec<_> = alignment
            .targets
            .iter()
            .map(|id| answer.cases.row(id).map_or(id.clone(), label))
            .collect();
        tables.extend(
            aligned::tables(alignment, &labels)
                .map(|(what, rows)| (format!("{}: {what}", title(first)), rows)),
        );
    }
    for row in answer.results.results.iter().filter(|row| !row.layers.is_empty()) {
        tables.push((in_full(row), ProfileSummary::new("", &row.layers).table()));
    }
    let totals = tables
        .iter()
        .scan(0, |total, (_, table)| Some(std::mem::replace(total, *total + table.rows.len())));
    let shown = totals.take_while(|before| *before < MOST_LAYERS).count();
    html! {
        @for (title, rows) in &tables[..shown] { (table(&printable(title), rows)) }
        @if shown < tables.len() { p.soft { "And " (tables.len() - shown) " more tables, which are in the result file." } }
    }
}

fn skipped(results: &Results) -> Table {
    let rows = results.results.iter().filter(|row| row.status == kernmark_results::Status::Skipped);
    let mut table = Table::new(&[("backend", Name), ("reason", Words)]);
    let reasons: BTreeSet<_> =
        rows.map(|row| [row.backend.clone(), row.reason.clone().unwrap_or_default()]).collect();
    reasons.into_iter().for_each(|cells| table.row(cells));
    table
}

fn environments(results: &Results) -> Markup {
    let mut parts = Table::new(&[
        ("shard", Name),
        ("cases", Name),
        ("host", Name),
        ("processor", Name),
        ("devices", Name),
        ("started", Name),
    ]);
    for part in &results.sweep.parts {
        let (at, shard) =
            (&part.environment, part.shard.map(|shard| shard.to_string()).unwrap_or_default());
        parts.row([
            shard,
            part.cases.len().to_string(),
            at.host.clone().unwrap_or_default(),
            at.cpu.clone(),
            devices(at),
            at.started.clone(),
        ]);
    }
    let at = &results.environment;
    let dirt = if at.dirty == Some(true) { ", with changes" } else { "" };
    let facts = [
        ("command", Some(at.command.join(" "))),
        ("folder", Some(at.folder.clone())),
        ("commit", at.commit.clone().map(|commit| commit + dirt)),
        ("against", at.against_commit.clone()),
        ("kernmark", Some(at.kernmark.clone())),
        ("host", at.host.clone()),
        ("system", Some(at.os.clone())),
        ("processor", Some(format!("{}, {} cores", at.cpu, at.cores))),
        ("governor", at.governor.clone()),
        ("devices", Some(devices(at))),
        ("seed", Some(at.seed.to_string())),
        ("margin", Some(format!("{}%", 100.0 * at.margin))),
    ];
    let built = at
        .build
        .iter()
        .map(|(name, values)| (&**name, Some(some_of(&Vec::from_iter(values.iter().cloned())))));
    let mut whole = Table::new(&[("fact", Name), ("value", Name)]);
    facts
        .into_iter()
        .chain(built)
        .filter_map(|(name, value)| Some([name.to_owned(), value?]))
        .for_each(|cells| whole.row(cells));
    html! { (table("", &whole)) (table("Where its parts ran", &parts)) }
}

fn devices(environment: &Environment) -> String {
    let all = environment.backends.iter().flat_map(|backend| &backend.devices);
    all.map(|device| {
        device
            .driver
            .as_ref()
            .map_or(device.name.clone(), |driver| format!("{} ({driver})", device.name))
    })
    .collect::<Vec<_>>()
    .join("; ")
}
