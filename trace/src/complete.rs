//! Fills in what one record lacks and another part of the same trace tells.

use foldhash::HashMap;
use kernmark_core::{Attributes, Span, SpanKind};

use crate::facts::Facts;
use crate::{link, names};

/// Sorts the spans by start and completes each.
pub(crate) fn spans(spans: &mut [Span], facts: &Facts) {
    // The longer of two spans that start together encloses the other.
    spans.sort_by_cached_key(|span| span.start_ns.map(|start| (start, !span.duration_ns)));
    take_sizes_from_calls(spans);
    size_frees(spans);
    number_calls(spans);
    let layers: HashMap<_, _> = facts.layers.iter().map(|layer| (&layer.name, layer)).collect();
    for span in spans {
        span.start_ns = span.start_ns.map(|start| start.saturating_add(facts.base_ns));
        let known = &mut span.attributes;
        let agents = [&mut known.device, &mut known.source, &mut known.destination];
        agents.into_iter().flatten().for_each(|agent| facts.name_agent(agent));
        if let Some(layer) = layers.get(&span.name).filter(|_| span.kind == SpanKind::Layer) {
            known.operation.clone_from(&layer.operation);
            known.nodes.clone_from(&layer.nodes);
        }
        if span.kind == SpanKind::Api && known.family.is_none() {
            known.family = names::family(&span.name).map(str::to_owned);
        }
        derive_from_axes(known);
        if span.track.is_empty() {
            span.track = track(span);
        }
    }
}

/// PyTorch on AMD records sizes on the call, whose name alone tells what its grid counts. A call
/// that caused several spans does not say how its size divides among them.
fn take_sizes_from_calls(spans: &mut [Span]) {
    let pairs = link::pairs(spans);
    let mut caused = HashMap::<usize, usize>::default();
    pairs.iter().for_each(|(call, _)| *caused.entry(*call).or_default() += 1);
    for (call, work) in pairs.into_iter().filter(|(call, _)| caused[call] == 1) {
        let Attributes { bytes, workgroup_size, global_size, .. } = spans[call].attributes;
        let Span { kind, attributes: known, .. } = &mut spans[work];
        if *kind == SpanKind::Dispatch {
            known.workgroup_size = workgroup_size.or(known.workgroup_size);
            known.global_size = global_size.or(known.global_size);
        } else {
            known.bytes = known.bytes.or(bytes);
        }
    }
}

/// A free names only an address: its size is that of the latest allocation there.
fn size_frees(spans: &mut [Span]) {
    let mut live = HashMap::default();
    for span in spans.iter_mut().filter(|span| span.kind == SpanKind::Allocation) {
        let known = &mut span.attributes;
        let Some(address) = known.address else { continue };
        if names::is_free(&span.name) {
            known.bytes = known.bytes.or(live.remove(&(known.process, address)));
        } else if let Some(bytes) = known.bytes {
            live.insert((known.process, address), bytes);
        }
    }
}

fn number_calls(spans: &mut [Span]) {
    let mut next = HashMap::<_, u64>::default();
    for span in spans.iter_mut().filter(|span| span.kind == SpanKind::Api) {
        let known = &mut span.attributes;
        if known.sequence.is_none() && known.thread.is_some() {
            let next = next.entry((known.process, known.thread)).or_default();
            (known.sequence, known.displayed_sequence) = (Some(*next), Some(*next));
            *next += 1;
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
        SpanKind::Api => thread.unwrap_or_else(|| "calls".into()),
        SpanKind::Allocation => thread.map_or("memory".into(), |thread| thread + " memory"),
        SpanKind::Layer => thread.unwrap_or_else(|| "layers".into()),
        SpanKind::Dispatch => queue().unwrap_or_else(|| "kernels".into()),
        _ => numbered("stream", known.stream).unwrap_or_else(|| "copies".into()),
    }
}
