//! The page of one or more runs.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use kernmark_core::text::printable;
use kernmark_results::{Environment, Results, Status};
use maud::{Markup, html};

use super::parts::{Sections, document, table};
use super::{explained, figures, models, roofline, tokens};
use crate::files::Run;
use crate::files::answer::{Answer, News};
use crate::names::{in_full, some_of, title, variant};
use crate::table::Kind::{Name, Words};
use crate::table::{Cell, Table};
use crate::{ProfileSummary, aligned, targets};

/// The rows of layers' tables on one page, past which further cases have none.
const MOST_LAYERS: usize = 10_000;

/// Each run in turn: first the answer, and then the evidence.
pub fn page(runs: &[Run<'_>]) -> String {
    let body = html! { @for (number, (name, results)) in runs.iter().enumerate() { (run(number, name, results)) } };
    document(&runs.first().map(|(_, results)| workloads(results)).unwrap_or_default(), body)
}

fn workloads(results: &Results) -> String {
    let names: BTreeSet<_> = results.results.iter().map(|row| printable(&row.workload)).collect();
    let names = Vec::from_iter(names);
    match some_of(&names) {
        _ if names.is_empty() => "no results".into(),
        all if all == names.join(", ") => all,
        _ => format!("{} workloads", names.len()),
    }
}

fn run(number: usize, name: &str, results: &Results) -> Markup {
    let (answer, at) = (Answer::new(results), &results.environment);
    let mut sections = Sections::of_run(number);
    // An answer over all cases is read with the plot of those cases, and before each one's own.
    let opens_with_axes = !results.overall.is_empty();
    if opens_with_axes {
        add_axes(&mut sections, results);
        sections.add("The answer in detail", "", answer_in_detail(&answer));
    }
    add_comparisons(&mut sections, &answer);
    if !opens_with_axes {
        add_axes(&mut sections, results);
    }
    add_evidence(&mut sections, &answer);
    let [links, sections] = sections.finish();
    let origin = [name, &at.cpu, &at.started].into_iter().filter(|part| !part.is_empty());
    html! {
        h1 { (workloads(results)) }
        p.soft { (printable(&origin.collect::<Vec<_>>().join(" · "))) }
        section.answer {
            @for (news, line) in answer.news() { p class=(class(news)) { (printable(&line)) } }
            (links)
            @if !opens_with_axes { (answer_in_detail(&answer)) }
        }
        (sections)
    }
}

fn class(news: News) -> &'static str {
    match news {
        News::Alarm => "headline alarm",
        News::Answer => "headline",
        News::Failures => "headline bad",
        News::Background => "background",
        News::Caveat => "caveat",
    }
}

/// Each case's sentence, and the tables that hold the answer.
fn answer_in_detail(answer: &Answer<'_>) -> Markup {
    let results = answer.results;
    // Between variants, slower and faster are the chart of ratios. Between versions they are the news.
    let has_versions =
        results.results.iter().any(|row| row.against.is_some()) || results.gate.is_some();
    let tables =
        answer.tables().into_iter().filter(|(topic, _)| has_versions || !topic.is_change());
    html! {
        @for line in answer.sentences() { p.sentence { (printable(&line)) } }
        // Bad news is never in a box that scrolls.
        @for (topic, rows) in tables { .news[topic.is_bad_news()] { (table(topic.title(), &rows)) } }
    }
}

fn add_axes(sections: &mut Sections, results: &Results) {
    let reason = "No numeric axis has several values.";
    sections.add_or("Along the axes", "", figures::along_axes(results), reason);
}

fn add_comparisons(sections: &mut Sections, Answer { results, cases }: &Answer<'_>) {
    sections.add(
        "Speed-ups",
        "The best right candidate of each problem, on the line of its 95% interval.",
        figures::speed_ups(results),
    );
    sections.add(
        "Tokens",
        "The median time of each step after the first, which takes the prompt.",
        tokens::along_the_sequence(results),
    );
    let served = models::throughput_against_p99(results);
    let by_latency =
        if served.0.is_empty() { "" } else { " These are of latency, and not of throughput." };
    let serving = "A line joins one target's cases. A hollow mark has no p99, and stands at its slowest iteration.";
    let divergence = "Tensors that agree to nine digits, or cannot be compared, have no point.";
    let has_models = results.results.iter().any(|row| row.model.is_some());
    if has_models {
        sections.add_or("Serving", serving, served, "It takes --concurrency or --p99-under.");
        sections.add_or(
            "Divergence",
            divergence,
            models::divergences(results),
            "It takes --diverge.",
        );
    } else {
        sections.add("Serving", serving, served);
    }
    sections.add_or(
        "Ratios",
        &format!("Each dot is a target against its baseline, on the line of its 95% interval. Right is faster.{by_latency}"),
        figures::ratios(cases),
        "No target has a timed baseline.",
    );
}

