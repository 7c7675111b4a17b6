//! Finds the commits at which one target's speed changed. It measures nothing itself.
//!
//! A few commits along the range are **probes**. Neighbouring probes are compared, and where they
//! differ a commit between them becomes a probe too. Those comparisons only choose where to look. A
//! change is named only after a fresh one, so the looking cannot make a false one likelier.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kernmark_core::Result;
use kernmark_results::RISK;
use kernmark_results::stats::Estimate;
use serde::{Deserialize, Serialize};

/// Where at most so many commits may have changed the code, all of them are probes from the start.
const FEW_CANDIDATES: usize = 32;

/// Else there are at most so many stretches between the first probes.
const FIRST_STRETCHES: usize = 16;

/// How often two commits are timed, at most, to see whether they differ, and to confirm it.
const ROUNDS: usize = 4;

/// The risk of the intervals that only choose where to look.
const SURVEY_RISK: f64 = 0.1;

/// Two commits count as alike once a step of so many margins is ruled out.
const RULED_OUT_MARGINS: f64 = 2.5;

/// The margin that the looking goes by, at least. With none, all commits would seem to differ.
const LEAST_MARGIN: f64 = 0.002;

/// Among so many commits that do not work, no more working ones are looked for.
const MOST_FAULTS: usize = 16;

/// An older commit and a newer one, by their places in the range.
pub type Pair = [usize; 2];

/// What a commit's sources build.
#[derive(Clone, Debug, PartialEq)]
pub enum Code {
    Faulty,
    /// Commits with the same digest have the same speed.
    Known(String),
    /// Only timing can tell it from another commit's.
    Unknown,
}

/// What a pair is timed for, and how often it has been timed for that before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Round {
    Survey(usize),
    Confirm(usize),
}

/// What timing some pairs has shown. Each pair has a ratio, or else a faulty commit.
#[derive(Default)]
pub struct Timings {
    /// The logarithm of the newer commit's time over the older's.
    pub ratios: Vec<(Pair, Estimate)>,
    pub faulty: Vec<usize>,
}

/// Builds and times one target.
pub trait Measurer {
    fn build(&mut self, commits: &[usize]) -> Result<Vec<Code>>;
    fn time(&mut self, pairs: &[Pair], round: Round) -> Result<Timings>;
}

pub struct Question {
    /// For each commit, whether it may have changed the code. This only steers the search.
    pub is_candidate: Vec<bool>,
    /// The commits that are probes from the start, beside the usual ones.
    pub also_probed: Vec<usize>,
    pub is_exhaustive: bool,
    pub margin: f64,
    /// The targets that share the risk of a false finding.
    pub targets: usize,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub pair: Pair,
    pub ratio: f64,
    pub interval: [f64; 2],
}

#[derive(Debug, Default)]
pub struct Findings {
    pub steps: Vec<Finding>,
    pub creeps: Vec<Finding>,
    /// The logarithm of each working probe's time over the first's.
    pub levels: BTreeMap<usize, f64>,
    /// Each probe that does not work, with the commit of the same code that showed it.
    pub faulty: BTreeMap<usize, usize>,
    pub highest_unnamed_ratio: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Alike,
    Differing,
    /// They need a further round, and have had so many.
    Open(usize),
}

pub struct Search<'a> {
    measurer: &'a mut dyn Measurer,
    question: &'a Question,
    /// Each probe, with the first one that had the same code. Only those are timed.
    probes: BTreeMap<usize, usize>,
    by_digest: HashMap<String, usize>,
    faulty: BTreeSet<usize>,
    timings: HashMap<(Pair, Round), Estimate>,
}

impl<'a> Search<'a> {
    pub fn run(measurer: &'a mut dyn Measurer, question: &'a Question) -> Result<Findings> {
        let (probes, by_digest, faulty, timings) = Default::default();
        let mut search = Self { measurer, question, probes, by_digest, faulty, timings };
        search.probe(&search.first_probes())?;
        loop {
            search.narrow_down()?;
            let faults = search.faulty.len();
            let (steps, creeps) = search.confirm_all()?;
            if search.faulty.len() == faults {
                return Ok(search.findings(steps, creeps));
            }
        }
    }

    /// The stride is a power of two, so that a longer range starts with the same probes as a shorter one.
    fn first_probes(&self) -> Vec<usize> {
        let Question { is_candidate, also_probed, is_exhaustive, .. } = self.question;
        let is_first_or_candidate = |index: &usize| *index == 0 || is_candidate[*index];
        let all: Vec<_> = (0..is_candidate.len()).filter(is_first_or_candidate).collect();
        let stride = match *is_exhaustive || all.len() <= FEW_CANDIDATES {
            true => 1,
            false => all.len().div_ceil(FIRST_STRETCHES).next_power_of_two(),
        };
        let spread = all.into_iter().step_by(stride).chain([is_candidate.len() - 1]);
        BTreeSet::from_iter(spread.chain(also_probed.iter().copied())).into_iter().collect()
    }

