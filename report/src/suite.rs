//! A run of problems: its score, and a row for each.

use std::fmt;

use kernmark_core::text::four_digits;
use kernmark_results::judge::{Problem, problems};
use kernmark_results::{Results, Score, Status, stats};

use crate::names::title;
use crate::screen::Screen;
use crate::table::Kind::{Figure, Name, Words};
use crate::table::Table;

const MOST_REASON_CHARACTERS: usize = 160;

/// The score and the spread of the speed-ups, in sentences.
pub fn headlines(results: &Results) -> Vec<String> {
    let Some(Score { problems: count, correct, fast_p, .. }) = &results.score else {
        return Vec::new();
    };
    let shares: Vec<_> = fast_p
        .iter()
        .map(|(over, share)| format!("over {over}× on {:.0}%", 100.0 * share))
        .collect();
    let mut line = format!("Problems with a right candidate: {correct} of {count}.");
    if results.comparisons.iter().any(|own| own.interval.is_some()) {
        line += &format!(" Surely faster: {}.", shares.join(", "));
    }
    let mut lines = vec![line];
    let sorted = stats::sorted(speed_ups(results).into_iter().map(|(_, speed_up, _)| speed_up));
    if let [least, _, .., most] | [least, most] = sorted[..] {
        let [least, median, most] = [least, stats::median(&sorted), most].map(four_digits);
        lines.push(format!("The best speed-ups range from {least}× to {most}×, around {median}×."));
    }
    lines
}

/// Of each problem's best candidate, with its interval.
pub fn speed_ups(results: &Results) -> Vec<(String, f64, Option<[f64; 2]>)> {
    let of = |problem: &Problem<'_>| {
        let (row, comparison) = problem.best?;
        let interval = comparison?.interval.map(|[low, high]| [1.0 / high, 1.0 / low]);
        Some((title(row), 1.0 / comparison?.ratio, interval))
    };
    problems(results).iter().filter_map(of).collect()
}

/// Empty for a run of anything else.
pub fn table(results: &Results) -> Table {
    let mut table = Table::new(&[
        ("problem", Name),
        ("right", Figure),
        ("candidate", Name),
        ("speed-up", Figure),
        ("95% interval", Figure),
        ("outcome", Words),
    ]);
    table.optional = &["95% interval"];
    for problem in results.score.iter().flat_map(|_| problems(results)) {
        let candidates = || problem.rows.iter().filter(|row| row.variant != "reference");
        let right = candidates().filter(|row| row.status == Status::Ok).count();
        let counted = format!("{right} of {}", candidates().count());
        table.row([title(&problem.rows[0]), counted].into_iter().chain(outcome(&problem)));
    }
    table
}

/// The best candidate's speed-up, or else the first failure.
fn outcome(problem: &Problem<'_>) -> [String; 4] {
    if let Some((row, comparison)) = problem.best {
        let interval = comparison.and_then(|own| own.interval);
        return [
            Some(row.variant.clone()),
            comparison.map(|own| four_digits(1.0 / own.ratio) + "×"),
            interval.map(|[low, high]| format!("[{:.3}, {:.3}]", 1.0 / high, 1.0 / low)),
            comparison.map(|own| own.verdict.to_string()),
        ]
        .map(Option::unwrap_or_default);
    }
    let Some((row, reason)) = problem.rows.iter().find_map(|row| Some((row, row.reason.as_ref()?)))
    else {
        return Default::default();
    };
    let reason: String =
        reason.lines().next().unwrap_or_default().chars().take(MOST_REASON_CHARACTERS).collect();
    [row.variant.clone(), String::new(), String::new(), format!("{}: {reason}", row.status)]
}

/// A lone problem's own table has said all of this.
pub fn write(screen: &mut Screen<'_>, results: &Results) -> fmt::Result {
    match &results.score {
        Some(score) if score.problems > 1 => screen.section("problems", &table(results)),
        _ => Ok(()),
    }
}
