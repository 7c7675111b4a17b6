//! Finds out whether a target is faster on values that it has seen before.

use kernmark_core::codes::Code;
use kernmark_core::text::duration;
use kernmark_core::{Cache, Result, Warning};
use kernmark_results::stats;

use crate::warmup::Pace;
use crate::worker::{Pair, Probe, Timer, Worker};

/// New values must be surely slower by more than this.
const THRESHOLD: f64 = 1.05;

/// Below this, more pairs would hardly reach the threshold.
const HOPELESS: f64 = 1.025;

/// The chance of calling it slower where it is just at the threshold. Seven pairs can reach that.
const RISK: f64 = 0.01;

/// The same, where pairs are so slow that five must do.
const RISK_IF_SLOW: f64 = 0.04;

const PAIRS_AT_A_TIME: usize = 12;
const MOST_PAIRS: usize = 48;

/// After this long, the probe ends as soon as it can tell.
const BUDGET_NS: f64 = 150e6;

/// The loop's values are repeated for this long before each of their timed iterations, since a
/// branch predictor needs many passes to learn them.
const REPEATING_NS: f64 = 1e6;
const MOST_REPEATS: f64 = 64.0;

/// The median times of a target that is surely slower on new values.
pub struct Gain {
    same_ns: f64,
    new_ns: f64,
}

pub fn gain_from_repeats(
    worker: &mut Worker<'_>,
    pace: &Pace,
    cache: Cache,
    timer: &dyn Timer,
) -> Result<Option<Gain>> {
    let repeats = (REPEATING_NS / pace.iteration_ns).clamp(1.0, MOST_REPEATS) as u64;
    let begun = timer.now_ns();
    let mut pairs = worker.probe(Probe { pairs: 1, repeats, cache })?;
    loop {
        let spent_ns = (timer.now_ns() - begun) as f64;
        let ratios: Vec<_> = pairs.iter().map(|pair| ratio(pair, pace.overhead_ns)).collect();
        match decide(&ratios, spent_ns > BUDGET_NS) {
            Some(false) => return Ok(None),
            Some(true) => {
                let median =
                    |of: fn(&Pair) -> f64| stats::median(&pairs.iter().map(of).collect::<Vec<_>>());
                return Ok(Some(Gain {
                    same_ns: median(|pair| pair.same_ns),
                    new_ns: median(|pair| pair.new_ns),
                }));
            }
            None => {
                let affordable = (BUDGET_NS - spent_ns) / (spent_ns / pairs.len() as f64);
                let count =
                    (affordable as usize).clamp(1, PAIRS_AT_A_TIME - pairs.len() % PAIRS_AT_A_TIME);
                pairs.extend(worker.probe(Probe { pairs: count, repeats, cache })?);
            }
        }
    }
}

/// New over same. A difference within the blur of the host's clock is none.
fn ratio(pair: &Pair, overhead_ns: f64) -> f64 {
    let blur_ns = if pair.is_device_time { 0.0 } else { overhead_ns };
    if pair.new_ns - pair.same_ns > blur_ns {
        pair.new_ns / pair.same_ns
    } else {
        (pair.new_ns / pair.same_ns).min(1.0)
    }
}

/// Whether new values are surely slower, or `None` if more pairs should be taken.
fn decide(ratios: &[f64], is_over_budget: bool) -> Option<bool> {
    let count = ratios.len();
    if count < 2 || count < PAIRS_AT_A_TIME && !is_over_budget {
        return None;
    }
    let risk = if count < 7 { RISK_IF_SLOW } else { RISK };
    if stats::median_is_above(ratios, risk).is_some_and(|bound| bound > THRESHOLD) {
        return Some(true);
    }
    // Of two pairs one may have been disturbed, so the higher counts.
    let typical = stats::sorted(ratios.iter().copied())[count / 2];
    let most = match (is_over_budget, typical > THRESHOLD) {
        (false, _) => MOST_PAIRS,
        (true, true) => MOST_PAIRS / 2,
        (true, false) => PAIRS_AT_A_TIME,
    };
    (typical < HOPELESS || count >= most).then_some(false)
}

impl Gain {
    /// With no random input, the other side of the probe was the restored `inout` buffers.
    pub fn warning(&self, has_new_values: bool) -> Warning {
        let (same, new) = (duration(self.same_ns), duration(self.new_ns));
        let message = match has_new_values {
            true => format!(
                "an iteration takes {same} on values that it has seen and {new} on new ones, so the whole case \
                 is timed on new values; --values same times the repeats"
            ),
            false => format!(
                "an iteration takes {same} on what the last one left and {new} on the given inputs, so the whole \
                 case is timed with them restored; --values same times the repeats"
            ),
        };
        Warning::new(Code::RepeatsAreFaster, message)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// How many of 1,000 probes switch, where one iteration in twenty is disturbed.
    fn switches(true_ratio: f64, noise: f64, is_over_budget: bool) -> usize {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let mut time = || {
            let usual = (noise * random.sample::<f64, _>(rand_distr::StandardNormal)).exp();
            if random.random_bool(0.05) { 3.0 * usual } else { usual }
        };
        let at_a_time = if is_over_budget { 1 } else { PAIRS_AT_A_TIME };
        let mut probe = || {
            let mut ratios = Vec::new();
            loop {
                ratios.extend((0..at_a_time).map(|_| true_ratio * time() / time()));
                if let Some(is_slower) = decide(&ratios, is_over_budget) {
                    return is_slower;
                }
            }
        };
        (0..1000).filter(|_| probe()).count()
    }

    #[test]
    fn noise_seldom_switches_and_a_clear_gain_nearly_always_does() {
        for is_over_budget in [false, true] {
            for noise in [0.002, 0.02, 0.05] {
                assert!(switches(1.0, noise, is_over_budget) <= 5, "{noise} {is_over_budget}");
                assert!(switches(1.3, noise, is_over_budget) >= 970, "{noise} {is_over_budget}");
            }
            assert!(switches(1.03, 0.002, is_over_budget) <= 1);
            assert!(switches(1.08, 0.002, is_over_budget) >= 970);
        }
    }

    #[test]
    fn a_difference_within_the_blur_of_the_hosts_clock_is_none() {
        let pair = Pair { same_ns: 40.0, new_ns: 60.0, is_device_time: false };
        assert_eq!([ratio(&pair, 50.0), ratio(&pair, 10.0)], [1.0, 1.5]);
        assert_eq!(ratio(&Pair { is_device_time: true, ..pair }, 50.0), 1.5);
    }
}
