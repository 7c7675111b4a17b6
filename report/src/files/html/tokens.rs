//! The chart of a decoder's time along the sequence.

use indexmap::IndexMap;
use kernmark_core::text::duration;
use kernmark_results::Results;
use maud::Markup;

use super::chart::{Axis, Series, plot};
use super::figures::{MOST_SERIES, cut, grid};
use crate::names::{label, title};

/// A chart for each case, with a line for each target. The first step would dwarf the others.
pub fn along_the_sequence(results: &Results) -> Markup {
    let mut cases: IndexMap<String, Vec<Series>> = IndexMap::new();
    for row in &results.results {
        let steps = row.generation.iter().flat_map(|own| &own.steps_ns);
        let points: Vec<_> = (1..).map(f64::from).zip(steps.copied()).skip(1).collect();
        if !points.is_empty() {
            let has_marks = points.len() <= 40;
            let series =
                Series { name: label(row), points, has_line: true, has_marks, ..Series::default() };
            cases.entry(title(row)).or_default().push(series);
        }
    }
    grid(cases, |(name, mut all)| {
        let title = cut(name, &mut all, MOST_SERIES);
        let x = Axis("token", |number| format!("{}", number as f32), false);
        plot(&title, x, Axis("a token's time", duration, false), &all)
    })
}
