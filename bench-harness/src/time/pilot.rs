//! The pilot: one or two processes of each target, which size the rest and are thrown away.

use std::collections::HashMap;

use kernmark_core::{Level, Result, log};

use super::generations::Generations;
use super::state::{TargetState, for_each};
use crate::warmup::{Course, Goal};

/// Watches each target for long enough to size its batches and to see how it settles.
pub fn first_process<'a>(
    group: &mut Generations<'a, '_>,
    states: &mut [TargetState<'a>],
    core: Option<usize>,
) -> Result<()> {
    let watch = Goal::watch(states.len());
    group.run_one(states, core, |group, together| {
        for_each(together, TargetState::calibrate)?;
        group.rounds(together, |state| state.warm(&watch))?;
        for state in together {
            state.warming.observe();
        }
        group.host.progress.begin_phase("trying new values");
        Ok(())
    })
}

/// Starts again those targets of which one process tells too little, and then fixes each pace.
///
/// Where all targets share cards, it returns how far the two processes disagree on their ratios.
pub fn second_process<'a>(
    group: &mut Generations<'a, '_>,
    states: &mut [TargetState<'a>],
    core: Option<usize>,
) -> Result<Option<f64>> {
    let mut alive = states.iter().filter(|state| state.is_alive());
    let is_on_cards =
        group.shares_workers && alive.all(|state| state.target.can_share_a_worker(group.host));
    let first_levels = best_levels(states);
    let watch = Goal::watch(states.len());

    // A second process also tells what one costs once its code is compiled.
    let is_wanted = |state: &TargetState<'_>| {
        is_on_cards || state.warming.settling.is_some() || state.compiled_slowly()
    };
    states.sort_by_key(|state| !is_wanted(state));
    let wanted = states.partition_point(is_wanted);
    group.run_one(&mut states[..wanted], core, |group, together| {
        confirm_settling(group, together, &watch)
    })?;

    for state in states.iter_mut().filter(|state| state.is_alive()) {
        let warming = &mut state.warming;
        warming.pace.fix();
        log!(
            &*group.host.logger,
            Level::Verbose,
            "pilot of {}: {:?}, {:?}",
            state.target.id(),
            warming.pace,
            warming.settling
        );
    }
    Ok(is_on_cards.then(|| disagreement(&first_levels, &best_levels(states))))
}

/// A change of level is the workload's own only if a fresh process goes through it again.
fn confirm_settling<'a>(
    group: &mut Generations<'a, '_>,
    states: &mut [TargetState<'a>],
    watch: &Goal,
) -> Result<()> {
    group.rounds(states, |state| state.warm(&Goal::BRIEF))?;
    states.iter_mut().for_each(|state| state.warming.keep_settling_if(Course::starts_over));

    group.rounds(states, |state| Ok(state.warming.settling.is_some() && state.warm(watch)?))?;
    states.iter_mut().for_each(|state| state.warming.keep_settling_if(Course::repeats));

    group.rounds(states, |state| match state.warming.settling {
        Some(settling) => state.warm(&Goal::rest(settling)),
        None => Ok(false),
    })?;
    for state in states.iter_mut().filter(|state| state.warming.settling.is_some()) {
        state.warming.observe();
    }
    Ok(())
}

/// The logarithm of each target's best time in its latest process, by id.
fn best_levels(states: &[TargetState<'_>]) -> HashMap<String, f64> {
    let alive = states.iter().filter(|state| state.is_alive());
    alive
        .filter_map(|state| Some((state.target.id(), state.warming.course.best_level()?)))
        .collect()
}

/// The most that any ratio of two targets changed between two processes, or a lone target's time.
fn disagreement(first: &HashMap<String, f64>, second: &HashMap<String, f64>) -> f64 {
    let changes: Vec<_> =
        second.iter().filter_map(|(id, level)| Some(level - first.get(id)?)).collect();
    match changes[..] {
        [] => f64::INFINITY,
        [only] => only.abs(),
        _ => {
            changes.iter().copied().fold(f64::MIN, f64::max)
                - changes.iter().copied().fold(f64::MAX, f64::min)
        }
    }
}
