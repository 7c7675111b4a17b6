use std::time::Duration;

use kernmark_results::{Results, StopRule, Verdict, compare};

use super::fake::{Fake, MS, Process};
use crate::Sweeping;

fn stops(results: &Results) -> Vec<(usize, StopRule)> {
    results.results.iter().map(|row| (row.samples.len(), row.stopped_by.unwrap())).collect()
}

/// A variant's name is its time, and its processes differ by so much.
fn named_times(spread: f64) -> Fake {
    Fake::new(move |own| MS * own.variant.parse::<f64>().unwrap() * (spread * own.luck).exp())
}

/// Skewed batches, skewed processes, and a machine whose speed changes every few hundred milliseconds.
fn rough(process: &mut Process) -> f64 {
    let level = [1.0, 1.4, 1.1, 1.0, 1.8][(process.now_ns / (370.0 * MS)) as usize % 5];
    level * (0.02 * (0.4 * process.luck).exp() / 0.4).exp() * (1.0 + 0.01 * process.normal().exp())
}

#[test]
fn the_interval_holds_the_truth_95_times_in_100_whenever_it_stops() {
    let (mut held, mut lengths) = (0, std::collections::BTreeSet::new());
    for (seed, truth) in (0..).zip([1.0, 1.01, 1.03, 0.9]) {
        let mut fake = Fake::new(move |own| {
            6.0 * MS * rough(own) * if own.variant == "new" { truth } else { 1.0 }
        });
        (fake.options.seed, fake.cases) = (seed, 2500);
        let results = fake.run(&["old", "new"]);
        let intervals = results.comparisons.iter().map(|own| own.interval.unwrap());
        let own = intervals.filter(|[low, high]| (*low..*high).contains(&truth)).count();
        assert!(own >= 2375, "{own} of 2500 at {truth}");
        held += own;
        lengths.extend(stops(&results).iter().map(|own| own.0));
    }
    assert!(held < 9950 && lengths.len() >= 5, "{held} {lengths:?}");
}

#[test]
fn a_decided_target_stops_while_an_open_one_goes_on_with_the_baseline() {
    let mut fake = named_times(0.02);
    fake.cases = 20;
    let all = stops(&fake.run(&["1", "1.035", "3"]));
    for case in all.chunks(3) {
        assert_eq!((case[2], case[0].0), ((4, StopRule::Decided), case[1].0));
    }
    assert!(all.chunks(3).filter(|case| case[1].0 > 8).count() >= 15, "{all:?}");
}

#[test]
fn a_small_change_among_noisy_processes_is_found_without_more_time() {
    let mut fake = named_times(0.02);
    fake.cases = 200;
    let found = fake.run(&["1", "1.05"]).comparisons;
    assert!(found.iter().filter(|own| own.verdict == Verdict::Slower).count() >= 195);
}

#[test]
fn slow_targets_go_on_past_their_budget_only_for_a_large_change() {
    let mut fake = named_times(0.08);
    fake.cases = 40;
    let found = fake.run(&["1000", "1400"]).comparisons;
    assert!(found.iter().filter(|own| own.verdict == Verdict::Slower).count() >= 35);
    let same = stops(&fake.run(&["1000", "1000.0"]));
    assert!(same.iter().filter(|own| own.0 == 3).count() >= 70, "{same:?}");
}

#[test]
fn each_rule_is_recorded() {
    let rules = |fake: &Fake, variants: &[&str]| stops(&fake.run(variants));
    assert_eq!(rules(&named_times(0.001), &["1", "1.0"]), [(4, StopRule::Decided); 2]);
    assert_eq!(rules(&named_times(0.001), &["1"]), [(8, StopRule::Planned)]);
    let mut noisy = named_times(0.03);
    noisy.cases = 60;
    let found: Vec<_> = rules(&noisy, &["1", "1.01"]).iter().map(|own| own.1).collect();
    assert!(found.contains(&StopRule::Futile) && found.contains(&StopRule::Cap));
    let mut fake = named_times(0.001);
    fake.options.time = Some(Duration::from_secs(3));
    assert_eq!(rules(&fake, &["1", "2"]), [(12, StopRule::Time); 2]);
    (fake.options.time, fake.options.count) = (None, Some(5));
    assert_eq!(rules(&fake, &["1"]), [(1, StopRule::Count)]);
}

#[test]
fn the_two_fastest_go_on_until_they_are_told_apart() {
    let mut fake = named_times(0.02);
    fake.cases = 20;
    let all = stops(&fake.run(&["5", "1", "1.04"]));
    assert!(all.chunks(3).all(|case| case[0].0 >= case[1].0), "the baseline stays");
    assert!(all.chunks(3).filter(|case| case[1].0 > 4).count() >= 15, "{all:?}");
}

#[test]
fn under_a_gate_a_comparison_goes_on_until_the_gate_can_decide_it() {
    let mut fake = named_times(0.01);
    fake.cases = 100;
    let gate = fake
        .run_with(&["1", "1.1"], false, &Sweeping { is_gated: true, ..Sweeping::default() })
        .gate;
    assert_eq!(gate.unwrap().regressions.len(), 100);
}

#[test]
fn runs_that_stopped_early_are_compared_soundly() {
    let run = |seed| {
        let mut fake = named_times(0.03);
        (fake.options.seed, fake.cases) = (seed, 500);
        fake.run(&["4", "4.8"])
    };
    let same = compare(&run(1), &run(2), 0.0).comparisons;
    let misses = same.iter().filter(|own| own.verdict != Verdict::Inconclusive).count();
    assert!(same.len() == 1000 && misses <= 50, "{misses}");
}

#[test]
fn one_figure_over_twelve_shapes_finds_a_small_change_and_seldom_a_false_one() {
    let verdict = |seed, variant| {
        let mut fake = named_times(0.025);
        (fake.options.seed, fake.cases) = (seed, 12);
        let results = fake.run(&["4", variant]);
        let worst = results.comparisons.iter().max_by(|a, b| a.ratio.total_cmp(&b.ratio)).unwrap();
        let [overall] = &results.overall[..] else { panic!("{:?}", results.overall) };
        assert_eq!((overall.cases, &overall.worst), (12, &worst.candidate));
        overall.verdict
    };
    let is_change = |own: &Verdict| matches!(own, Verdict::Faster | Verdict::Slower);
    assert!((0..40).map(|seed| verdict(seed, "4.0")).filter(is_change).count() <= 1);
    assert!((0..40).filter(|seed| verdict(*seed, "4.12") == Verdict::Slower).count() >= 38);
}
