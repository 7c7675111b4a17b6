//! The pilot: what one or two processes of each target run to size the rest. Its times are thrown away.

use kernmark_core::{Level, Result, log};

use super::generations::Generations;
use super::state::{TargetState, for_each};
use crate::Warmup;
use crate::warmup::{Course, Goal};

/// Watches each target for long enough to size its batches and to see how it settles.
pub fn watch<'a>(
    group: &mut Generations<'a, '_>,
    states: &mut [TargetState<'a>],
    targets: usize,
) -> Result<()> {
    let is_trusted = states.iter().all(|state| state.target.case.policy.is_trusted);
    let watch = if is_trusted { Goal::watch(targets) } else { Goal::WATCH_BRIEFLY };
    for_each(states, TargetState::calibrate)?;
    group.rounds(states, |state| state.warm(&watch))?;
    if !is_trusted {
        group.rounds(states, |state| state.warm(&Goal::process(Warmup::Auto, None)))?;
    }
    for state in states {
        state.warming.observe();
        // Each process of a problem only warms up until it is steady, which spares a second pilot.
        state.warming.settling.take_if(|_| !is_trusted);
    }
    Ok(())
}

/// Starts again those targets whose level has moved, to see whether a fresh process does the same.
pub fn second_process<'a>(
    group: &mut Generations<'a, '_>,
    states: &mut [TargetState<'a>],
    core: Option<usize>,
) -> Result<()> {
    let watch = Goal::watch(states.len());
    let has_moved = |state: &TargetState<'_>| state.warming.settling.is_some();
    states.sort_by_key(|state| !has_moved(state));
    let moved = states.partition_point(has_moved);
    group.time_one(&mut states[..moved], core, |group, together| {
        confirm_settling(group, together, &watch)
    })
}

/// Fixes the batches and slices of all generations.
pub fn fix_paces(states: &mut [TargetState<'_>]) {
    for state in states.iter_mut().filter(|state| state.is_alive()) {
        let warming = &mut state.warming;
        warming.pace.fix();
        log!(
            &*state.conditions.host.logger,
            Level::Verbose,
            "pilot of {}: {:?}, {:?}",
            state.target.id(),
            warming.pace,
            warming.settling
        );
    }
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
