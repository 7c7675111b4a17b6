//! Checks that a candidate gets beyond the usual, on what its problem's own inputs never show.

use kernmark_core::contents::Pattern;
use kernmark_core::{BufferId, ErrorKind};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Verifier;
use super::answer;
use super::inputs::Set;
use super::verifier::Trial;
use crate::buffers::Elements;
use crate::record::{Attempt, Failure};
use crate::shared::{SharedMemory, Stored};
use crate::worker::{Check, Contents, Readback, Seen, Stage, Worker, Writes};

/// An output with no more elements may come out near zero as a whole, by chance.
const FEW_ELEMENTS: usize = 64;

/// Asks the reference's worker for the right answers.
pub fn find(
    verifier: &Verifier,
    worker: &mut Worker<'_>,
    shared: &SharedMemory,
) -> Attempt<Vec<Trial>> {
    let case = &verifier.case;
    let Some(weights) = case.weights else { return Ok(Vec::new()) };
    let usual = verifier.inputs.all(&case.buffers, Set::First);
    let mut ask = |when: String, changes: &[(BufferId, Contents)]| {
        let mut writes = usual.clone();
        writes.retain(|(id, _)| changes.iter().all(|(changed, _)| changed != id));
        writes.extend_from_slice(changes);
        trial(verifier, worker, shared, when, writes)
    };

    let mut trials = Vec::new();
    let flipped = flipped_inputs(&usual, shared)?;
    if !flipped.is_empty() {
        trials.extend(ask("with the signs of half of each float input flipped".into(), &flipped)?);
    }
    // One of them may have to stay positive, as a probability does.
    if trials.is_empty() && flipped.len() > 1 {
        for one in flipped.chunks(1) {
            let name = &case.buffers[one[0].0].name;
            trials.extend(ask(format!("with the signs of half of `{name}` flipped"), one)?);
        }
    }
    let other = Contents::Pattern(Pattern::constant(case.buffers[weights].element, 1));
    trials.extend(ask("with the weights drawn again".into(), &[(weights, other)])?);
    Ok(trials)
}

fn flipped_inputs(usual: &Writes, shared: &SharedMemory) -> Attempt<Writes> {
    let mut flipped = Writes::new();
    for (id, contents) in usual {
        let Contents::Stored(stored) = contents else { continue };
        if !stored.element.is_float() || stored.shape.is_empty() {
            continue;
        }
        let mut bytes = shared.map(stored)?.elements().bytes.to_vec();
        let size = stored.element.size();
        for (number, some) in bytes.chunks_mut(64 * size).enumerate() {
            let choices = xxh3_64_with_seed(&number.to_le_bytes(), stored.key);
            for (index, element) in some.chunks_exact_mut(size).enumerate() {
                element[size - 1] ^= ((choices >> index & 1) as u8) << 7;
            }
        }
        let elements = Elements { element: stored.element, shape: &stored.shape, bytes: &bytes };
        flipped.push((*id, Contents::Stored(shared.store(elements)?)));
    }
    Ok(flipped)
}

/// `None` where the reference raises an exception, or does not stay finite.
fn trial(
    verifier: &Verifier,
    worker: &mut Worker<'_>,
    shared: &SharedMemory,
    when: String,
    writes: Writes,
) -> Attempt<Option<Trial>> {
    let readbacks = verifier.outputs().map(|id| (id, Readback::Keep)).collect();
    let inspection =
        match worker.check(Check { stage: Stage::Later, writes: writes.clone(), readbacks }) {
            Ok(inspection) if inspection.fault.is_none() => inspection,
            Err(error) if error.kind() != ErrorKind::Compile => return Err(Failure::Error(error)),
            _ => return Ok(None),
        };
    let mut readbacks = Vec::new();
    for (id, seen) in inspection.seen {
        let (Seen::Kept(answer), Some(usual)) = (seen, verifier.answers.get(&id)) else { continue };
        let Some(look) = comparison(verifier, id, answer, usual.stored(Set::First), shared)? else {
            return Ok(None);
        };
        readbacks.push((id, look));
    }
    Ok(Some(Trial { when, writes, readbacks }))
}

fn comparison(
    verifier: &Verifier,
    id: BufferId,
    answer: Stored,
    usual: &Stored,
    shared: &SharedMemory,
) -> Attempt<Option<Readback>> {
    let (mapped, mapped_usual) = (shared.map(&answer)?, shared.map(usual)?);
    let (own, usual) = (mapped.elements(), mapped_usual.elements());
    let not_finite = |elements: Elements<'_>| elements.values().filter(|v| !v.is_finite()).count();
    if not_finite(own) > not_finite(usual) {
        return Ok(None);
    }
    let scale = if own.count() <= FEW_ELEMENTS { usual } else { own };
    let bounds = answer::bounds(&verifier.case.rule(id), [own, scale]);
    drop(mapped);
    Ok(Some(Readback::Compare(verifier.expectation(answer, bounds))))
}
