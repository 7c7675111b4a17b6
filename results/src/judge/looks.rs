//! When a comparison has been timed for long enough.
//!
//! Stopping as soon as an ordinary interval looks good would make it miss more often than it claims.
//! So a run may stop only at a few **looks** that are planned beforehand. They share the 5%, so that
//! all of their intervals together hold the truth 95 times in 100.

use super::comparison::{Pairing, compare_rows, hidden_share, may_hide_a_cost, verdict};
use crate::stats::{self, Estimate};
use crate::{RISK, TargetResult, Verdict};

/// The looks before the last, with their shares of the risk. The last gets what they leave.
const EARLY_LOOKS: [Look; 5] = [
    Look { generations: 4, risk: 0.015 },
    Look { generations: 6, risk: 0.006 },
    Look { generations: 9, risk: 0.006 },
    Look { generations: 14, risk: 0.006 },
    Look { generations: 21, risk: 0.005 },
];

/// A group that can afford fewer generations has one look, with most of the risk. One odd process can
/// leave even a large change undecided there, and only such a change gets as many generations again.
const FEW_GENERATIONS: usize = 6;
const RISK_AFTER_FEW: f64 = 0.04;
const LARGE_CHANGE: f64 = 0.2;

/// An interval is useful if it reaches no further than this share of the change, or than the margin.
const USEFUL_SHARE: f64 = 0.5;

/// And never further than this, as a logarithm.
const MOST_USEFUL_REACH: f64 = 0.2;

/// From so many generations on, any verdict will do, and the spread is known well enough to give up on one.
const ENOUGH_GENERATIONS: usize = 9;

/// To give up, no ratio within so many standard errors may be one that the last look could decide.
const HOPE_ERRORS: f64 = 1.5;

/// A point at which a run may stop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Look {
    /// The generations before it.
    pub generations: usize,
    /// The chance that its interval misses.
    pub risk: f64,
}

/// How a comparison stands at a look. A target goes by the greatest of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It has a verdict, with a useful interval.
    Decided,
    /// It could hardly get one by the last look.
    Futile,
    /// It needs more generations.
    Open,
}

/// The looks of one group of targets.
#[derive(Clone, Copy, Debug)]
pub struct Looks {
    /// The generations that its budget pays for.
    pub affordable: usize,
    /// The change that counts as none, as a fraction.
    pub margin: f64,
    /// The comparisons that a gate will correct for, or 1.
    pub gated: usize,
}

impl Looks {
    fn has_few(&self) -> bool {
        self.affordable < FEW_GENERATIONS
    }

    /// The generations before the last look.
    pub fn cap(&self) -> usize {
        if self.has_few() { 2 * self.affordable } else { self.affordable }
    }

    fn early(&self) -> impl Iterator<Item = Look> {
        let only =
            self.has_few().then_some(Look { generations: self.affordable, risk: RISK_AFTER_FEW });
        // A look just before the last would only take from its share.
        let usual =
            EARLY_LOOKS.into_iter().filter(|look| 5 * look.generations < 4 * self.affordable);
        usual.chain(only)
    }

    fn last(&self) -> Look {
        Look { generations: self.cap(), risk: RISK - self.early().map(|own| own.risk).sum::<f64>() }
    }

    /// The first look that comes after at least so many generations.
    pub fn next(&self, generations: usize) -> Look {
        self.early().find(|look| look.generations >= generations).unwrap_or(self.last())
    }

    /// How two interleaved rows stand, whose last generation is that of a look.
    pub fn standing(&self, baseline: &TargetResult, candidate: &TargetResult) -> Standing {
        let found = compare_rows(baseline, candidate, Pairing::Interleaved, self.margin);
        let Some((comparison, ratio)) =
            found.as_ref().and_then(|own| Some((own, own.log_ratio()?)))
        else {
            return Standing::Open;
        };
        let has_enough = self.has_few() || candidate.samples.len() >= ENOUGH_GENERATIONS;
        let risk = comparison.risk / self.gated as f64;
        let is_decided = verdict(ratio.interval(risk), self.margin) != Verdict::Inconclusive;
        // More generations would not let such a candidate be called faster, or equivalent.
        let hidden = hidden_share(baseline, candidate);
        let is_within_hand_over = hidden > 2.0 * self.margin
            && comparison.interval.is_some_and(|[low, _]| low + hidden > 1.0);
        if is_within_hand_over && !is_decided {
            Standing::Futile
        } else if may_hide_a_cost(comparison, [baseline, candidate]) && !is_within_hand_over {
            Standing::Open
        } else if is_decided
            && (has_enough || is_within_hand_over || self.is_useful(ratio, comparison.risk))
        {
            Standing::Decided
        } else if has_enough && !self.has_hope(ratio) {
            Standing::Futile
        } else {
            Standing::Open
        }
    }

    fn is_useful(&self, ratio: Estimate, risk: f64) -> bool {
        let most = (USEFUL_SHARE * ratio.value.abs()).min(MOST_USEFUL_REACH).max(self.margin);
        ratio.half_width(risk).is_some_and(|reach| reach <= most)
    }

    /// Whether the last look could decide some ratio that is likely enough now.
    fn has_hope(&self, ratio: Estimate) -> bool {
        if self.has_few() {
            return ratio.value.abs() > LARGE_CHANGE;
        }
        let (Some((error, freedom)), last) = (ratio.spread, self.last()) else { return true };
        let (now, then) = (freedom + 1.0, last.generations as f64);
        let student = stats::student(then - 1.0, last.risk / self.gated as f64);
        let reach = error * (now / then).sqrt() * student;
        let (size, doubt) = (ratio.value.abs(), HOPE_ERRORS * error);
        size + doubt - reach > self.margin || (size - doubt).max(0.0) + reach < self.margin
    }
}

#[test]
fn the_looks_of_any_cap_share_the_risk_and_end_there() {
    for affordable in 3..=40 {
        let looks = Looks { affordable, margin: 0.01, gated: 1 };
        let cap = looks.cap();
        let mut all: Vec<_> = (1..=cap).map(|generations| looks.next(generations)).collect();
        all.dedup();
        assert!((all.iter().map(|look| look.risk).sum::<f64>() - RISK).abs() < 1e-12, "{all:?}");
        assert!(all.iter().all(|look| look.risk > 0.004) && all[all.len() - 1].generations == cap);
    }
}
