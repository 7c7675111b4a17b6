//! How near a model's outputs are to those of the run's first file.

use kernmark_core::BufferId;

use super::comparison::Pair;
use super::judge::{Judge, MOST_OFF};
use super::tolerance::Tolerance;
use crate::buffers::Nearness;
use crate::record::{Attempt, Failure, Findings};
use crate::shared::Stored;

/// Notes each output's nearness. With `may_differ`, the target is approximate where it is outside the
/// first file's own bound.
pub fn measure(
    judge: &Judge<'_>,
    outputs: &[(BufferId, Stored)],
    may_differ: bool,
    findings: &mut Findings,
) -> Attempt {
    let (case, shared) = (&judge.verifier.case, &judge.host.shared);
    let mut fault = None;
    for (id, stored) in outputs {
        let Some(answer) = judge.trial.answers.get(id) else { continue };
        let (got, want) = (shared.map(stored)?, shared.map(&answer.stored)?);
        let (got, want, name) = (got.elements(), want.elements(), &case.buffers[*id].name);
        if let Some(why) = judge.other_shape(*id, got, want) {
            judge.allow_other_shape(*id, why, findings)?;
            continue;
        }
        let counts = judge.real_positions(*id, want)?;
        let near = match case.rule(*id).is_text {
            true => Nearness::of_strings(got, want),
            false => Nearness::of(got, want, &counts),
        };
        if let Some(difference) = near.non_finite_difference(name) {
            fault.get_or_insert(difference + "; --diverge finds the node where they begin");
        } else if may_differ && near.share_off() > MOST_OFF {
            fault.get_or_insert(format!(
                "`{name}` is off by {:.0}%, so it is not the same model; the largest error is {:.2e}",
                100.0 * near.share_off(),
                near.max_error
            ));
        } else if may_differ {
            let bounds = answer.fixed_bounds(&case.rule(*id), want.element, judge.trial.set);
            let pair = Pair {
                got,
                want,
                poisons: [bounds.poison; 2],
                skips_unwritten: false,
                counts: &counts,
            };
            let is_coarse = judge.coarse_graph().is_some() && !answer.is_given;
            let is_within = pair.compare(&Tolerance::Fixed(bounds)).count == 0
                || is_coarse && near.relative_error() <= judge.whole_bound(*id, want, &near)?;
            findings.is_approximate |= !is_within;
        }
        // It may be known over all of the user's sets.
        if findings.nearness.iter().all(|(known, _)| known != name) {
            findings.nearness.push((name.clone(), near));
        }
    }
    fault.map_or(Ok(()), |why| Err(Failure::Wrong(why)))
}
