//! Under `--against`, whether the new version still gives the old one's answer. Each is held to its
//! own reference, so nothing else would show it.

use kernmark_core::codes::Code;
use kernmark_core::{Result, Warning};

use super::Verifier;
use super::judge::Judge;
use super::reference::own_answers;
use crate::Options;
use crate::record::{Failure, Findings};
use crate::targets::Target;
use crate::worker::Host;

/// `pairs` are the old and the new targets. Where there are no right answers, each pair's are compared.
pub fn compare_with_old(
    host: &Host,
    options: &Options,
    [new, old]: [&mut Verifier; 2],
    pairs: &[[&Target; 2]],
) -> Result<()> {
    if options.no_verify || new.case.described_inputs() != old.case.described_inputs() {
        return Ok(());
    }
    let has_answers = |own: &Verifier| !own.first().answers.is_empty();
    if let Some([old_target, _]) = pairs.first().filter(|_| has_answers(new) && has_answers(old)) {
        let warning = difference(host, new, old, old_target, "the reference's answer")?;
        new.warnings.extend(warning);
        return Ok(());
    }
    for [old_target, new_target] in pairs {
        let Some(before) = own_answers(host, options, old_target, new)? else { continue };
        let Some(after) = own_answers(host, options, new_target, &before)? else { continue };
        let warning = difference(host, &after, &before, old_target, "its answer")?;
        new.changed_answers.extend(warning.map(|own| (new_target.id(), own)));
    }
    Ok(())
}

/// The new answer may differ by what rounding explains of the old.
fn difference(
    host: &Host,
    new: &Verifier,
    old: &Verifier,
    target: &Target,
    whose: &str,
) -> Result<Option<Warning>> {
    let twins = new.first().answers.iter().filter_map(|(id, answer)| {
        let own = &new.case.buffers[*id];
        let mut all = old.case.buffers.iter();
        let twin = all.position(|old| old.name == own.name && old.element == own.element)?;
        Some((twin, Some(answer.stored.clone())))
    });
    let judge = Judge {
        host,
        verifier: old,
        target,
        precision: None,
        trial: old.first(),
        skips_unwritten: false,
        tests_the_check: false,
    };
    let Err(failure) = judge.outputs(&twins.collect::<Vec<_>>(), &mut Findings::default()) else {
        return Ok(None);
    };
    Ok(match failure.unless_interrupted()? {
        Failure::Wrong(why) if judge.is_repeatable()? => {
            Some(Warning::new(Code::DifferentAnswer, format!("{whose} has changed: {why}")))
        }
        _ => None,
    })
}
