//! The part of a profile that a result file keeps.

use std::collections::BTreeMap;

use kernmark_core::Span;

/// The spans of the iteration whose spans' total is the median of those that were recorded whole.
pub fn typical(spans: &[Span]) -> Vec<Span> {
    let mut iterations: BTreeMap<u64, Vec<&Span>> = BTreeMap::new();
    for (number, span) in spans.iter().filter_map(|span| Some((span.iteration?, span))) {
        iterations.entry(number).or_default().push(span);
    }
    let mut iterations: Vec<_> = iterations.into_values().collect();
    let mut lengths: Vec<_> = iterations.iter().map(Vec::len).collect();
    lengths.sort_unstable();
    iterations.retain(|spans| Some(&spans.len()) >= lengths.get(lengths.len() / 2));
    iterations
        .sort_by_key(|spans| spans.iter().map(|span| u128::from(span.duration_ns)).sum::<u128>());
    iterations.get(iterations.len() / 2).into_iter().flatten().copied().cloned().collect()
}