    fn probe(&mut self, commits: &[usize]) -> Result<()> {
        for (&commit, code) in commits.iter().zip(self.measurer.build(commits)?) {
            self.faulty.extend((code == Code::Faulty).then_some(commit));
            let first = match code {
                Code::Known(digest) => *self.by_digest.entry(digest).or_insert(commit),
                Code::Faulty | Code::Unknown => commit,
            };
            self.probes.insert(commit, first);
        }
        Ok(())
    }

    fn working(&self) -> Vec<usize> {
        let all = self.probes.iter().filter(|(_, first)| !self.faulty.contains(first));
        all.map(|(commit, _)| *commit).collect()
    }

    fn neighbours(&self) -> Vec<Pair> {
        self.working().windows(2).map(|pair| [pair[0], pair[1]]).collect()
    }

    /// The pair that is timed in its place, unless both have the same code.
    fn timed_for(&self, pair: Pair) -> Option<Pair> {
        Some(pair.map(|commit| self.probes[&commit])).filter(|[old, new]| old != new)
    }

    /// All that a pair's rounds of one kind have shown, and their number.
    fn pooled(&self, pair: Pair, kind: fn(usize) -> Round) -> (Option<Estimate>, usize) {
        let timing = |round| self.timings.get(&(self.timed_for(pair)?, kind(round))).copied();
        let all: Vec<_> = (0..ROUNDS).map_while(timing).collect();
        (Estimate::pooled(&all), all.len())
    }

    fn margin(&self) -> f64 {
        self.question.margin.ln_1p()
    }

    fn standing(&self, pair: Pair) -> Standing {
        if self.timed_for(pair).is_none() {
            return Standing::Alike;
        }
        let (Some(ratio), rounds) = self.pooled(pair, Round::Survey) else {
            return Standing::Open(0);
        };
        let (size, margin) = (ratio.value.abs(), self.margin().max(LEAST_MARGIN));
        let reach = ratio.half_width(SURVEY_RISK).unwrap_or(f64::INFINITY);
        if size > margin && size > reach {
            Standing::Differing
        } else if size <= margin && size + reach < RULED_OUT_MARGINS * margin || rounds == ROUNDS {
            Standing::Alike
        } else {
            Standing::Open(rounds)
        }
    }

    fn time(&mut self, pairs: &[Pair], round: Round) -> Result<()> {
        let mut timed = Vec::new();
        for pair in pairs.iter().filter_map(|pair| self.timed_for(*pair)) {
            if !timed.contains(&pair) {
                timed.push(pair);
            }
        }
        let Timings { ratios, faulty } = self.measurer.time(&timed, round)?;
        self.timings.extend(ratios.into_iter().map(|(pair, ratio)| ((pair, round), ratio)));
        self.faulty.extend(faulty);
        Ok(())
    }

    /// Until no two neighbours that differ have a commit between them that could be tried.
    fn narrow_down(&mut self) -> Result<()> {
        loop {
            let pairs = self.neighbours();
            let at = |round| {
                Vec::from_iter(
                    pairs
                        .iter()
                        .copied()
                        .filter(|own| self.standing(*own) == Standing::Open(round)),
                )
            };
            if let Some((round, open)) =
                (0..ROUNDS).map(|round| (round, at(round))).find(|(_, open)| !open.is_empty())
            {
                self.time(&open, Round::Survey(round))?;
                continue;
            }
            let differing =
                pairs.into_iter().filter(|pair| self.standing(*pair) == Standing::Differing);
            let mut next: Vec<_> = differing.flat_map(|pair| self.next_within(pair)).collect();
            next.extend(self.next_at_the_ends());
            if next.is_empty() {
                return Ok(());
            }
            self.probe(&next)?;
        }
    }

    /// Where commits between two probes do not work, the ends of that stretch are looked for first.
    fn next_within(&self, [old, new]: Pair) -> Vec<usize> {
        let tried: Vec<_> = self.probes.range(old..=new).map(|(commit, _)| *commit).collect();
        let gaps: Vec<_> = tried.windows(2).map(|gap| self.middle_of([gap[0], gap[1]])).collect();
        let outer: BTreeSet<_> =
            gaps.first().into_iter().chain(gaps.last()).flatten().copied().collect();
        match outer.is_empty() && tried.len() < MOST_FAULTS {
            true => gaps.into_iter().flatten().collect(),
            false => outer.into_iter().collect(),
        }
    }

