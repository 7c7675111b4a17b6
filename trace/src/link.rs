//! Joins device work to the call that caused it, by id and never by position.

use kernmark_core::{Span, SpanKind};

/// One end of a link: the correlation id, the start, the process, and two numbers that belong to
/// whoever asks. It is an array so that a ledger can hold it.
pub(crate) type End = [u64; 5];

const ANY_PROCESS: u64 = u64::MAX;

/// More processes than this do not use one id at one time; the bound keeps the join linear.
const NEARBY_CALLS: usize = 256;

pub(crate) fn is_device_work(kind: SpanKind) -> bool {
    matches!(kind, SpanKind::Dispatch | SpanKind::Transfer | SpanKind::Fill)
}

pub(crate) fn end(span: &Span, first: u64, second: u64) -> Option<End> {
    let process = span.attributes.process.unwrap_or(ANY_PROCESS);
    Some([span.attributes.correlation?, span.start_ns?, process, first, second])
}

/// Visits each id with its calls and its work, each piece of work beside the index of its call.
/// Both sides come sorted.
pub(crate) fn join(
    calls: impl Iterator<Item = End>,
    work: impl Iterator<Item = End>,
    mut visit: impl FnMut(&[End], &[(End, Option<usize>)]),
) {
    let (mut calls, mut work) = (calls.peekable(), work.peekable());
    let (mut these_calls, mut this_work) = (Vec::new(), Vec::new());
    while let Some(&[id, ..]) = calls.peek() {
        these_calls.clear();
        this_work.clear();
        these_calls.extend(std::iter::from_fn(|| calls.next_if(|call| call[0] == id)));
        while let Some(piece) = work.next_if(|piece| piece[0] <= id) {
            if piece[0] == id {
                this_work.push((piece, cause(&these_calls, &piece)));
            }
        }
        visit(&these_calls, &this_work);
    }
}

/// Ids repeat between processes and runs, so this takes the process's latest call before the
/// work. Where the clocks disagree there is none, and it takes the first after.
fn cause(calls: &[End], &[_, start, process, ..]: &End) -> Option<usize> {
    let after = calls.partition_point(|call| call[1] <= start);
    let nearby = (0..after).rev().take(NEARBY_CALLS).chain((after..calls.len()).take(NEARBY_CALLS));
    nearby.into_iter().find(|index| {
        let caller = calls[*index][2];
        caller == process || caller == ANY_PROCESS || process == ANY_PROCESS
    })
}

/// The index of each call beside that of a piece of work that it caused.
pub(crate) fn pairs(spans: &[Span]) -> Vec<(usize, usize)> {
    let ends = |wanted: fn(SpanKind) -> bool| {
        let mut ends: Vec<_> = (spans.iter().zip(0..).filter(|(span, _)| wanted(span.kind)))
            .filter_map(|(span, index)| end(span, index, 0))
            .collect();
        ends.sort_unstable();
        ends.into_iter()
    };
    let mut pairs = Vec::new();
    join(ends(|kind| kind == SpanKind::Api), ends(is_device_work), |calls, work| {
        let linked = work.iter().filter_map(|(piece, call)| Some((calls[(*call)?][3], piece[3])));
        pairs.extend(linked.map(|(call, piece)| (call as usize, piece as usize)));
    });
    pairs
}
