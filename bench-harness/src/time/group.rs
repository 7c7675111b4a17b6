//! The phases of timing one group.

use kernmark_core::{Level, Result, log};

use super::generations::Generations;
use super::pilot;
use super::schedule::Schedule;
use super::state::{TargetState, for_each};
use crate::warmup::{Course, Goal};
use crate::{Options, Warmup};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// Each target has its times or its failure.
    Timed,
    /// The probe found a target that is slower on new values, so the case must start again on those.
    RepeatsAreFaster,
}

/// Fills the targets' records. It fails only when interrupted: all else is some target's failure.
pub fn time_group<'a>(
    group: &mut Generations<'a, '_>,
    states: &mut [TargetState<'a>],
    options: &Options,
) -> Result<Outcome> {
    if let Some(outcome) = attempt(group, states, options)? {
        return Ok(outcome);
    }
    // Something failed in a shared worker. Those that are sound on their own may share one again.
    group.shares_workers = find_culprits(group, states)?;
    loop {
        if let Some(outcome) = attempt(group, states, options)? {
            return Ok(outcome);
        }
        states.iter_mut().for_each(TargetState::start_over);
        group.shares_workers = false;
    }
}

/// Verifies each target in a process of its own. Returns whether any failed there.
fn find_culprits<'a>(
    group: &mut Generations<'a, '_>,
    states: &mut [TargetState<'a>],
) -> Result<bool> {
    log!(
        &*group.host.logger,
        Level::Info,
        "a shared worker failed, so its targets are verified apart"
    );
    group.host.progress.begin_phase("verifying each target apart");
    states.iter_mut().for_each(TargetState::start_over);
    let alive = |states: &[TargetState<'_>]| states.iter().filter(|state| state.is_alive()).count();
    let alive_before = alive(states);
    group.shares_workers = false;
    for state in states.chunks_mut(1) {
        group.run_one(state, None, |_, state| {
            for_each(state, |state| {
                state.calibrate()?;
                state.warm_fully(&Goal::BRIEF)
            })
        })?;
    }
    states.iter_mut().for_each(TargetState::start_over);
    Ok(alive(states) < alive_before)
}

/// `None` if a target failed in a worker that it shared.
fn attempt<'a>(
    group: &mut Generations<'a, '_>,
    states: &mut [TargetState<'a>],
    options: &Options,
) -> Result<Option<Outcome>> {
    let progress = &group.host.progress;
    let core = group.core();
    if options.verify_only {
        progress.begin_phase("verifying");
        group.run_one(states, core, |_, together| for_each(together, TargetState::repeat))?;
        return Ok(outcome(states));
    }
    if let Some(count) = options.count {
        progress.begin_phase("timing");
        group.run_one(states, core, |group, together| {
            time_count(group, together, options.warmup, count)
        })?;
        return Ok(outcome(states));
    }

    progress.begin_phase("running the pilot");
    pilot::first_process(group, states, core)?;
    if outcome(states) != Some(Outcome::Timed) {
        return Ok(outcome(states));
    }
    progress.begin_phase("running the pilot again");
    let disagreement = pilot::second_process(group, states, core)?;
    let schedule = Schedule::new(states, options, disagreement);
    let count = schedule.generations;
    log!(&*group.host.logger, Level::Info, "the pilot asks for {count} generations");

    for index in 0..count {
        if outcome(states).is_none() {
            return Ok(None);
        }
        (group.set_done)((index + 1) as f64 / (count + 1) as f64);
        progress.begin_phase(format!("timing generation {} of {count}", index + 1));
        let number = group.first_number + index;
        group.run_one(states, group.core(), |group, together| {
            warm_up(together, options.warmup)?;
            time_rounds(group, together, &schedule, number)
        })?;
    }
    for state in states.iter_mut().filter(|_| options.warmup == Warmup::Auto) {
        state.record.times.timing.unsettled |=
            state.warming.settling.is_some_and(|settling| settling.capped);
    }
    Ok(outcome(states))
}

/// How the group stands, or `None` while a failure has not been traced to its target.
fn outcome(states: &[TargetState<'_>]) -> Option<Outcome> {
    let gains = |state: &TargetState<'_>| {
        !state.conditions.renews && state.record.repeats_are_faster.is_some()
    };
    if states.iter().any(|state| state.is_blame_unsure) {
        None
    } else if states.iter().any(gains) {
        Some(Outcome::RepeatsAreFaster)
    } else {
        Some(Outcome::Timed)
    }
}

fn warm_up(states: &mut [TargetState<'_>], warmup: Warmup) -> Result<()> {
    for_each(states, |state| {
        state.warm_fully(&Goal::process(warmup, state.warming.settling))?;
        let is_early = state.warming.course.elapsed_ns < state.warming.settling_ns();
        state.record.times.timing.unsettled |= warmup != Warmup::Auto && is_early;
        Ok(())
    })
}

fn time_rounds<'a>(
    group: &mut Generations<'a, '_>,
    states: &mut [TargetState<'a>],
    schedule: &Schedule,
    number: usize,
) -> Result<()> {
    group.rounds(states, |state| {
        let (slices, _) = state.timed_so_far();
        let pace = state.warming.pace;
        if slices >= schedule.rounds(&pace) {
            return Ok(false);
        }
        state.time(pace.timed_slice(state.is_interleaved), number)?;
        Ok(true)
    })?;
    states.iter_mut().for_each(|state| state.warming.keep_settling_if(Course::repeats));
    // A gain must hold on the trials too, or a shortcut for the usual inputs would win.
    let timed = states.first().filter(|state| state.conditions.renews);
    for trial in 0..timed.map_or(0, |state| state.checker.timed_trials().len()) {
        for_each(states, |state| state.time_on_trial(trial, number))?;
    }
    Ok(())
}

/// Exactly `count` single iterations of each target. There is no pilot, so the warm-up is longer.
fn time_count<'a>(
    group: &mut Generations<'a, '_>,
    states: &mut [TargetState<'a>],
    warmup: Warmup,
    count: u64,
) -> Result<()> {
    for_each(states, |state| {
        state.calibrate()?;
        let first_run_ns = state.record.first.as_ref().map_or(0, |first| first.run_ns);
        state.warm_fully(&Goal::only_process(warmup, first_run_ns as f64))
    })?;
    let number = group.first_number;
    group.rounds(states, |state| {
        let (_, done) = state.timed_so_far();
        if done == count {
            return Ok(false);
        }
        state.time(state.warming.pace.singles(count - done), number)?;
        Ok(true)
    })
}
