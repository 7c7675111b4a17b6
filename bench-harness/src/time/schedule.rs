//! How many rounds a group's generations get, and after which of them it may stop. Both go by what
//! the pilot saw and by what a generation costs, and never by a sample that counts.

use kernmark_results::StopRule;
use kernmark_results::judge::{LONG_GENERATION_NS, Looks};

use super::looks::{Questions, USUAL_GENERATIONS};
use super::state::TargetState;
use crate::Options;
use crate::warmup::Pace;

const LEAST_GENERATIONS: usize = 3;

/// The cap for a comparison that stays open, by default and under `--time`.
const MOST_GENERATIONS: usize = 32;
const MOST_GENERATIONS_BOUGHT: usize = 200;

/// What a group may cost in all, for each target and at most, before it gets fewer generations.
const TARGET_BUDGET_NS: f64 = 2.5e9;
const GROUP_BUDGET_NS: f64 = 8e9;

/// A target's slices of one generation with their lead-ins, at most, by default.
const GENERATION_BUDGET_NS: f64 = 30e6;

/// The same, where it takes more to meet a cost that comes back now and then.
const MEAN_BUDGET_NS: f64 = 150e6;

/// The relative errors that a generation's rounds aim for, in the best batches and in the mean.
const AIMED_ERROR: f64 = 0.004;
const AIMED_ERROR_OF_MEAN: f64 = 0.15;

/// A generation ends early once it has taken so many times as long as was planned, and this long more.
const OVERDUE_TIMES: f64 = 4.0;
const OVERDUE_NS: f64 = 500e6;

/// So that a p99 lies below the slowest three.
const ITERATIONS_FOR_P99: f64 = 300.0;

/// When a group stops.
#[derive(Clone, Copy)]
pub enum End {
    /// It is not planned until a generation has shown what one costs.
    Unknown,
    After(usize, StopRule),
    AtALook(Looks),
}

pub struct Schedule {
    end: End,
    margin: f64,
    /// The rounds that the noisiest target needs.
    needed_rounds: f64,
    /// The time that the target with the rarest cost needs for its mean.
    needed_for_means_ns: f64,
    /// Under `--time`, each target's share of it in one generation.
    share_ns: Option<f64>,
    /// A target that is quicker than this gets enough iterations for a p99.
    p99_under_ns: f64,
}

