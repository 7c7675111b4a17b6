//! Finds the first node at which a model's target parts from the reference.

use std::collections::HashSet;

use kernmark_core::{Buffer, ElementType, Error, Role};
use kernmark_model::Inner;
use kernmark_results::{Divergence, TensorAccuracy};

use super::Verifier;
use super::inputs::Set;
use super::rerun::use_copies;
use crate::buffers::Nearness;
use crate::record::Attempt;
use crate::shared::Stored;
use crate::targets::Target;
use crate::worker::{Check, Host, Job, Readback, Seen, Stage, Worker};

/// The relative error from which two tensors differ by more than their precision explains.
fn threshold(precision: Option<ElementType>) -> f64 {
    match precision {
        Some(ElementType::F16) => 0.01,
        Some(ElementType::Bf16) => 0.04,
        Some(ElementType::I8 | ElementType::U8) => 0.05,
        _ => 0.001,
    }
}

/// Compares every tensor that both models have, on the inputs of the first check.
pub fn diverge(host: &Host, verifier: &Verifier, target: &Target) -> Attempt<Divergence> {
    let reference = verifier.reference.as_ref();
    let models = reference
        .and_then(|own| own.configuration().graph.as_ref())
        .zip(target.configuration().graph.as_ref());
    let (Some(reference), Some((theirs, ours))) = (reference, models) else {
        return Err(Error::invalid("there is no reference to compare it with").into());
    };
    let shared_names: HashSet<_> = theirs.inner_tensors().iter().map(|own| own.name).collect();
    let mut tensors = ours.inner_tensors();
    tensors.retain(|own| shared_names.contains(own.name));
    if tensors.is_empty() {
        return Err(Error::invalid("it has no tensor of the same name as the reference").into());
    }

    let _scope = host.shared.scope()?;
    let (wanted, _) = run_exposed(host, verifier, reference, &tensors)?;
    let (seen, of_engine) = run_exposed(host, verifier, target, &tensors)?;
    let precisions = [theirs.precision, ours.precision, of_engine];
    let limit = precisions.map(threshold).into_iter().fold(0.0, f64::max);

    let mut found = Divergence::default();
    found.reference = reference.id();
    for ((tensor, got), want) in tensors.iter().zip(&seen).zip(&wanted) {
        let (got, want) = (host.shared.map(got)?, host.shared.map(want)?);
        let (got, want) = (got.elements(), want.elements());
        let is_alike = got.shape == want.shape || got.count() == want.count() && got.count() <= 1;
        let nearness = is_alike.then(|| Nearness::of(got, want, |_| true));
        if found.first.is_none() {
            found.cause = cause(
                tensor.name,
                nearness.as_ref(),
                limit,
                precisions.contains(&Some(ElementType::F16)),
            );
            found.first = found.cause.as_ref().map(|_| tensor.node.into());
        }
        found.tensors.push(accuracy(tensor, nearness.as_ref()));
    }
    Ok(found)
}

/// Runs a copy of a target's model that has these tensors as its outputs. Returns them, and the
/// coarsest type that its engine computes in.
fn run_exposed(
    host: &Host,
    verifier: &Verifier,
    target: &Target,
    tensors: &[Inner<'_>],
) -> Attempt<(Vec<Stored>, Option<ElementType>)> {
    let (device, mut program) = target.program().map_err(Error::invalid)?;
    let graph =
        target.configuration().graph.as_ref().ok_or_else(|| Error::invalid("it has no nodes"))?;
    let _copy =
        use_copies(&mut program, host, |path, folder| graph.write_exposed(path, tensors, folder))?;
    program.buffers.retain(Buffer::is_input);
    let writes = verifier.inputs.all(&program.buffers, Set::First);
    let readbacks =
        (program.buffers.len()..).take(tensors.len()).map(|id| (id, Readback::Keep)).collect();
    for tensor in tensors {
        program.buffers.push(Buffer::new(
            &tensor.output(),
            ElementType::F32,
            Vec::new(),
            Role::Out,
        )?);
    }

    let mut worker = Worker::start(host)?;
    let prepared = worker.prepare(Job::new(&target.backend, device, program))?;
    let seen = worker.check(Check::new(Stage::First, writes, readbacks))?.seen;
    let stored = |(_, seen)| if let Seen::Kept(stored) = seen { Some(stored) } else { None };
    Ok((seen.into_iter().filter_map(stored).collect(), prepared.details.precision))
}

/// Why a tensor counts as differing, if it does. One with another shape has no nearness.
fn cause(name: &str, nearness: Option<&Nearness>, limit: f64, has_f16: bool) -> Option<String> {
    let Some(near) = nearness else { return Some(format!("`{name}` has another shape")) };
    if let Some(difference) = near.non_finite_difference(name) {
        let overflow = if has_f16 {
            ", as after an overflow of f16, whose largest value is 65504"
        } else {
            ""
        };
        return Some(difference + overflow);
    }
    // An engine may flush denormal values to zero.
    if near.max_error < f32::MIN_POSITIVE.into() {
        return None;
    }
    let error = near.relative_error();
    if !error.is_finite() {
        return Some(format!("`{name}` is all zeros only in the reference"));
    }
    (error > limit).then(|| {
        format!(
            "`{name}` is off by {:.2}%, where rounding explains {}%",
            100.0 * error,
            100.0 * limit
        )
    })
}

fn accuracy(tensor: &Inner<'_>, nearness: Option<&Nearness>) -> TensorAccuracy {
    let mut own = TensorAccuracy::default();
    own.name = tensor.name.into();
    own.node = tensor.node.into();
    if let Some(near) = nearness {
        own.non_finite = near.non_finite.map(|count| count as u64);
        if !near.differs_in_non_finite {
            own.max_error = Some(near.max_error);
            own.cosine = near.cosine();
            own.relative_error = Some(near.relative_error()).filter(|error| error.is_finite());
        }
    }
    own
}
