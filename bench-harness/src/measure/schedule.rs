//! How many generations and rounds a group gets. The pilot fixes both before any sample counts,
//! since stopping when the answer looks good would break the interval.

use super::Seat;
use super::pace::Pace;
use crate::Options;

const LEAST_GENERATIONS: f64 = 3.0;
const USUAL_GENERATIONS: f64 = 8.0;
const MOST_GENERATIONS: f64 = 200.0;

/// What a group may cost in all, for each target and at most, before it gets fewer generations.
const TARGET_BUDGET_NS: f64 = 2e9;
const GROUP_BUDGET_NS: f64 = 6e9;

/// A target's timed part of one generation, at most, by default.
const GENERATION_BUDGET_NS: f64 = 50e6;

/// Its timed part of one generation under `--time`. A longer time buys more generations, since it
/// is processes that differ most.
pub const LONG_GENERATION_NS: f64 = 250e6;

/// The relative error that a generation's rounds aim for.
const AIMED_ERROR: f64 = 0.004;

pub struct Schedule {
    pub generations: usize,
    /// The rounds that the noisiest target needs.
    needed_rounds: f64,
    /// Under `--time`, each target's share of it in one generation.
    share_ns: Option<f64>,
}

impl Schedule {
    pub fn new(seats: &mut [Seat<'_>], options: &Options) -> Self {
        let mut alive: Vec<_> =
            seats.iter_mut().filter(|seat| seat.record.failure.is_none()).collect();
        // The best of more or shorter batches is lower, so near-equals must be cut up alike.
        alive.sort_by(|a, b| a.pace.iteration_ns.total_cmp(&b.pace.iteration_ns));
        let noise = alive.iter().map(|seat| seat.pace.noise).fold(0.0, f64::max);
        for later in 1..alive.len() {
            let is_like = |seat: &&&mut Seat<'_>| {
                (&seat.target.backend, seat.target.device())
                    == (&alive[later].target.backend, alive[later].target.device())
                    && seat.pace.iteration_ns * 1.25 > alive[later].pace.iteration_ns
            };
            if let Some(pace) = alive[..later].iter().find(is_like).map(|seat| seat.pace) {
                alive[later].pace = pace;
            }
        }

        let longest_ns = alive.iter().map(|seat| seat.pace.iteration_ns).fold(0.0, f64::max);
        alive.iter_mut().for_each(|seat| seat.pace.stretch_beside(longest_ns));

        let needed_rounds = (2.0 * (noise / AIMED_ERROR).powi(2)).max(10.0);
        let mut schedule = Self { generations: 0, needed_rounds, share_ns: None };
        let cost = |seat: &&mut Seat<'_>| {
            let rounds = schedule.rounds(&seat.pace) as f64;
            seat.untimed_ns(options.warmup) + rounds * seat.pace.timed_slice_ns().0
        };
        let budget_ns = GROUP_BUDGET_NS.min(TARGET_BUDGET_NS * alive.len() as f64);
        let cost_ns = alive.iter().map(cost).sum::<f64>().max(1.0);
        let mut generations = (budget_ns / cost_ns).clamp(LEAST_GENERATIONS, USUAL_GENERATIONS);
        if let Some(time_ns) = options.time.map(|time| time.as_nanos() as f64) {
            let dearest = |of: &dyn Fn(&Seat<'_>) -> f64| {
                alive.iter().map(|seat| of(seat)).fold(0.0, f64::max)
            };
            let slice_ns = dearest(&|seat| seat.pace.timed_slice_ns().1);
            let length_ns =
                LONG_GENERATION_NS.max(dearest(&|seat| seat.untimed_ns(options.warmup)));
            let wanted = generations.max(time_ns / length_ns).min(time_ns / slice_ns);
            generations = wanted.clamp(LEAST_GENERATIONS, MOST_GENERATIONS);
            schedule.share_ns = Some(time_ns / generations.floor());
        }
        schedule.generations = generations as usize;
        schedule
    }

    /// The rounds of each generation that a target takes part in.
    pub fn rounds(&self, pace: &Pace) -> usize {
        let slice_ns = pace.timed_slice_ns().1;
        let rounds = match self.share_ns {
            Some(share_ns) => (share_ns / slice_ns).round().max(1.0),
            None => {
                // Even a slow target gets a few, unless they would take seconds.
                let least = (2e9 / slice_ns).clamp(1.0, 4.0);
                self.needed_rounds.min(GENERATION_BUDGET_NS / slice_ns).max(least)
            }
        };
        rounds as usize
    }
}
