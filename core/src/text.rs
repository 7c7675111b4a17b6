//! Numbers and names as people read them.
//!
//! With these, a backend's messages and facts look like kernmark's own. The text is for people: do not
//! parse it.
//!
//! ```
//! assert_eq!(kernmark_core::text::quantity(12.5e9, "B/s"), "12.50 GB/s");
//! ```

use crate::axis::Point;

/// The names that `--precision` takes.
pub const PRECISIONS: &[&str] = &["f32", "tf32", "f16", "bf16", "i8"];

/// A value for each of some axes, such as `m=64,n=128`.
pub fn describe_point(point: &Point) -> String {
    point.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(",")
}

/// Such as `[n=512]`, or nothing where there are no axes.
pub fn bracketed(point: &Point) -> String {
    if point.is_empty() { String::new() } else { format!("[{}]", describe_point(point)) }
}

/// Text for one line of a terminal: control characters are spelled out, so they do nothing.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out
}

/// As [`printable`], but line breaks stay and tabs become spaces.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(|line| printable(&line.replace('\t', " "))).collect::<Vec<_>>().join("\n")
}

/// Keeps a spreadsheet from running text as a formula, and tells empty text from none. An
/// apostrophe of the text's own is guarded too, so that a reader can always take one off.
pub fn spreadsheet_text(text: &str) -> String {
    let is_risky =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r', '\'']);
    if is_risky || text.is_empty() { format!("'{text}") } else { text.to_owned() }
}

/// The time unit that suits a duration, and its length in nanoseconds.
pub fn time_unit(ns: f64) -> (&'static str, f64) {
    // The bounds lie just under each power of 1000, where four digits round up to it.
    [("s", 1e9), ("ms", 1e6), ("µs", 1e3)]
        .into_iter()
        .find(|(_, length)| ns.abs() >= length * 0.99995)
        .unwrap_or(("ns", 1.0))
}

/// A number with four significant digits, or more before the point.
pub fn four_digits(value: f64) -> String {
    // Just over the value, so that 9.9996 counts as the 10.00 that it rounds to.
    let exponent = if value == 0.0 { 0.0 } else { (value.abs() * 1.00005).log10().floor() };
    format!("{value:.*}", (3.0 - exponent).clamp(0.0, 12.0) as usize)
}

/// A duration in a fitting unit, such as `1.250 ms`.
pub fn duration(ns: f64) -> String {
    let (unit, length) = time_unit(ns);
    format!("{} {unit}", four_digits(ns / length))
}

/// A quantity with a decimal prefix on its unit, such as `12.50 GB/s`.
pub fn quantity(value: f64, unit: &str) -> String {
    let (prefix, size) = [("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)]
        .into_iter()
        .find(|(_, size)| value >= size * 0.99995)
        .unwrap_or(("", 1.0));
    format!("{} {prefix}{unit}", four_digits(value / size))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_four_digits_in_every_unit() {
        let shown = [0.25, 999.96, 1250.0, 99_996.0, 1.5e6, 7.2e12].map(duration);
        assert_eq!(shown, ["0.2500 ns", "1.000 µs", "1.250 µs", "100.0 µs", "1.500 ms", "7200 s"]);
        assert_eq!(quantity(12.5e9, "B/s"), "12.50 GB/s");
        assert_eq!([0.004_023_4, 0.0, -9.9996].map(four_digits), ["0.004023", "0.000", "-10.00"]);
    }

    #[test]
    fn escapes_stay_text() {
        assert_eq!(printable("a\x1b[31m\nß"), "a\\u{1b}[31m\\nß");
        assert_eq!(printable_lines("a\r\n\tb\x07"), "a\n b\\u{7}");
    }
}
