//! What a model, or a person, needs to mend or improve a candidate.

use kernmark_core::codes::Code;
use kernmark_core::text::duration;
use kernmark_results::{Comparison, TargetResult};

/// Of what a failure says. What it printed has its own bound.
const MOST_REASON_BYTES: usize = 3000;
const MOST_NAME_CHARACTERS: usize = 100;

/// The warnings that a candidate's own code can mend.
const ABOUT_ITS_CODE: [Code; 6] = [
    Code::NoOwnKernel,
    Code::PassedByItsSuite,
    Code::TrivialAnswer,
    Code::Recompiled,
    Code::RecurringCost,
    Code::Interpreted,
];

/// Gives a candidate's row its feedback, and leaves it the first line of any reason.
pub fn add_feedback(row: &mut TargetResult, longest: &[(String, f64)], printed: &str) {
    let mut lines = Vec::new();
    match &mut row.reason {
        Some(reason) => {
            lines.push(format!(
                "{}: {}",
                row.status,
                &reason[..reason.floor_char_boundary(MOST_REASON_BYTES)]
            ));
            let line = reason.find('\n').unwrap_or(reason.len());
            reason.truncate(reason.floor_char_boundary(line.min(MOST_REASON_BYTES)));
        }
        None => {
            let time = row
                .time
                .as_ref()
                .map(|time| format!(", and a call takes {}", duration(time.median_ns)));
            lines.push(format!("No check failed{}.", time.unwrap_or_default()));
        }
    }
    let part = |(name, share): &(String, f64)| {
        format!(
            "{:.0}% {}",
            100.0 * share,
            String::from_iter(name.chars().take(MOST_NAME_CHARACTERS))
        )
    };
    if row.reason.is_none() && !longest.is_empty() {
        let parts: Vec<_> = longest.iter().take(5).map(part).collect();
        lines.push(format!("Its time goes to: {}.", parts.join(", ")));
    }
    let warnings =
        row.warnings.iter().filter(|own| ABOUT_ITS_CODE.iter().any(|code| own.is(*code)));
    lines.extend(warnings.map(|own| format!("Note that {}.", own.message)));
    if !printed.is_empty() {
        lines.push(format!("It last printed:\n{printed}"));
    }
    row.feedback = Some(lines.join("\n"));
}

/// Adds how it stands against the reference.
pub fn add_verdict(row: &mut TargetResult, comparison: &Comparison) {
    if let Some(feedback) = &mut row.feedback {
        let line = format!(
            " Its speed is {:.3} times the baseline's: {}.",
            1.0 / comparison.ratio,
            comparison.verdict
        );
        feedback.insert_str(feedback.find('\n').unwrap_or(feedback.len()), &line);
        for warning in comparison.warnings.iter().filter(|own| own.is(Code::SlowerOnTrial)) {
            *feedback += &format!("\nNote that {}.", warning.message);
        }
    }
}
