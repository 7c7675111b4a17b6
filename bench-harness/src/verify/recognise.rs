//! Tells whether Python's inputs come straight from a generator. Only then may an element be planted
//! in them: a right variant may count on any structure that they have, such as rows of unit length.

use kernmark_core::{Result, Role};
use kernmark_results::stats;
use kernmark_workload::Fill;

use super::Verifier;
use crate::buffers::Elements;
use crate::shared::SharedMemory;

const LEAST_SAMPLE: usize = 512;
const MOST_SAMPLE: usize = 1 << 14;

/// How many standard errors a sample's figures may be from the distribution's.
const ERRORS: f64 = 5.0;

/// The case's fills, with a distribution in place of what Python draws if every input has one.
pub fn fills(verifier: &Verifier, shared: &SharedMemory) -> Result<Vec<Fill>> {
    let mut fills = verifier.case.fills.clone();
    for (id, stored) in
        verifier.inputs.drawn[0].iter().filter(|(id, _)| verifier.inputs.varies(**id))
    {
        let own = shared.map(stored)?;
        match distribution(own.elements()) {
            Some(fill) if verifier.case.buffers[*id].role == Role::In => fills[*id] = fill,
            Some(_) => {}
            // It may have been worked out from another.
            None => return Ok(verifier.case.fills.clone()),
        }
    }
    Ok(fills)
}

/// That of `rand`, of `randn`, or the uniform one from -1 to 1.
fn distribution(elements: Elements<'_>) -> Option<Fill> {
    if !elements.element.is_float() || elements.count() < LEAST_SAMPLE {
        return None;
    }
    let sample: Vec<_> = elements.values().take(MOST_SAMPLE).collect();
    let error = ERRORS / (sample.len() as f64).sqrt();
    let has_moments = |mean: f64, variance: f64| {
        let standard: Vec<_> =
            sample.iter().map(|value| (value - mean) / variance.sqrt()).collect();
        let mean_product = |lag: usize| {
            stats::mean(
                &standard.iter().zip(&standard[lag..]).map(|(a, b)| a * b).collect::<Vec<_>>(),
            )
        };
        let is_unordered = mean_product(1).abs() < error;
        stats::mean(&standard).abs() < error
            && (mean_product(0) - 1.0).abs() < 1.5 * error
            && is_unordered
    };
    let lies_above = |low: f64| elements.values().all(|value| (low..=1.0).contains(&value));
    if has_moments(0.5, 1.0 / 12.0) && lies_above(0.0) {
        Some(Fill::Uniform(0.0, 1.0))
    } else if has_moments(0.0, 1.0 / 3.0) && lies_above(-1.0) {
        Some(Fill::Uniform(-1.0, 1.0))
    } else {
        // Signs alone have these moments too.
        (has_moments(0.0, 1.0) && !lies_above(-1.0)).then_some(Fill::Normal(0.0, 1.0))
    }
}
