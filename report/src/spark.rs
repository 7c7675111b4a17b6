//! A curve in one line of a terminal.

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The bars span at least this ratio, so that noise does not look like a change.
const LEAST_SPAN: f64 = 1.05;

/// A bar for each of some positive values, or for evenly spread ones where they are more than `most`.
/// What has no value is a gap.
pub fn line(values: &[Option<f64>], most: usize) -> String {
    let known = || values.iter().flatten().map(|value| value.ln());
    let low = known().fold(f64::INFINITY, f64::min);
    let span = (known().fold(f64::NEG_INFINITY, f64::max) - low).max(LEAST_SPAN.ln());
    let bar = |value: f64| BARS[(((value.ln() - low) / span * 7.0).round() as usize).min(7)];
    let count = values.len().min(most);
    let shown = (0..count).map(|place| values[place * (values.len() - 1) / (count - 1).max(1)]);
    shown.map(|value| value.map_or('·', bar)).collect()
}

#[test]
fn a_step_shows_and_noise_does_not() {
    assert_eq!(line(&[Some(1.0), Some(1.001), None, Some(2.0)], 10), "▁▁·█");
    assert_eq!(line(&[Some(1.0), Some(1.003), Some(1.0), Some(1.002)], 2), "▁▁");
    assert_eq!(line(&[], 10), "");
}
