//! The lines that a report opens with.

use kernmark_results::{Results, Status, TargetResult, Verdict};

use crate::cases::Cases;
use crate::names::{Namer, title};
use crate::sentence::{Standing, overall};
use crate::sweep::gaps;
use crate::warnings::noise::Noise;
use crate::warnings::{self, Detail, Told};
use crate::{notes, serving, suite};

/// The warnings that stand with the answer. Their table has them all.
const MOST_CAVEATS: usize = 6;

/// What kind of news a line is.
#[derive(Clone, Copy, PartialEq)]
pub enum News {
    /// The run has failed its gate, or is not whole.
    Alarm,
    Answer,
    /// Some targets are wrong or failed.
    Failures,
    /// It helps to read the answer.
    Background,
    /// A reason to doubt the answer.
    Caveat,
}

/// The worst news first, then the answer, and then what qualifies it.
pub fn headlines(cases: &Cases<'_>) -> Vec<(News, String)> {
    let results = cases.results;
    let mut lines = Vec::new();
    let mut add =
        |news: News, texts: Vec<String>| lines.extend(texts.into_iter().map(|text| (news, text)));
    if let Some(gate) = &results.gate {
        let news = if gate.tripped { News::Alarm } else { News::Answer };
        add(news, vec![format!("The gate {}.", notes::gate(gate))]);
    }
    if results.interrupted {
        let gaps = gaps(results).map(|gaps| format!(": {gaps}")).unwrap_or_default();
        add(News::Alarm, vec![format!("The run is incomplete{gaps}.")]);
    }
    add(News::Answer, Vec::from_iter(serving::choice(results)));
    add(News::Answer, overall::sentences(cases));
    add(News::Answer, suite::headlines(results));
    if cases.each().count() == 1 {
        add(News::Answer, cases.each().map(|rows| of_case(cases, rows)).collect());
    }
    let has_failures = results.results.iter().any(|row| row.status.is_failure());
    add(if has_failures { News::Failures } else { News::Background }, vec![counts(results)]);
    add(News::Background, Vec::from_iter(versions(results)));
    add(News::Caveat, caveats(results));
    lines
}

/// A case's answer as the terminal gives it.
pub fn of_case<'a>(cases: &Cases<'a>, rows: &'a [TargetResult]) -> String {
    format!("{}: {}", title(&rows[0]), Standing::new(cases, rows).sentence())
}

fn counts(results: &Results) -> String {
    let (all, verdicts) = (&results.results, &results.comparisons);
    let timed = all.iter().filter(|row| row.time.is_some()).count();
    let failed = all.iter().filter(|row| row.status.is_failure()).count();
    let with = |verdict| verdicts.iter().filter(|own| own.verdict == verdict).count();
    let counts = [
        (failed, "wrong or failed"),
        (with(Verdict::Slower), "slower"),
        (with(Verdict::Faster), "faster"),
        (with(Verdict::Equivalent), "equivalent"),
        (with(Verdict::Inconclusive), "inconclusive"),
        (all.iter().filter(|row| row.status == Status::Skipped).count(), "skipped"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, what)| format!("{count} {what}")).collect();
    let whole = match (all.len(), timed) {
        (0, _) => "This run has no results".into(),
        (_, 0) => "No target got a time".into(),
        (all, timed) => format!("{timed} of {all} targets timed"),
    };
    format!("{whole}{}{}.", if counts.is_empty() { "" } else { ": " }, counts.join(", "))
}

/// Which side of `--against` is the old one.
fn versions(results: &Results) -> Option<String> {
    let against = results.results.iter().find_map(|row| row.against.as_ref())?;
    let commit = results.environment.against_commit.as_ref().filter(|commit| *commit != against);
    let commit = commit.map(|commit| format!(", at commit {commit}")).unwrap_or_default();
    Some(format!(
        "The old version is {against}{commit}. Each verdict is of the new version against it."
    ))
}

/// The warnings that change what the answer means, and then one for all noise.
fn caveats(results: &Results) -> Vec<String> {
    let rows = &results.results;
    let all = rows.iter().flat_map(|row| row.warnings.iter().map(move |own| (row, own)));
    let weighty = all.filter(|(_, warning)| warnings::changes_meaning(warning));
    let (namer, detail) = (Namer::new(rows), Detail::Merged { rest_in: "the table of warnings" });
    let told = warnings::digest(weighty, |rows| namer.names(rows), detail);
    let line = |Told { about, text }: &Told| match &**about {
        "" => format!("Warning: {text}."),
        about => format!("Warning for {about}: {text}."),
    };

    let of_sweep = results.sweep.warnings.iter().map(|own| format!("Note that {}.", own.message));
    let mut lines: Vec<_> = of_sweep.chain(told.iter().take(MOST_CAVEATS).map(line)).collect();
    if let more @ 1.. = told.len().saturating_sub(MOST_CAVEATS) {
        lines.push(format!("The table of warnings has {more} more that bear on the answer."));
    }
    lines.extend(Noise::of(results).statement().map(|text| format!("Warning: {text}.")));
    lines
}