    /// Where the range begins or ends with commits that do not work, a step may lie next to them.
    fn next_at_the_ends(&self) -> Vec<usize> {
        let working = self.working();
        let before = working
            .first()
            .and_then(|first| Some([*self.probes.range(..first).next_back()?.0, *first]));
        let after =
            working.last().and_then(|last| Some([*last, *self.probes.range(last + 1..).next()?.0]));
        before.into_iter().chain(after).filter_map(|gap| self.middle_of(gap)).collect()
    }

    /// The commit that tells most, of those between two.
    fn middle_of(&self, [old, new]: Pair) -> Option<usize> {
        let is_candidate = &self.question.is_candidate;
        let candidates: Vec<_> = (old + 1..new).filter(|index| is_candidate[*index]).collect();
        // A commit is named only beside its own parent, whatever was thought of those between.
        let otherwise = if is_candidate[new] { new - 1 } else { old.midpoint(new) };
        Some(candidates.get(candidates.len() / 2).copied().unwrap_or(otherwise))
            .filter(|own| *own > old)
    }

    /// The steps, and then the stretches between them whose ends differ.
    fn confirm_all(&mut self) -> Result<(Vec<Finding>, Vec<Finding>)> {
        let mut suspects = self.neighbours();
        suspects.retain(|pair| self.standing(*pair) == Standing::Differing);
        // Each suspect, and each stretch that they may leave, has all its rounds to pass in.
        let tries = self.question.targets * (2 * suspects.len() + 1) * ROUNDS;
        let steps = self.confirm(suspects, RISK / tries as f64)?;

        let (working, levels) = (self.working(), self.levels());
        let is_a_step = |old: &usize| steps.iter().any(|step| step.pair[0] == *old);
        let stretches = working.split_inclusive(is_a_step).filter(|probes| probes.len() > 2);
        let ends = stretches.map(|probes| [probes[0], probes[probes.len() - 1]]);
        let has_moved = |[old, new]: &Pair| (levels[new] - levels[old]).abs() > self.margin();
        let creeps = self.confirm(ends.filter(has_moved).collect(), RISK / tries as f64)?;
        Ok((steps, creeps))
    }

    /// Those pairs whose whole interval is beyond the margin, in timings that had no part in choosing them.
    fn confirm(&mut self, mut open: Vec<Pair>, risk: f64) -> Result<Vec<Finding>> {
        let mut found = Vec::new();
        for round in 0..ROUNDS {
            let is_due = |pair: &Pair| self.pooled(*pair, Round::Confirm).1 == round;
            self.time(&Vec::from_iter(open.iter().copied().filter(is_due)), Round::Confirm(round))?;
            open.retain(|&pair| {
                let Some(ratio) = self.pooled(pair, Round::Confirm).0 else { return false };
                let size = ratio.value.abs();
                let is_sure =
                    ratio.half_width(risk).is_some_and(|reach| size - reach > self.margin());
                let interval = ratio.interval(risk).filter(|_| is_sure);
                found.extend(interval.map(|interval| Finding {
                    pair,
                    ratio: ratio.value.exp(),
                    interval,
                }));
                !is_sure
                    && ratio
                        .half_width(SURVEY_RISK)
                        .is_none_or(|reach| size + reach > self.margin())
            });
        }
        found.sort_by_key(|finding| finding.pair);
        Ok(found)
    }

    fn best_estimate(&self, pair: Pair) -> Option<Estimate> {
        self.pooled(pair, Round::Confirm).0.or(self.pooled(pair, Round::Survey).0)
    }

    fn levels(&self) -> BTreeMap<usize, f64> {
        let mut levels = BTreeMap::from_iter(self.working().first().map(|first| (*first, 0.0)));
        for pair @ [old, new] in self.neighbours() {
            let same_code = levels.keys().find(|other| self.probes[other] == self.probes[&new]);
            let level = match same_code {
                Some(other) => levels[other],
                None => levels[&old] + self.best_estimate(pair).map_or(0.0, |ratio| ratio.value),
            };
            levels.insert(new, level);
        }
        levels
    }

    fn findings(&self, steps: Vec<Finding>, creeps: Vec<Finding>) -> Findings {
        let unnamed = self
            .neighbours()
            .into_iter()
            .filter(|pair| steps.iter().all(|step| step.pair != *pair));
        let most = |ratio: Estimate| ratio.value.abs() + ratio.half_width(RISK).unwrap_or(0.0);
        let highest =
            unnamed.filter_map(|pair| self.best_estimate(pair)).map(most).fold(0.0, f64::max);
        let faulty = self.probes.iter().filter(|(_, first)| self.faulty.contains(first));
        Findings {
            levels: self.levels(),
            faulty: faulty.map(|(commit, first)| (*commit, *first)).collect(),
            highest_unnamed_ratio: highest.exp(),
            steps,
            creeps,
        }
    }
}
