//! The answer of a workload over all its cases.

use indexmap::IndexMap;
use kernmark_results::{Overall, TargetResult};

use crate::cases::Cases;
use crate::names::{backend, baseline_in_a_sentence, label, title, variant};
use crate::table::Kind::{Figure, Name};
use crate::table::Table;
use crate::{change, notes, serving};

/// The workloads that get a sentence. The table has them all.
const MOST_SENTENCES: usize = 8;

/// A variant's figure with the row of its worst case.
type Entry<'a> = (&'a Overall, &'a TargetResult);

fn entries<'a>(cases: &Cases<'a>) -> Vec<Entry<'a>> {
    let judged = cases.results.overall.iter().filter(|own| own.interval.is_some());
    judged.filter_map(|own| Some((own, cases.row(&own.worst)?))).collect()
}

fn subject(overall: &Overall) -> String {
    let pass = overall.pass.as_ref().map(|pass| format!(" pass={pass}")).unwrap_or_default();
    format!("{}{pass}", overall.workload)
}

/// For each workload and pass, the variant that leads. Between versions, that is the worst news.
pub fn sentences(cases: &Cases<'_>) -> Vec<String> {
    let mut workloads: IndexMap<_, Vec<_>> = IndexMap::new();
    for entry in entries(cases) {
        workloads.entry(subject(entry.0)).or_default().push(entry);
    }
    let has_versions = cases.results.results.iter().any(|row| row.against.is_some());
    let rank = |(own, _): &&Entry<'_>| match has_versions {
        true => change::worst_first(*own),
        false => (u8::from(own.missing > 0), own.ratio),
    };
    let mut leaders: Vec<_> = (workloads.values())
        .filter_map(|all| all.iter().min_by(|a, b| change::by_rank(rank(a), rank(b))))
        .collect();
    if has_versions {
        leaders.sort_by(|a, b| change::by_rank(rank(a), rank(b)));
    }
    leaders.into_iter().filter_map(|entry| sentence(cases, *entry)).take(MOST_SENTENCES).collect()
}

fn sentence(cases: &Cases<'_>, (overall, worst): Entry<'_>) -> Option<String> {
    let comparison = cases.comparison(worst)?;
    let baseline = cases.row(&comparison.baseline)?;
    let mut timed = cases.results.results.iter().filter(|row| row.time.is_some());
    let has_one_backend = timed.all(|row| backend(row) == overall.backend);
    let name = if has_one_backend { variant } else { label };
    let mut text = format!(
        "Over {} cases of {}, {}{}{} {} {} as a geometric mean (95% interval {}). Its worst case is {}: {}.",
        overall.cases,
        subject(overall),
        if baseline.against.is_some() { "the new " } else { "" },
        name(worst),
        notes::doubt(worst),
        change::relation(overall),
        baseline_in_a_sentence(baseline, name),
        change::within(overall)?,
        title(worst),
        change::verdict(comparison),
    );
    if overall.missing > 0 {
        text += &format!(" In {} more it is wrong, failed or no proven gain.", overall.missing);
    }
    Some(text + serving::caution(cases.results, worst))
}

/// Each variant over all cases. It is empty where the sentences have said it all.
pub fn table(cases: &Cases<'_>) -> Table {
    let mut table = Table::new(&[
        ("workload", Name),
        ("target", Name),
        ("cases", Figure),
        ("verdict", Figure),
        ("within", Figure),
        ("worst case", Name),
        ("verdict there", Figure),
    ]);
    table.optional = &["within", "cases"];
    let all = entries(cases);
    if all.len() == sentences(cases).len() {
        return table;
    }
    for (overall, worst) in all {
        let [verdict, within, ..] = change::cells(overall);
        let count = match overall.missing {
            0 => overall.cases.to_string(),
            missing => format!("{} of {}", overall.cases, overall.cases.saturating_add(missing)),
        };
        let there = cases.comparison(worst).map(|own| change::cells(own)[0].clone());
        table.row([
            subject(overall).into(),
            (label(worst) + &notes::doubt(worst)).into(),
            count.into(),
            verdict,
            within,
            title(worst).into(),
            there.unwrap_or_default(),
        ]);
    }
    table
}
