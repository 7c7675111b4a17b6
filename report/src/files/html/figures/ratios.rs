//! Targets against their baselines. On every chart, right is faster.

use kernmark_core::text::four_digits;
use kernmark_results::{Results, TargetResult, Verdict};
use maud::Markup;

use super::layout::{MOST_BANDS, cut, grid, measured};
use crate::cases::Cases;
use crate::files::html::chart::{Axis, Band, Tone, bands};
use crate::names::{label, title};
use crate::{change, notes, suite};

fn speed_up_in_words(speed_up: f64) -> String {
    if (speed_up - 1.0).abs() < 1e-9 { "same".into() } else { change::in_words(1.0 / speed_up) }
}

pub fn ratios(cases: &Cases<'_>) -> Markup {
    let band = |row: &&TargetResult| {
        let comparison = cases.comparison(row)?;
        let tone = match comparison.verdict {
            Verdict::Faster => Tone::Gain,
            Verdict::Slower => Tone::Loss,
            _ => Tone::Ink,
        };
        Some(Band {
            name: label(row) + &notes::doubt(row),
            figure: change::verdict(comparison),
            detail: change::within(comparison)
                .or_else(|| Some(change::in_words(comparison.ratio) + ", with no interval")),
            tone,
            whisker: comparison.interval.map(|ends| ends.map(f64::recip)),
            mark: Some(comparison.ratio.recip()),
            ..Band::default()
        })
    };
    let all =
        measured(cases).map(|rows| (title(rows[0]), Vec::from_iter(rows.iter().filter_map(band))));
    grid(all.filter(|(_, all)| !all.is_empty()), |(title, mut all)| {
        let axis = Axis("speed against the baseline", speed_up_in_words, true);
        bands(&cut(title, &mut all, MOST_BANDS), axis, Some(1.0), &all)
    })
}

/// One chart for a whole suite, with the fastest first.
pub fn speed_ups(results: &Results) -> Markup {
    let mut all = suite::speed_ups(results);
    all.sort_by(|a, b| b.1.total_cmp(&a.1));
    let band = |(name, speed_up, whisker)| Band {
        name,
        figure: four_digits(speed_up) + "×",
        whisker,
        mark: Some(speed_up),
        ..Band::default()
    };
    // Evenly spread, so that the chart keeps its shape.
    let step = all.len().div_ceil(MOST_BANDS).max(1);
    let shown: Vec<_> = all.into_iter().step_by(step).map(band).collect();
    let title = if step > 1 { format!("One problem in {step}") } else { "Each problem".into() };
    grid(Some(shown).filter(|shown| shown.len() > 1), |shown| {
        let axis = Axis("speed-up over the reference", |ratio| four_digits(ratio) + "×", true);
        bands(&title, axis, Some(1.0), &shown)
    })
}
