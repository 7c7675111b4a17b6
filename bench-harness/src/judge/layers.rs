//! The mean time of each layer or kernel, from a profile's spans.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use kernmark_core::text::duration;
use kernmark_core::{Span, SpanKind, Warning};

use crate::measure::Profile;
use crate::{Layer, ProfileTotals, TargetResult};

/// How far the layers' sum may be from the plain time without a warning.
const GAP: f64 = 0.1;

pub fn add(row: &mut TargetResult, profile: Profile) {
    let mut iterations: BTreeMap<u64, Vec<&Span>> = BTreeMap::new();
    for span in profile
        .spans
        .iter()
        .filter(|span| matches!(span.kind, SpanKind::Layer | SpanKind::Dispatch))
    {
        if let Some(number) = span.iteration {
            iterations.entry(number).or_default().push(span);
        }
    }
    let most = iterations.values().map(Vec::len).max();
    iterations.retain(|_, spans| Some(spans.len()) == most);
    let whole = iterations.len() as u64;
    if whole < profile.iterations {
        let message = format!(
            "only {whole} of {} profiled iterations were recorded whole, and the means are over those",
            profile.iterations
        );
        row.warnings.push(Warning::new("incomplete-profile", message));
    }

    // A kernel that runs twice in a pipeline has two rows.
    let mut layers: IndexMap<(&str, usize), Layer> = IndexMap::new();
    for spans in iterations.values() {
        let mut seen = HashMap::new();
        for span in spans {
            let turn = *seen.entry(&span.name).and_modify(|turn| *turn += 1).or_insert(0);
            let layer = layers.entry((&span.name, turn)).or_insert_with(|| Layer {
                name: span.name.clone(),
                operation: span.attributes.operation.clone(),
                nodes: span.attributes.nodes.clone(),
                flops: span.attributes.flops.map(|flops| flops as f64),
                bytes: span.attributes.bytes.map(|bytes| bytes as f64),
                ..Layer::default()
            });
            layer.mean_ns += span.duration_ns as f64 / whole as f64;
        }
    }
    row.layers = layers.into_values().collect();
    let (layers_ns, plain_ns) =
        (row.layers.iter().map(|layer| layer.mean_ns).sum(), profile.plain_ns);
    let gap: f64 = layers_ns / plain_ns - 1.0;
    if whole > 0 && gap.abs() > GAP {
        let cause = match gap > 0.0 {
            true => "instruments cost time and stop overlap",
            false => "they leave out the time between them",
        };
        let message = format!(
            "its layers sum to {} against {} unprofiled ({:+.0}%), since {cause}; trust their \
             shares more than their times",
            duration(layers_ns),
            duration(plain_ns),
            100.0 * gap
        );
        row.warnings.push(Warning::new("profile-gap", message));
    }
    row.profile = (whole > 0).then_some(ProfileTotals { layers_ns, plain_ns, iterations: whole });
    row.spans = profile.spans;
}
