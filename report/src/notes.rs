//! The words and figures that several tables share.

use std::fmt::{self, Write};

use kernmark_core::Warning;
use kernmark_core::text::{four_digits, printable, printable_lines};
use kernmark_results::{Bound, Ceiling, Comparison, Gate};

/// The cells for a comparison's ratio, its interval and its verdict.
pub fn ratio_cells(comparison: &Comparison) -> [String; 3] {
    let interval = comparison.interval.map(|ends| bracket(ends, 1.0)).unwrap_or_default();
    let seconds = comparison.settle_ns.map(|ns| (ns / 1e9).ceil());
    let advice = seconds.map(|seconds| format!(" (try --time {seconds}s)")).unwrap_or_default();
    [
        format!("{}×", four_digits(comparison.ratio)),
        interval,
        format!("{}{advice}", comparison.verdict),
    ]
}

/// Such as `62%, memory`.
pub fn ceiling(ceiling: &Ceiling) -> String {
    let (percent, flag) = (100.0 * ceiling.share, if ceiling.is_exceeded() { " (!)" } else { "" });
    let cache = ceiling.cache.as_ref().filter(|_| ceiling.bound == Bound::Memory);
    let cache = cache.map(|name| format!(" ({name})")).unwrap_or_default();
    format!("{percent:.*}%{flag}, {}{cache}", usize::from(percent < 9.95), ceiling.bound)
}

/// An interval in a unit, such as `[1.021, 1.038]`.
pub fn bracket([low, high]: [f64; 2], unit: f64) -> String {
    format!("[{}, {}]", four_digits(low / unit), four_digits(high / unit))
}

/// A line under a table. The further lines of a compiler's message are indented.
pub fn note(out: &mut dyn Write, label: &str, message: &str) -> fmt::Result {
    writeln!(out, "  {}: {}", printable(label), printable_lines(message).replace('\n', "\n      "))
}

/// Each distinct warning once, with the names of those that it is about unless that is `all`.
pub fn warnings<'a>(
    out: &mut dyn Write,
    about: impl Iterator<Item = (String, &'a Warning)>,
    all: usize,
) -> fmt::Result {
    let mut distinct: indexmap::IndexMap<&str, Vec<String>> = Default::default();
    for (name, warning) in about {
        distinct.entry(&warning.message).or_default().push(name);
    }
    distinct.iter().try_for_each(|(message, names)| match names.len() {
        count if count == all => note(out, "warning", message),
        _ => note(out, &format!("warning, {}", some_of(names)), message),
    })
}

/// A few names, or the first of many.
pub fn some_of(names: &[String]) -> String {
    match names.len() {
        ..=4 => names.join(", "),
        count => format!("{} and {} more", names[..3].join(", "), count - 3),
    }
}

pub fn gate(out: &mut dyn Write, gate: Option<&Gate>) -> fmt::Result {
    match gate {
        None => Ok(()),
        Some(gate) if !gate.regressions.is_empty() => {
            writeln!(out, "gate: FAILED by {}", printable(&gate.regressions.join(", ")))
        }
        Some(gate) if !gate.undone.is_empty() => {
            writeln!(
                out,
                "gate: FAILED, since this was not measured: {}",
                printable(&some_of(&gate.undone))
            )
        }
        Some(gate) if gate.tripped => {
            writeln!(out, "gate: FAILED, since no comparison has an interval to judge by")
        }
        Some(Gate { judged: 1, .. }) => writeln!(out, "gate: passed"),
        Some(Gate { judged, .. }) => writeln!(
            out,
            "gate: passed; none of {judged} comparisons is slower once their number is allowed for"
        ),
    }
}
