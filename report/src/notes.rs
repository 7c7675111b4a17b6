//! The words and figures that several tables share.

use kernmark_results::{Bound, Ceiling, Gate, TargetResult, Verification};

use crate::names::some_of;

/// Such as `62%, memory`.
pub fn ceiling(ceiling: &Ceiling) -> String {
    let (percent, flag) = (100.0 * ceiling.share, if ceiling.is_exceeded() { " (!)" } else { "" });
    let cache = ceiling.cache.as_ref().filter(|_| ceiling.bound == Bound::Memory);
    let cache = cache.map(|name| format!(" ({name})")).unwrap_or_default();
    format!("{percent:.*}%{flag}, {}{cache}", usize::from(percent < 9.95), ceiling.bound)
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// What became of the gate, such as `passed`.
pub fn gate(gate: &Gate) -> String {
    if !gate.regressions.is_empty() {
        format!("FAILED by {}", gate.regressions.join(", "))
    } else if !gate.changed_answers.is_empty() {
        let changed = some_of(&gate.changed_answers);
        format!(
            "FAILED, since the answer of {changed} has changed; --accept-new-answers allows that"
        )
    } else if !gate.undone.is_empty() {
        format!("FAILED, since this was not measured: {}", some_of(&gate.undone))
    } else if gate.tripped {
        "FAILED, since no comparison has an interval to judge by".into()
    } else if let Some(ratio) = gate.highest_ratio {
        let (count, all, hidden) = (gate.undecided, gate.judged, percent(ratio - 1.0));
        format!(
            "passed, with {count} of {all} comparisons undecided; a slowdown of up to {hidden} could hide there"
        )
    } else if gate.judged == 1 {
        "passed".into()
    } else {
        let judged = gate.judged;
        format!("passed; none of {judged} comparisons is slower once their number is allowed for")
    }
}

/// What a row's outputs were checked against, and how far off an approximate one is.
pub fn verification(row: &TargetResult) -> String {
    match row.accuracy.as_ref().and_then(|accuracy| accuracy.relative_error) {
        Some(error) if row.verification == Verification::Approximate => {
            format!("approximate, {} off", percent(error))
        }
        _ => row.verification.to_string(),
    }
}

/// What follows the name of a target in a sentence, where it is not known to be right.
pub fn doubt(row: &TargetResult) -> String {
    match row.verification {
        Verification::Unverified | Verification::Approximate => format!(" ({})", verification(row)),
        _ => String::new(),
    }
}
