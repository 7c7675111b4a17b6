//! Fills in what one record lacks and another part of the same trace tells.

use std::iter::Peekable;

use foldhash::HashMap;
use kernmark_core::{Attributes, Span, SpanKind};

use crate::call_sizes::{CallSizes, Sizes, WorkSizes};
use crate::facts::{Facts, Layer};
use crate::names;
use crate::order::order;

/// Sorts the spans by start and completes each.
pub(crate) fn spans(spans: &mut [Span], facts: &Facts) {
    spans.sort_by_cached_key(order);
    let mut calls = CallSizes::default();
    for span in spans.iter() {
        calls.add(span);
    }
    let mut sizes = calls.finish();
    let mut completion = Completion::new(facts, &mut sizes);
    for span in spans {
        completion.complete(span);
    }
}

/// One pass over all of a trace's spans, in order of start.
pub(crate) struct Completion<'a> {
    facts: &'a Facts,
    layers: HashMap<&'a str, &'a Layer>,
    /// The index of the next span.
    index: u64,
    sizes: Peekable<Box<dyn Iterator<Item = (u64, Sizes)> + 'a>>,
    /// The bytes of each allocation that has not been freed, by process and address.
    allocations: HashMap<(Option<u64>, u64), u64>,
    /// How many calls have been numbered, by process and thread.
    calls: HashMap<(Option<u64>, u64), u64>,
}

impl<'a> Completion<'a> {
    pub fn new(facts: &'a Facts, sizes: &'a mut WorkSizes) -> Self {
        let sizes: Box<dyn Iterator<Item = _>> = Box::new(sizes.in_order());
        Self {
            facts,
            layers: facts.layers.iter().map(|layer| (&*layer.name, layer)).collect(),
            index: 0,
            sizes: sizes.peekable(),
            allocations: HashMap::default(),
            calls: HashMap::default(),
        }
    }

    pub fn complete(&mut self, span: &mut Span) {
        if let Some((_, sizes)) = self.sizes.next_if(|(index, _)| *index == self.index) {
            sizes.give_to(span);
        }
        self.index += 1;
        match span.kind {
            SpanKind::Allocation => self.size_free(span),
            SpanKind::Api => self.describe_call(span),
            SpanKind::Layer => self.describe_layer(span),
            _ => {}
        }
        span.start_ns = span.start_ns.map(|start| start.saturating_add(self.facts.base_ns));
        let known = &mut span.attributes;
        let agents = [&mut known.device, &mut known.source, &mut known.destination];
        for agent in agents.into_iter().flatten() {
            self.facts.name_agent(agent);
        }
        derive_from_axes(known);
        if span.track.is_empty() {
            span.track = track(span);
        }
    }

    /// A free names only an address: its size is that of the latest allocation there.
    fn size_free(&mut self, span: &mut Span) {
        let known = &mut span.attributes;
        let Some(address) = known.address else { return };
        if names::is_free(&span.name) {
            known.bytes = known.bytes.or(self.allocations.remove(&(known.process, address)));
        } else if let Some(bytes) = known.bytes {
            self.allocations.insert((known.process, address), bytes);
        }
    }

    fn describe_call(&mut self, span: &mut Span) {
        let known = &mut span.attributes;
        if known.sequence.is_none()
            && let Some(thread) = known.thread
        {
            let count = self.calls.entry((known.process, thread)).or_default();
            known.sequence = Some(*count);
            known.displayed_sequence = Some(*count);
            *count += 1;
        }
        if known.family.is_none() {
            known.family = names::family(&span.name).map(str::to_owned);
        }
    }

    fn describe_layer(&self, span: &mut Span) {
        if let Some(layer) = self.layers.get(&*span.name) {
            span.attributes.operation.clone_from(&layer.operation);
            span.attributes.nodes.clone_from(&layer.nodes);
        }
    }
}

fn derive_from_axes(known: &mut Attributes) {
    let items = |size: Option<[u64; 3]>| size?.into_iter().try_fold(1, u64::checked_mul);
    known.workgroup_items = known.workgroup_items.or(items(known.workgroup_size));
    known.global_items = known.global_items.or(items(known.global_size));
    known.dimension = known.dimension.or(known.global_size.map(|size| match size {
        [_, _, (2..)] => 3,
        [_, (2..), _] => 2,
        _ => 1,
    }));
}

fn track(span: &Span) -> String {
    let known = &span.attributes;
    let numbered = |word: &str, number: Option<u64>| number.map(|n| format!("{word} {n}"));
    let queue = || {
        numbered("queue", known.queue_index.or(known.queue_handle))
            .or_else(|| numbered("stream", known.stream))
    };
    let thread = numbered("thread", known.thread);
    match span.kind {
        SpanKind::Api | SpanKind::Operator | SpanKind::Range => {
            thread.unwrap_or_else(|| "calls".into())
        }
        SpanKind::Allocation => thread.map_or("memory".into(), |thread| thread + " memory"),
        SpanKind::Layer => thread.unwrap_or_else(|| "layers".into()),
        SpanKind::Dispatch => queue().unwrap_or_else(|| "kernels".into()),
        _ => numbered("stream", known.stream).unwrap_or_else(|| "copies".into()),
    }
}
