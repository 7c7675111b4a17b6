//! The order of a trace's spans.

use std::cmp::Reverse;

use kernmark_core::Span;

/// A start and a duration. Spans with no start come first.
pub(crate) type Order = Option<(u64, Reverse<u64>)>;

/// The key to sort by. The longer of two spans that start together encloses the other, so it leads.
pub(crate) fn order(span: &Span) -> Order {
    Some((span.start_ns?, Reverse(span.duration_ns)))
}
