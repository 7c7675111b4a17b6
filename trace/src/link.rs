//! Joins device work to the call that caused it, by id and never by position.

use kernmark_core::{Span, SpanKind};

use crate::ledger::Ledger;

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
/// Both sides come sorted, and begin as an [`End`] does.
pub(crate) fn join<const C: usize, const W: usize>(
    calls: impl Iterator<Item = [u64; C]>,
    work: impl Iterator<Item = [u64; W]>,
    mut visit: impl FnMut(&[[u64; C]], &[([u64; W], Option<usize>)]),
) {
    let (mut calls, mut work) = (calls.peekable(), work.peekable());
    let (mut these_calls, mut this_work) = (Vec::new(), Vec::new());
    loop {
        let ids = [calls.peek().map(|call| call[0]), work.peek().map(|piece| piece[0])];
        let Some(id) = ids.into_iter().flatten().min() else { return };
        these_calls.clear();
        this_work.clear();
        these_calls.extend(std::iter::from_fn(|| calls.next_if(|call| call[0] == id)));
        while let Some(piece) = work.next_if(|piece| piece[0] == id) {
            this_work.push((piece, cause(&these_calls, piece[1], piece[2])));
        }
        visit(&these_calls, &this_work);
    }
}

/// Ids repeat between processes and runs, so this takes the process's latest call before the
/// work. Where the clocks disagree there is none, and it takes the first after.
fn cause<const C: usize>(calls: &[[u64; C]], start: u64, process: u64) -> Option<usize> {
    let after = calls.partition_point(|call| call[1] <= start);
    let nearby = (0..after).rev().take(NEARBY_CALLS).chain((after..calls.len()).take(NEARBY_CALLS));
    nearby.into_iter().find(|index| {
        let caller = calls[*index][2];
        caller == process || caller == ANY_PROCESS || process == ANY_PROCESS
    })
}

/// A call or a piece of work that is linked to the other.
#[derive(Clone, Copy)]
pub(crate) struct Linked {
    /// Its index among all the spans that were added.
    pub index: u64,
    pub start_ns: u64,
    /// The number that it was added with.
    pub tag: u64,
}

pub(crate) struct Pair {
    pub call: Linked,
    pub work: Linked,
    /// Whether the call caused no other work.
    pub is_only_work: bool,
}

/// Pairs the calls and work of a stream of spans, keeping a few bytes for each.
#[derive(Default)]
pub(crate) struct Pairing {
    calls: Ledger<5>,
    work: Ledger<5>,
    added: u64,
}

impl Pairing {
    pub fn add(&mut self, span: &Span, tag: u64) {
        let index = self.added;
        self.added += 1;
        let Some(end) = end(span, index, tag) else { return };
        if span.kind == SpanKind::Api {
            self.calls.push(end);
        } else if is_device_work(span.kind) {
            self.work.push(end);
        }
    }

    /// Visits each piece of work that has a call, in the order of their ids.
    pub fn each(mut self, mut visit: impl FnMut(Pair)) {
        let linked = |[_, start_ns, _, index, tag]: End| Linked { index, start_ns, tag };
        let mut caused = Vec::new();
        join(self.calls.sorted(), self.work.sorted(), |calls, work| {
            caused.clear();
            caused.resize(calls.len(), 0u64);
            for call in work.iter().filter_map(|(_, call)| *call) {
                caused[call] += 1;
            }
            for &(piece, call) in work {
                let Some(call) = call else { continue };
                let is_only_work = caused[call] == 1;
                visit(Pair { call: linked(calls[call]), work: linked(piece), is_only_work });
            }
        });
    }
}