impl Schedule {
    pub fn new(states: &mut [TargetState<'_>], options: &Options) -> Self {
        let mut alive: Vec<_> = states.iter_mut().filter(|state| state.is_alive()).collect();
        let noise = largest(&alive, |state| state.warming.pace.noise);
        // A slow iteration fills a generation by itself.
        let is_quick =
            largest(&alive, |state| state.warming.pace.iteration_ns) < GENERATION_BUDGET_NS;
        let unevenness_ns =
            if is_quick { largest(&alive, |state| state.warming.unevenness_ns) } else { 0.0 };
        match_paces(&mut alive);
        let bought = options.time.map(|time| bought_with(time.as_nanos() as f64, &alive));
        Self {
            end: bought.map_or(End::Unknown, |count| End::After(count, StopRule::Time)),
            margin: options.margin,
            needed_rounds: (2.0 * (noise / AIMED_ERROR).powi(2)).max(10.0),
            needed_for_means_ns: (unevenness_ns / AIMED_ERROR_OF_MEAN.powi(2)).min(MEAN_BUDGET_NS),
            share_ns: options
                .time
                .zip(bought)
                .map(|(time, count)| time.as_nanos() as f64 / count as f64),
            p99_under_ns: options.p99_under_ns().unwrap_or(0.0),
        }
    }

    /// Plans the end once the second generation has run, since the first may have had one-off costs.
    pub fn end(
        &mut self,
        running: &[TargetState<'_>],
        questions: &Questions,
        count: usize,
        cost_ns: f64,
    ) -> End {
        if matches!(self.end, End::Unknown) && count > 1 {
            let mut affordable = affordable(running.len(), cost_ns);
            if self.needed_for_means_ns >= MEAN_BUDGET_NS {
                // Fewer could not tell such a cost from chance.
                affordable = affordable.max(USUAL_GENERATIONS);
            }
            self.end = match questions.has_any(running) {
                true => End::AtALook(Looks {
                    affordable: affordable.min(MOST_GENERATIONS),
                    margin: self.margin,
                    gated: questions.gated,
                }),
                false => End::After(affordable.min(USUAL_GENERATIONS), StopRule::Planned),
            };
        }
        self.end
    }

    /// The risk of an interval over so many generations, where the group has looks.
    pub fn risk_after(&self, count: usize) -> Option<f64> {
        match self.end {
            End::AtALook(looks) => Some(looks.next(count).risk),
            _ => None,
        }
    }

    /// The rounds of each generation that a target takes part in.
    pub fn rounds(&self, pace: &Pace) -> usize {
        let slice_ns = pace.timed_slice_ns();
        let rounds = match self.share_ns {
            Some(share_ns) => (share_ns / slice_ns).round().max(1.0),
            None => {
                // Even a slow target gets a few, unless they would take seconds.
                let least = (2e9 / slice_ns).clamp(1.0, 2.0).max((60e6 / slice_ns).min(4.0));
                self.needed_rounds
                    .min(GENERATION_BUDGET_NS / (slice_ns + pace.lead_in_ns()))
                    .max(least)
                    .max(self.needed_for_means_ns / slice_ns)
                    .max(self.rounds_for_p99(pace))
            }
        };
        rounds as usize
    }

    /// How long a generation's rounds may take. Where another program takes a core after the pilot, a
    /// call on several threads can take a hundred times as long as was planned.
    pub fn overdue_ns(&self, states: &[TargetState<'_>]) -> f64 {
        let planned_ns =
            |pace: Pace| self.rounds(&pace) as f64 * (pace.timed_slice_ns() + pace.lead_in_ns());
        let alive = states.iter().filter(|state| state.is_alive());
        OVERDUE_TIMES * alive.map(|state| planned_ns(state.warming.pace)).sum::<f64>() + OVERDUE_NS
    }

    fn rounds_for_p99(&self, pace: &Pace) -> f64 {
        if pace.iteration_ns > 1.2 * self.p99_under_ns {
            return 0.0;
        }
        let in_a_round = pace.timed_slice(false).batches * LEAST_GENERATIONS;
        (ITERATIONS_FOR_P99 / in_a_round as f64).ceil()
    }
}

/// The generations that the budget of so many targets pays for.
fn affordable(targets: usize, cost_ns: f64) -> usize {
    let budget_ns = GROUP_BUDGET_NS.min(TARGET_BUDGET_NS * targets as f64);
    ((budget_ns / cost_ns.max(1.0)) as usize).max(LEAST_GENERATIONS)
}

fn largest(alive: &[&mut TargetState<'_>], of: impl Fn(&TargetState<'_>) -> f64) -> f64 {
    alive.iter().map(|state| of(state)).fold(0.0, f64::max)
}

/// The best of more or shorter batches is lower, so near-equals must be cut up alike.
fn match_paces(alive: &mut [&mut TargetState<'_>]) {
    let iteration_ns = |state: &TargetState<'_>| state.warming.pace.iteration_ns;
    let any_rewarms = alive.iter().any(|state| state.warming.pace.rewarms);
    alive.sort_by(|a, b| iteration_ns(a).total_cmp(&iteration_ns(b)));
    for index in 1..alive.len() {
        let slower = &alive[index];
        let near_equal = alive[..index].iter().find(|faster| {
            faster.target.is_on_device_of(slower.target)
                && iteration_ns(faster) * 1.25 > iteration_ns(slower)
        });
        if let Some(faster) = near_equal {
            alive[index].warming.pace = faster.warming.pace;
        }
    }
    let longest_ns = largest(alive, iteration_ns);
    for state in alive {
        state.warming.pace.rewarms = any_rewarms;
        state.warming.pace.stretch_beside(longest_ns);
    }
}

/// The generations under `--time`. Each must hold a slice, and be worth starting its processes.
fn bought_with(time_ns: f64, alive: &[&mut TargetState<'_>]) -> usize {
    let untimed_ns = alive.iter().map(|state| state.untimed_ns()).sum();
    let at_least = affordable(alive.len(), untimed_ns).min(USUAL_GENERATIONS) as f64;
    let slice_ns = largest(alive, |state| state.warming.pace.timed_slice_ns());
    let length_ns = LONG_GENERATION_NS.max(largest(alive, |state| state.untimed_ns()));
    let wanted = at_least.max(time_ns / length_ns).min(time_ns / slice_ns);
    (wanted as usize).clamp(LEAST_GENERATIONS, MOST_GENERATIONS_BOUGHT)
}
