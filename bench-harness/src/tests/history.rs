//! The search of a history, on commits whose speed is known.

use kernmark_core::Result;
use kernmark_results::stats::Estimate;
use rand::SeedableRng;
use rand_distr::{Distribution, Normal};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::history::search::{Code, Findings, Measurer, Pair, Question, Round, Search, Timings};

const COMMITS: usize = 200;
const GENERATIONS: usize = 8;
const STEPS: [(usize, f64); 3] = [(37, 1.03), (101, 1.10), (166, 0.95)];

struct Fake {
    /// The logarithm of each commit's time.
    levels: Vec<f64>,
    codes: Vec<Code>,
    wrong: Vec<usize>,
    /// Of a process's own level.
    noise: Normal<f64>,
    random: Xoshiro256PlusPlus,
    is_candidate: Vec<bool>,
    builds: usize,
    timed_pairs: usize,
}

impl Fake {
    fn new(steps: &[(usize, f64)], noise: f64, seed: u64) -> Self {
        let level = |commit| {
            steps.iter().filter(|(at, _)| *at <= commit).map(|(_, ratio)| ratio.ln()).sum()
        };
        Self {
            levels: (0..COMMITS).map(level).collect(),
            codes: vec![Code::Unknown; COMMITS],
            wrong: Vec::new(),
            noise: Normal::new(0.0, noise).unwrap(),
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            is_candidate: vec![true; COMMITS],
            builds: 0,
            timed_pairs: 0,
        }
    }

    fn search(&mut self) -> Findings {
        let is_candidate = self.is_candidate.clone();
        let question = Question {
            is_candidate,
            also_probed: Vec::new(),
            is_exhaustive: false,
            margin: 0.01,
            targets: 1,
        };
        Search::run(self, &question).unwrap()
    }
}

impl Measurer for Fake {
    fn build(&mut self, commits: &[usize]) -> Result<Vec<Code>> {
        self.builds += commits.len();
        Ok(commits.iter().map(|commit| self.codes[*commit].clone()).collect())
    }

    fn time(&mut self, pairs: &[Pair], _: Round) -> Result<Timings> {
        let mut timings = Timings::default();
        self.timed_pairs += pairs.len();
        for &pair @ [old, new] in pairs {
            assert!(pair.iter().all(|commit| self.codes[*commit] != Code::Faulty));
            let mut time =
                |commit: usize| self.levels[commit] + self.noise.sample(&mut self.random);
            let ratios: Vec<_> = (0..GENERATIONS).map(|_| time(new) - time(old)).collect();
            match pair.into_iter().find(|commit| self.wrong.contains(commit)) {
                Some(commit) => timings.faulty.push(commit),
                None => timings.ratios.push((pair, Estimate::of(&ratios).unwrap())),
            }
        }
        Ok(timings)
    }
}

fn pairs(findings: &Findings) -> Vec<Pair> {
    findings.steps.iter().map(|step| step.pair).collect()
}

#[test]
fn three_steps_are_named_exactly_and_their_intervals_hold_them() {
    for noise in [0.002, 0.01] {
        let (mut exact, mut covered, mut builds) = (0, 0, 0);
        for seed in 0..200 {
            let mut fake = Fake::new(&STEPS, noise, seed);
            let found = fake.search();
            exact += usize::from(
                pairs(&found) == STEPS.map(|(at, _)| [at - 1, at]) && found.creeps.is_empty(),
            );
            let holds = found
                .steps
                .iter()
                .zip(STEPS)
                .all(|(own, (_, ratio))| (own.interval[0]..own.interval[1]).contains(&ratio));
            covered += usize::from(holds);
            builds += fake.builds;
        }
        println!("noise {noise}: {exact} exact, {covered} covered, {} builds", builds / 200);
        assert!(
            exact >= 190 && covered >= 190 && builds / 200 < COMMITS / 4,
            "{noise}: {exact} {covered} {builds}"
        );
    }
}

#[test]
fn a_history_with_no_step_gets_none_however_noisy() {
    for noise in [0.002, 0.01, 0.03, 0.1] {
        let has_finding = |seed: &u64| {
            let found = Fake::new(&[], noise, *seed).search();
            !found.steps.is_empty() || !found.creeps.is_empty()
        };
        let false_alarms = (0..200).filter(has_finding).count();
        println!("noise {noise}: {false_alarms} false alarms");
        assert!(false_alarms <= 10, "{noise}: {false_alarms}");
    }
}

#[test]
fn steps_side_by_side_and_at_both_ends_are_told_apart() {
    let found = Fake::new(&[(1, 1.2), (70, 1.1), (71, 0.95), (199, 0.5)], 0.002, 1).search();
    assert_eq!(pairs(&found), [[0, 1], [69, 70], [70, 71], [198, 199]]);
    assert!((found.levels[&199] - (1.2_f64 * 1.1 * 0.95 * 0.5).ln()).abs() < 0.02);
}

#[test]
fn commits_that_do_not_work_are_stepped_over_and_hide_a_step_in_a_range() {
    let mut fake = Fake::new(&[(9, 1.1), (50, 1.1), (120, 1.1), (195, 1.1)], 0.002, 1);
    for commit in (0..5).chain(45..=52).chain(197..200) {
        fake.codes[commit] = Code::Faulty;
    }
    fake.wrong = vec![112, 116, 118, 120, 128];
    let found = fake.search();
    assert_eq!(pairs(&found), [[8, 9], [44, 53], [119, 121], [194, 195]]);
    assert!([45, 52, 120].iter().all(|commit| found.faulty.contains_key(commit)));

    fake.codes.fill(Code::Faulty);
    assert!(fake.search().levels.is_empty());
}

#[test]
fn a_slow_creep_is_one_finding_and_no_step() {
    let each: Vec<_> = (1..COMMITS).map(|commit| (commit, 1.0003)).collect();
    let found = Fake::new(&each, 0.002, 1).search();
    assert_eq!((found.steps.len(), found.creeps.len(), found.creeps[0].pair), (0, 1, [0, 199]));
    assert!((found.creeps[0].ratio - 1.0003_f64.powi(199)).abs() < 0.005);
}

#[test]
fn the_same_code_is_timed_once_and_a_reverted_step_is_found() {
    let mut fake = Fake::new(&[(100, 1.1), (103, 1.0 / 1.1)], 0.002, 1);
    fake.codes =
        fake.levels.iter().map(|level| Code::Known(format!("{:.3}", level.abs()))).collect();
    fake.is_candidate = (0..COMMITS).map(|commit| commit % 10 == 0 || commit == 103).collect();
    assert_eq!(pairs(&fake.search()), [[99, 100], [102, 103]]);
    assert_eq!(fake.timed_pairs, 4);
}

#[test]
fn a_step_is_found_at_a_commit_that_seemed_to_change_nothing() {
    let mut fake = Fake::new(&[(77, 1.1)], 0.002, 1);
    fake.is_candidate = (0..COMMITS).map(|commit| commit == 150).collect();
    assert_eq!(pairs(&fake.search()), [[76, 77]]);
}
