//! How many charts and lines a page has room for.

use kernmark_results::TargetResult;
use maud::{Markup, html};

use crate::cases::Cases;

/// Of one kind, so that a large sweep's page stays small. The tables have every result.
const MOST_CHARTS: usize = 24;
pub const MOST_SERIES: usize = 12;
pub const MOST_BANDS: usize = 24;

/// The first charts of some, which are drawn only if they are shown.
pub fn grid<T>(all: impl IntoIterator<Item = T>, draw: impl Fn(T) -> Markup) -> Markup {
    let mut all = all.into_iter();
    let shown: Vec<_> = all.by_ref().take(MOST_CHARTS).map(draw).collect();
    let rest = all.count();
    html! {
        @if !shown.is_empty() { .charts { @for chart in shown { (chart) } } }
        @if rest > 0 { p.soft { "And " (rest) " more, which are in the tables." } }
    }
}

/// A title that says so if only the first of its lines are drawn.
pub fn cut<T>(title: String, lines: &mut Vec<T>, most: usize) -> String {
    let all = lines.len();
    lines.truncate(most);
    if all > most { format!("{title} (the first {most} of {all})") } else { title }
}

/// The rows of each case that were timed in full.
pub fn measured<'a>(cases: &Cases<'a>) -> impl Iterator<Item = Vec<&'a TargetResult>> {
    let timed = |rows: &'a [TargetResult]| {
        rows.iter().filter(|row| row.time.is_some() && !row.screened).collect::<Vec<_>>()
    };
    cases.each().map(timed).filter(|rows| !rows.is_empty())
}
