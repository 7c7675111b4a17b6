//! Makes a live profile of a framework's trace, in which a range lies around each iteration.

use foldhash::HashMap;
use kernmark_core::{Span, SpanKind};

use crate::trace::Trace;

/// How the ranges of PyTorch's modules are named.
const MODULE: &str = "nn.Module: ";

/// What one thread is in.
#[derive(Default)]
struct Open {
    /// The end and the name of each module, the innermost last.
    modules: Vec<(u64, String)>,
    /// The end of the outermost operator, and its signature.
    operator: (u64, Option<String>),
}

impl Trace {
    /// The spans within the ranges named `marker`, each with the number of its iteration. It is empty
    /// where those hold no work.
    ///
    /// The work is the kernels where there are any, and else the outermost operators, which become
    /// layers. Each has its module as its node, and that operator's signature as its operation.
    #[doc(hidden)]
    pub fn into_profile(self, marker: &str) -> Vec<Span> {
        let is_marker = |span: &Span| span.kind == SpanKind::Range && span.name == marker;
        let (markers, mut spans): (Vec<_>, Vec<_>) = self.spans.into_iter().partition(is_marker);
        for span in &mut spans {
            let begun = markers.partition_point(|own| own.start_ns <= span.start_ns).checked_sub(1);
            span.iteration =
                begun.filter(|own| span.start_ns <= markers[*own].end_ns()).map(|own| own as u64);
        }
        spans.retain(|span| span.iteration.is_some());
        spans.sort_by_key(|span| (span.start_ns, !span.duration_ns));
        let has_kernels = spans.iter().any(|span| span.kind == SpanKind::Dispatch);
        charge_to_operators(&mut spans, has_kernels);

        let origin_ns = markers.first().and_then(|first| first.start_ns).unwrap_or(0);
        let moved = |ns: u64| ns.saturating_sub(origin_ns);
        for span in &mut spans {
            span.start_ns = span.start_ns.map(moved);
            span.attributes.launch_ns = span.attributes.launch_ns.map(moved);
        }
        if !has_kernels && spans.iter().all(|span| span.kind != SpanKind::Layer) {
            spans.clear();
        }
        spans
    }
}

/// What PyTorch's autograd puts around the operators of a backward pass, such as `AddmmBackward0`.
fn is_autograds_own(name: &str) -> bool {
    name.strip_suffix(|last: char| last.is_ascii_digit())
        .is_some_and(|own| own.ends_with("Backward"))
        || name.trim_start_matches("torch::").starts_with("autograd::")
}

/// `spans` are in order of time, with a parent before its children.
fn charge_to_operators(spans: &mut [Span], has_kernels: bool) {
    let mut threads: HashMap<Option<u64>, Open> = HashMap::default();
    let mut launches = HashMap::default();
    for span in spans.iter_mut().filter(|span| span.attributes.thread.is_some()) {
        let (start_ns, end_ns) = (span.start_ns.unwrap_or(0), span.end_ns().unwrap_or(0));
        let open = threads.entry(span.attributes.thread).or_default();
        open.modules.retain(|(end_ns, _)| *end_ns > start_ns);
        let module = open.modules.last().map(|(_, name)| name.clone());
        let is_outermost = start_ns >= open.operator.0;
        match (span.kind, span.attributes.correlation) {
            (SpanKind::Range, _) => open
                .modules
                .extend(span.name.strip_prefix(MODULE).map(|name| (end_ns, name.into()))),
            (SpanKind::Operator, _) if is_outermost && !is_autograds_own(&span.name) => {
                open.operator = (end_ns, span.attributes.operation.clone());
                if !has_kernels {
                    span.kind = SpanKind::Layer;
                    span.name = module.iter().map(|own| format!("{own}: ")).collect::<String>()
                        + &span.name;
                    span.attributes.nodes = Vec::from_iter(module);
                }
            }
            (SpanKind::Api, Some(correlation)) => {
                launches.insert(
                    correlation,
                    (open.operator.1.clone().filter(|_| !is_outermost), module),
                );
            }
            _ => {}
        }
    }
    for span in spans.iter_mut().filter(|span| span.kind == SpanKind::Dispatch) {
        if let Some((operator, module)) =
            span.attributes.correlation.and_then(|own| launches.get(&own))
        {
            span.attributes.operation.clone_from(operator);
            span.attributes.nodes = Vec::from_iter(module.clone());
        }
    }
}
