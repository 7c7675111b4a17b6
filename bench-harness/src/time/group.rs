//! The phases of timing one group.

use kernmark_core::{Level, Result, log};
use kernmark_results::StopRule;

use super::generations::Generations;
use super::looks::look;
use super::pilot;
use super::schedule::{End, Schedule};
use super::state::{Numbered, TargetState, for_each};
use crate::warmup::{Course, Goal};
use crate::worker::{Host, Usage};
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
    if !any_candidate_is_right(group, states)? {
        return Ok(outcome(states));
    }
    if let Some(count) = options.count {
        progress.begin_phase("timing");
        group.time_one(states, core, |group, together| {
            time_count(group, together, options.warmup, count)
        })?;
        states.iter_mut().for_each(|own| own.record.times.stopped_by = Some(StopRule::Count));
        return Ok(outcome(states));
    }

    let mut timed = None;
    progress.begin_phase("running the pilot");
    let targets = states.len();
    group.time_one(states, core, |group, together| {
        pilot::watch(group, together, targets)?;
        // Its processes are as warm as any, so they go on as the first generation.
        if together.len() == targets && options.warmup == Warmup::Auto {
            pilot::fix_paces(together);
            let schedule = timed.insert(Schedule::new(together, options));
            time_rounds(
                group,
                together,
                schedule,
                Numbered { number: group.first_number, risk: None },
            )?;
        }
        group.host.progress.begin_phase("trying new values");
        Ok(())
    })?;
    if outcome(states) != Some(Outcome::Timed) {
        return Ok(outcome(states));
    }
    progress.begin_phase("running the pilot again");
    pilot::second_process(group, states, core)?;
    if states.iter().any(|state| state.warming.settling.is_some()) {
        // Fresh processes take a while to settle, and the pilot's may not have.
        states.iter_mut().for_each(|state| state.record.times.forget_from(0));
        timed = None;
    }
    let done = usize::from(timed.is_some());
    let schedule = timed.unwrap_or_else(|| {
        pilot::fix_paces(states);
        Schedule::new(states, options)
    });
    time_generations(group, states, options, schedule, done)?;
    for state in states.iter_mut().filter(|_| options.warmup == Warmup::Auto) {
        state.record.times.timing.unsettled |=
            state.warming.settling.is_some_and(|settling| settling.capped);
    }
    Ok(outcome(states))
}

/// Makes all checks of the targets that are not trusted before anything is timed. Where none passes
/// them, the others are left with no time. It is true for a group that has no such target.
fn any_candidate_is_right<'a>(
    group: &mut Generations<'a, '_>,
    states: &mut [TargetState<'a>],
) -> Result<bool> {
    states.sort_by_key(|state| !state.checker.is_candidate());
    let (candidates, others) =
        states.split_at_mut(states.partition_point(|own| own.checker.is_candidate()));
    for one in candidates.chunks_mut(1).filter(|one| !one[0].record.is_examined) {
        group.host.progress.begin_phase(format!("verifying {}", one[0].target.name()));
        group.run_one(one, None, |_, one| for_each(one, TargetState::repeat))?;
    }
    if candidates.is_empty() || candidates.iter().any(TargetState::is_alive) {
        return Ok(true);
    }
    others.iter_mut().for_each(|state| state.record.times.usage.push(Usage::default()));
    Ok(false)
}

/// Runs the generations after the first `done`, until each target has stopped or failed.
fn time_generations<'a>(
    group: &mut Generations<'a, '_>,
    states: &mut [TargetState<'a>],
    options: &Options,
    mut schedule: Schedule,
    done: usize,
) -> Result<()> {
    let Host { progress, timer, .. } = group.host;
    for count in done + 1.. {
        let is_running =
            |state: &TargetState<'_>| state.is_alive() && state.record.times.stopped_by.is_none();
        states.sort_by_key(|state| !is_running(state));
        let running = states.partition_point(is_running);
        if running == 0 || outcome(states).is_none() {
            break;
        }
        let running = &mut states[..running];
        (group.set_done)(count as f64 / (count + 3) as f64);
        progress.begin_phase(format!("timing generation {count}"));
        let generation =
            Numbered { number: group.first_number + count - 1, risk: schedule.risk_after(count) };
        let begun = timer.now_ns();
        group.time_one(running, group.core(), |group, together| {
            warm_up(together, options.warmup)?;
            time_rounds(group, together, &schedule, generation)
        })?;
        let cost_ns = (timer.now_ns() - begun) as f64;

        match schedule.end(running, &group.questions, count, cost_ns) {
            End::After(last, rule) if count >= last => {
                running.iter_mut().for_each(|state| state.record.times.stopped_by = Some(rule))
            }
            End::AtALook(looks) if count == looks.next(count).generations => {
                look(running, &group.questions, &looks)
            }
            _ => {}
        }
    }
    Ok(())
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
    generation: Numbered,
) -> Result<()> {
    let timer = &group.host.timer;
    let overdue_ns = timer.now_ns() + schedule.overdue_ns(states) as u64;
    let mut most_rounds = usize::MAX;
    group.rounds(states, |state| {
        let (slices, _) = state.timed_so_far();
        let pace = state.warming.pace;
        if timer.now_ns() > overdue_ns {
            // The round that is under way is finished, so that each slice has its pair.
            most_rounds = most_rounds.min(slices + 1);
        }
        if slices >= schedule.rounds(&pace).min(most_rounds) {
            return Ok(false);
        }
        state.time(pace.timed_slice(state.is_interleaved), generation)?;
        Ok(true)
    })?;
    states.iter_mut().for_each(|state| state.warming.keep_settling_if(Course::repeats));
    // A gain must hold on the trials too, or a shortcut for the usual inputs would win.
    let timed = states.first().filter(|state| state.conditions.renews);
    for trial in 0..timed.map_or(0, |state| state.checker.timed_trials().len()) {
        for_each(states, |state| state.time_on_trial(trial, generation.number))?;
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
    let generation = Numbered { number: group.first_number, risk: None };
    group.rounds(states, |state| {
        let (_, done) = state.timed_so_far();
        if done == count {
            return Ok(false);
        }
        state.time(state.warming.pace.singles(count - done), generation)?;
        Ok(true)
    })
}
