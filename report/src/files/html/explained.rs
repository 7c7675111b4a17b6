//! Each target's findings, and its source with the hot lines.

use kernmark_core::text::printable;
use kernmark_results::{Explanation, Results};
use maud::{Markup, html};

use super::parts::table;
use crate::explain::{SourceLine, counters, excerpts, kernels};
use crate::names::in_full;
use crate::notes::percent;

/// Of one page, so that a large sweep's stays small.
const MOST_TARGETS: usize = 100;

pub fn targets(results: &Results) -> Markup {
    let all = || results.results.iter().filter_map(|row| Some((row, row.explanation.as_ref()?)));
    let rest = all().skip(MOST_TARGETS).count();
    html! {
        @for (row, found) in all().take(MOST_TARGETS) { h3 { (printable(&in_full(row))) } (target(found)) }
        @if rest > 0 { p.soft { "And " (rest) " more, which are in the result file." } }
    }
}

fn target(found: &Explanation) -> Markup {
    html! {
        @for finding in &found.findings { p { (printable(finding)) } }
        @for (file, lines) in excerpts(found) {
            p.soft { (printable(&file)) }
            .source { @for own in &lines { (line(own)) } }
        }
        (table("", &kernels(found)))
        (table("", &counters(&found.counters)))
        @for note in &found.notes { p.soft { "Note: " (printable(note)) } }
    }
}

fn line(SourceLine { number, text, share, remarks }: &SourceLine<'_>) -> Markup {
    let margin = format!("{:>6} {number:>5}  ", share.map(percent).unwrap_or_default());
    html! {
        // Its bar is as long as its share.
        .sampled[share.is_some()] style=[share.map(|share| format!("--share:{}", percent(share)))] { (margin) (printable(text)) }
        @for remark in remarks { .remark { (format!("{:14}compiler: {}", "", printable(remark))) } }
    }
}
