//! Finds weights so small that a processor takes a slow path for them.

use std::path::Path;

use crate::proto::{Graph, Tensor};
use crate::weights::{mapped, weights_path};

const F32: i32 = 1;

/// So many values of a weight are looked at, spread evenly.
const SAMPLE: usize = 4096;

/// A smaller share of denormal values costs too little to tell of.
const LEAST_SHARE: f64 = 0.01;

/// Each f32 matrix or filter that has many denormal values, with their share.
pub fn denormal_weights(graph: &Graph, model: &Path) -> Vec<(String, f64)> {
    let constants = graph.node.iter().filter_map(|node| {
        Some((node.output.first()?, node.attribute("value")?.tensor.as_deref()?))
    });
    let all = graph.initializer.iter().map(|weight| (&weight.name, weight)).chain(constants);
    // A bias or a norm's statistics are folded away, or take part in few operations.
    let floats = all.filter(|(_, weight)| weight.data_type == F32 && weight.dims.len() > 1);
    let shares = floats.filter_map(|(name, weight)| Some((name, share(weight, model)?)));
    shares
        .filter(|(_, share)| *share >= LEAST_SHARE)
        .map(|(name, share)| (name.clone(), share))
        .collect()
}

fn share(weight: &Tensor, model: &Path) -> Option<f64> {
    let entry =
        |key| weight.external_data.iter().find(|entry| entry.key == key).map(|own| &*own.value);
    let Some(location) = entry("location") else {
        let listed = share_of(&weight.floats, |value| *value);
        return listed
            .or_else(|| share_of(weight.raw.as_chunks().0, |bytes| f32::from_le_bytes(*bytes)));
    };
    let file = mapped(&weights_path(model, location).ok()?).ok()?;
    let rest = file.get(entry("offset").map_or(Some(0), |offset| offset.parse().ok())?..)?;
    let own =
        rest.get(..entry("length").map_or(Some(rest.len()), |length| length.parse().ok())?)?;
    share_of(own.as_chunks().0, |bytes| f32::from_le_bytes(*bytes))
}

/// The sample is of runs, so that few pages of a large file are read.
fn share_of<T>(all: &[T], value: impl Fn(&T) -> f32) -> Option<f64> {
    const RUN: usize = 64;
    let sample = all.chunks(RUN).step_by((all.len() / SAMPLE) | 1).flatten();
    let denormal = sample.clone().filter(|own| value(own).is_subnormal()).count();
    (!all.is_empty()).then(|| denormal as f64 / sample.count() as f64)
}