fn add_evidence(sections: &mut Sections, answer: &Answer<'_>) {
    let Answer { results, cases } = answer;
    let untimed = "No target was timed in full.";
    let no_batches = if results.sweep.thinned {
        "A run this large keeps only some of its batches."
    } else {
        untimed
    };
    let no_profile = "No target has a profile, which takes --profile.";
    sections.add_or("Explained", "", explained::targets(results), "It takes --explain.");
    sections.add_or(
        "Distributions",
        "The dot is the table's time. The bar is the middle half of the timed batches, and the line their 1st to 99th percentile.",
        figures::distributions(cases),
        no_batches,
    );
    sections.add_or(
        "Warm-up",
        "The first process of each target, by the host's clock. Only its timed iterations count.",
        figures::warm_ups(cases),
        no_batches,
    );
    sections.add_or(
        "Roofline",
        "A result under a slope is bound by that memory or cache, and one under the flat by arithmetic.",
        roofline::section(results),
        untimed,
    );
    sections.add_or(
        "Layers",
        "Each time is a mean, and ± its spread between iterations. Targets differ by the longer time less the shorter: \
         variants on one backend, and backends on one variant.",
        layers(answer),
        no_profile,
    );
    sections.add_or(
        "Timeline",
        "The bars are one typical profiled iteration, by the engine's own names for its layers. The figures are the means of all, as under Layers.",
        figures::timelines(results),
        no_profile,
    );
    sections.add("All results", "", all_results(answer));
    sections.add_or("Warnings", "", table("", &answer.warnings()), "There are none.");
    sections.add("Environment", "", environments(results));
}

fn all_results(answer: &Answer<'_>) -> Markup {
    let rows = &answer.results.results;
    let tried = || rows.iter().filter(|row| row.status != Status::Skipped);
    let mut all = targets::table(tried(), &answer.cases);
    // These are of times, and so run the other way than the verdicts and the charts.
    all.clear(&["ratio", "its interval"]);
    if answer.cases.each().count() > 1 {
        all.columns.insert(0, ("case".into(), Name));
        all.rows
            .iter_mut()
            .zip(tried())
            .for_each(|(cells, row)| cells.insert(0, title(row).into()));
    }
    let mut chosen = Table::new(&[("case", Name), ("how", Words), ("values", Words)]);
    for first in answer.cases.each().map(|rows| &rows[0]) {
        for (how, values) in crate::models::choices(first) {
            chosen.row([title(first), how.into(), values]);
        }
    }
    html! {
        (table("", &all))
        (table("Models", &crate::models::costs(rows)))
        (table("Accuracy of each output", &crate::models::accuracy(rows, usize::MAX, "")))
        (table("Chosen by kernmark", &chosen))
        (table("Skipped", &skipped(answer.results)))
    }
}

fn layers(answer: &Answer<'_>) -> Markup {
    let mut tables = Vec::new();
    for alignment in &answer.results.aligned {
        let Some(first) = alignment.targets.first().and_then(|id| answer.cases.row(id)) else {
            continue;
        };
        for part in aligned::parts(alignment, |id| answer.cases.row(id)) {
            tables.push((
                format!("{}: {}, {}", title(first), part.title, part.explanation),
                part.table,
            ));
        }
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

/// A row for each reason.
fn skipped(results: &Results) -> Table {
    let mut reasons: IndexMap<_, IndexSet<_>> = IndexMap::new();
    for row in results.results.iter().filter(|row| row.status == Status::Skipped) {
        reasons.entry((&row.backend, &row.reason)).or_default().insert(variant(row));
    }
    let mut table = Table::new(&[("backend", Name), ("variants", Name), ("reason", Words)]);
    for ((backend, reason), variants) in reasons {
        table.row([
            backend.clone().into(),
            Cell::list(&Vec::from_iter(variants)),
            reason.clone().into(),
        ]);
    }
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
    let mut whole = Table::new(&[("fact", Name), ("value", Name)]);
    for (name, value) in facts.into_iter().filter(|(_, value)| value.is_some()) {
        whole.row([name.into(), Cell::from(value)]);
    }
    for (name, values) in &at.build {
        whole.row([name.clone().into(), Cell::list(&Vec::from_iter(values.iter().cloned()))]);
    }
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
