//! The words and figures that several tables share.

use kernmark_core::text::{duration, quantity};
use kernmark_results::{Bound, Ceiling, Gate, TargetResult, Time, Verification};

use crate::names::some_of;

/// Such as `62%, memory`, which says what bounds the work. Without both its bytes and its operations,
/// only one ceiling was compared, and it is such as `62% of memory`.
pub fn ceiling(ceiling: &Ceiling, [bytes, flops]: [Option<f64>; 2]) -> String {
    let (percent, flag) = (100.0 * ceiling.share, if ceiling.is_exceeded() { " (!)" } else { "" });
    let cache = ceiling.cache.as_ref().filter(|_| ceiling.bound == Bound::Memory);
    let cache = cache.map(|name| format!(" ({name})")).unwrap_or_default();
    let has_both = bytes.is_some() && flops.is_some() && ceiling.flops_per_second.is_some();
    let link = if has_both { "," } else { " of" };
    format!("{percent:.*}%{flag}{link} {}{cache}", usize::from(percent < 9.95), ceiling.bound)
}

pub fn ceiling_of(row: &TargetResult) -> Option<String> {
    let rates = row.throughput.as_ref()?;
    Some(ceiling(row.ceiling.as_ref()?, [rates.bytes_per_second, rates.flops_per_second]))
}

/// How far the further end of the 95% interval is from the time, as a share of it.
pub fn reach(time: &Time) -> Option<f64> {
    let [low, high] = time.interval_ns?.map(|end| (end / time.median_ns - 1.0).abs());
    Some(low.max(high))
}

pub fn reach_in_percent(reach: f64) -> String {
    format!("{:.*}%", usize::from(reach < 0.0995), 100.0 * reach)
}

/// A figure that follows from a time, with no more digits than the time's interval warrants. `show`
/// gives four.
pub fn as_known(time: &Time, value: f64, show: impl Fn(f64) -> String) -> String {
    let digits = match reach(time) {
        Some(0.25..) => 2,
        Some(0.06..) => 3,
        _ => return show(value),
    };
    let text = show(format!("{value:.*e}", digits - 1).parse().unwrap_or(value));
    let (number, unit) = text.split_at(text.find(' ').unwrap_or(text.len()));
    let Some((whole, decimals)) = number.split_once('.') else { return text };
    match &decimals[..decimals.len().saturating_sub(4 - digits)] {
        "" => format!("{whole}{unit}"),
        decimals => format!("{whole}.{decimals}{unit}"),
    }
}

pub fn time(time: &Time) -> String {
    as_known(time, time.median_ns, duration)
}

pub fn size(bytes: u64) -> String {
    if bytes < 1000 { format!("{bytes} B") } else { quantity(bytes as f64, "B") }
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
    } else if gate.judged <= 1 {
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
            let error = if error < 0.0005 { "under 0.1%".into() } else { percent(error) };
            format!("approximate, {error} off")
        }
        _ => row.verification.to_string(),
    }
}

/// What follows the name of a target in a sentence, where it is not known to be right.
pub fn doubt(row: &TargetResult) -> String {
    match row.verification {
        Verification::Unverified | Verification::Approximate => {
            format!(" ({}{})", verification(row), agreeing_tokens(row).unwrap_or_default())
        }
        _ => String::new(),
    }
}

/// Logits share a large offset, so a small error may hide that a decoder says other things.
fn agreeing_tokens(row: &TargetResult) -> Option<String> {
    let logits = row.generation.as_ref().and(row.accuracy.as_ref())?.outputs.first()?;
    Some(format!(", with the same top token in {:.0}% of its steps", 100.0 * logits.top1?))
}
