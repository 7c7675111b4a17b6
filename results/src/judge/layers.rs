//! The mean time of each layer or kernel, from a profile's spans.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use kernmark_core::codes::Code;
use kernmark_core::text::duration;
use kernmark_core::{Span, SpanKind, Warning};

use super::timeline;
use crate::{Layer, ProfileTotals, TargetResult};

/// How far the layers' sum may be from the plain time without a warning.
const GAP: f64 = 0.1;

/// What a profile holds after its warm-up.
#[derive(Debug)]
pub struct Profile {
    /// What was recorded.
    pub spans: Vec<Span>,
    /// The iterations that the spans should cover.
    pub iterations: u64,
    /// The mean of the plain iterations between them.
    pub plain_ns: f64,
}

/// Gives a row its layers, their sum beside the plain time, and a timeline.
pub fn add_profile(row: &mut TargetResult, profile: Profile) {
    let iterations = whole_iterations(&profile.spans);
    let whole = iterations.len() as u64;
    if whole < profile.iterations {
        let message = format!(
            "only {whole} of {} profiled iterations were recorded whole, and the means are over those",
            profile.iterations
        );
        row.warnings.push(Warning::new(Code::IncompleteProfile, message));
    }
    row.layers = mean_layers(&iterations);
    if whole > 0 {
        let layers_ns = row.layers.iter().map(|layer| layer.mean_ns).sum();
        let totals = ProfileTotals { layers_ns, plain_ns: profile.plain_ns, iterations: whole };
        row.warnings.extend(gap_warning(&totals));
        row.profile = Some(totals);
    }
    row.timeline = timeline::typical(&profile.spans);
    row.spans = profile.spans;
}

/// The layers or kernels of each iteration that has as many as any.
fn whole_iterations(spans: &[Span]) -> Vec<Vec<&Span>> {
    let mut iterations: BTreeMap<u64, Vec<&Span>> = BTreeMap::new();
    for span in spans {
        if let (SpanKind::Layer | SpanKind::Dispatch, Some(number)) = (span.kind, span.iteration) {
            iterations.entry(number).or_default().push(span);
        }
    }
    let most = iterations.values().map(Vec::len).max();
    iterations.into_values().filter(|spans| Some(spans.len()) == most).collect()
}

fn mean_layers(iterations: &[Vec<&Span>]) -> Vec<Layer> {
    // A kernel that runs twice in a pipeline has two rows.
    let mut layers: IndexMap<(&str, usize), (Layer, f64)> = IndexMap::new();
    let count = iterations.len() as f64;
    for spans in iterations {
        let mut seen = HashMap::new();
        for span in spans {
            let turn = *seen.entry(&span.name).and_modify(|turn| *turn += 1).or_insert(0);
            let (layer, mean_square) = layers.entry((&span.name, turn)).or_insert_with(|| {
                (
                    Layer {
                        name: span.name.clone(),
                        operation: span.attributes.operation.clone(),
                        nodes: span.attributes.nodes.clone(),
                        flops: span.attributes.flops.map(|flops| flops as f64),
                        bytes: span.attributes.bytes.map(|bytes| bytes as f64),
                        ..Layer::default()
                    },
                    0.0,
                )
            });
            let ns = span.duration_ns as f64;
            layer.mean_ns += ns / count;
            *mean_square += ns * ns / count;
        }
    }
    let with_spread = |(layer, mean_square): (Layer, f64)| {
        let variance = (mean_square - layer.mean_ns.powi(2)).max(0.0) * count / (count - 1.0);
        Layer { spread_ns: (count > 1.0).then(|| variance.sqrt()), ..layer }
    };
    layers.into_values().map(with_spread).collect()
}

fn gap_warning(totals: &ProfileTotals) -> Option<Warning> {
    let gap = totals.layers_ns / totals.plain_ns - 1.0;
    let cause = match gap > 0.0 {
        true => "instruments cost time and stop overlap",
        false => "they leave out the time between them",
    };
    let message = format!(
        "its layers sum to {} against {} unprofiled ({:+.0}%), since {cause}; trust their shares \
         more than their times",
        duration(totals.layers_ns),
        duration(totals.plain_ns),
        100.0 * gap
    );
    (gap.abs() > GAP).then(|| Warning::new(Code::ProfileGap, message))
}
