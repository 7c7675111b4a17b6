//! How many generations and rounds a group gets. The pilot fixes both before any sample counts,
//! since stopping when the answer looks good would break the interval.

use kernmark_results::judge::LONG_GENERATION_NS;

use super::state::TargetState;
use crate::Options;
use crate::warmup::Pace;

const LEAST_GENERATIONS: f64 = 3.0;
const USUAL_GENERATIONS: f64 = 8.0;
const MOST_GENERATIONS: f64 = 200.0;

/// What a group may cost in all, for each target and at most, before it gets fewer generations.
const TARGET_BUDGET_NS: f64 = 2e9;
const GROUP_BUDGET_NS: f64 = 6e9;

/// A target's slices of one generation with their lead-ins, at most, by default.
const GENERATION_BUDGET_NS: f64 = 30e6;

/// Where the pilot's two processes on a card disagree by less than this, so many generations do.
const FEWER_ON_CARDS: [(f64, f64); 2] = [(0.003, 3.0), (0.03, 4.0)];

/// The relative error that a generation's rounds aim for.
const AIMED_ERROR: f64 = 0.004;

/// So that a p99 lies below the slowest three.
const ITERATIONS_FOR_P99: f64 = 300.0;

pub struct Schedule {
    pub generations: usize,
    /// The rounds that the noisiest target needs.
    needed_rounds: f64,
    /// Under `--time`, each target's share of it in one generation.
    share_ns: Option<f64>,
    /// A target that is quicker than this gets enough iterations for a p99.
    p99_under_ns: f64,
}

impl Schedule {
    /// `disagreement` is that of the pilot's processes, where each costs a context on a card.
    pub fn new(
        states: &mut [TargetState<'_>],
        options: &Options,
        disagreement: Option<f64>,
    ) -> Self {
        let mut alive: Vec<_> = states.iter_mut().filter(|state| state.is_alive()).collect();
        let noise = largest(&alive, |state| state.warming.pace.noise);
        match_paces(&mut alive);
        let needed_rounds = (2.0 * (noise / AIMED_ERROR).powi(2)).max(10.0);
        let mut schedule =
            Self { generations: 0, needed_rounds, share_ns: None, p99_under_ns: 0.0 };

        let fewer = FEWER_ON_CARDS
            .iter()
            .find(|(limit, _)| disagreement.is_some_and(|found| found < *limit));
        let most = fewer.map_or(USUAL_GENERATIONS, |(_, generations)| *generations);
        let mut generations = schedule.affordable(&alive).clamp(LEAST_GENERATIONS, most);
        if let Some(time) = options.time {
            let time_ns = time.as_nanos() as f64;
            generations = bought_with(time_ns, generations, &alive);
            schedule.share_ns = Some(time_ns / generations.floor());
        }
        schedule.generations = generations as usize;
        schedule.p99_under_ns = options.p99_under_ns().unwrap_or(0.0);
        schedule
    }

    /// The generations that the group's budget pays for.
    fn affordable(&self, alive: &[&mut TargetState<'_>]) -> f64 {
        let mut cost_ns = 0.0;
        for state in alive {
            let pace = &state.warming.pace;
            cost_ns += state.untimed_ns()
                + self.rounds(pace) as f64 * (pace.lead_in_ns() + pace.timed_slice_ns());
        }
        GROUP_BUDGET_NS.min(TARGET_BUDGET_NS * alive.len() as f64) / cost_ns.max(1.0)
    }

    /// The rounds of each generation that a target takes part in.
    pub fn rounds(&self, pace: &Pace) -> usize {
        let slice_ns = pace.timed_slice_ns();
        let rounds = match self.share_ns {
            Some(share_ns) => (share_ns / slice_ns).round().max(1.0),
            None => {
                // Even a slow target gets a few, unless they would take seconds.
                let least = (2e9 / slice_ns).clamp(1.0, 4.0);
                self.needed_rounds
                    .min(GENERATION_BUDGET_NS / (slice_ns + pace.lead_in_ns()))
                    .max(least)
                    .max(self.rounds_for_p99(pace))
            }
        };
        rounds as usize
    }

    fn rounds_for_p99(&self, pace: &Pace) -> f64 {
        if pace.iteration_ns > 1.2 * self.p99_under_ns {
            return 0.0;
        }
        let in_a_round = pace.timed_slice(false).batches * self.generations;
        (ITERATIONS_FOR_P99 / in_a_round as f64).ceil()
    }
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
fn bought_with(time_ns: f64, at_least: f64, alive: &[&mut TargetState<'_>]) -> f64 {
    let slice_ns = largest(alive, |state| state.warming.pace.timed_slice_ns());
    let length_ns = LONG_GENERATION_NS.max(largest(alive, |state| state.untimed_ns()));
    let wanted = at_least.max(time_ns / length_ns).min(time_ns / slice_ns);
    wanted.clamp(LEAST_GENERATIONS, MOST_GENERATIONS)
}
