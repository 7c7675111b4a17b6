use std::time::Duration;

use kernmark_results::judge::gate;
use kernmark_results::{Comparison, Verdict, compare, stats};

use super::fake::{Fake, MS, Process, is_near, median_ns, warns};

fn is_change(comparison: &&Comparison) -> bool {
    matches!(comparison.verdict, Verdict::Faster | Verdict::Slower)
}

/// A factor whose median is 1: each process has its own mean, neighbouring batches are alike, and a
/// few are outliers.
fn noise(process: &mut Process) -> f64 {
    let outlier = if process.chance(0.005) { 5.0 } else { 1.0 };
    (0.03 * process.luck + 0.01 * process.wander).exp() * outlier
}

fn scaled(process: &Process, factor: f64) -> f64 {
    if process.variant == "new" { factor } else { 1.0 }
}

#[test]
fn intervals_cover_the_truth_as_often_as_they_claim() {
    let mut fake = Fake::new(|process| 4.0 * MS * scaled(process, 1.05) * noise(process));
    fake.cases = 1500;
    let results = fake.run(&["old", "new"]);
    let coverage = |intervals: Vec<[f64; 2]>, truth: f64| {
        assert_eq!(intervals.len(), 1500);
        intervals.iter().filter(|[low, high]| (*low..*high).contains(&truth)).count() as f64
            / 1500.0
    };
    let ratios = coverage(results.comparisons.iter().filter_map(|c| c.interval).collect(), 1.05);
    let olds = results.results.iter().filter(|row| row.variant == "old");
    let times = coverage(olds.filter_map(|row| row.time.as_ref()?.interval_ns).collect(), 4.0 * MS);
    assert!(
        (0.95..=0.995).contains(&ratios) && (0.95..=0.995).contains(&times),
        "{ratios} {times}"
    );
}

#[test]
fn a_machine_that_slows_to_half_speed_changes_no_verdict_in_either_order() {
    for (seed, order) in (0..40).zip([["a", "b"], ["b", "a"]].into_iter().cycle()) {
        let span_ns = [1e9, 2e9, 4e9, 8e9][seed as usize / 2 % 4];
        let mut fake = Fake::new(move |process| {
            0.3 * MS
                * (1.0 + (process.now_ns / span_ns).min(1.0))
                * (1.0 + 0.005 * process.normal())
        });
        fake.options.seed = seed;
        let results = fake.run(&order);
        assert_eq!(results.comparisons.iter().filter(is_change).count(), 0, "seed {seed}");
        assert!(is_near(results.comparisons[0].ratio, 1.0, 0.005), "seed {seed}");
    }
}

#[test]
fn a_gate_over_a_hundred_unchanged_cases_seldom_trips_and_finds_one_that_changed() {
    let mut fake = Fake::new(|process| 10.0 * MS * noise(process));
    fake.cases = 4000;
    let unchanged = fake.run(&["old", "new"]).comparisons;
    let trips =
        |margin| unchanged.chunks(100).filter(|cases| gate(cases, &[], margin).tripped).count();
    assert!(trips(0.01) <= 2 && trips(0.0) <= 2, "{} and {} of 40", trips(0.01), trips(0.0));
    assert!(unchanged.iter().filter(is_change).count() > 4, "uncorrected, more would trip");

    let mut changed = Fake::new(|process| 10.0 * MS * scaled(process, 1.3) * noise(process));
    changed.options.time = Some(Duration::from_secs(1));
    let slower = changed.run(&["old", "new"]);
    let found = gate(&[&unchanged[1..100], &slower.comparisons].concat(), &[], 0.01);
    assert_eq!(
        (found.judged, found.regressions),
        (100, vec![slower.comparisons[0].candidate.clone()])
    );
}

#[test]
fn a_gate_with_nothing_to_judge_trips() {
    assert!(gate(&[], &[], 0.01).tripped);
}

#[test]
fn skew_two_peaks_and_huge_outliers_are_no_change_but_a_tenth_more_is() {
    let mut fake = Fake::new(|process| {
        let peak = if process.chance(0.3) { 1.6 } else { 1.0 };
        let outlier = if process.chance(0.003) { 100.0 } else { 1.0 };
        0.1 * MS * peak * outlier * (1.0 + 0.02 * process.normal().exp()) * scaled(process, 1.1)
    });
    fake.cases = 20;
    let results = fake.run(&["old", "same", "new"]);
    for pair in results.comparisons.chunks(2) {
        assert!(!is_change(&&pair[0]) && pair[1].verdict == Verdict::Slower, "{pair:?}");
    }
    assert!(results.results.iter().all(|row| warns(row, "two-modes")));
}

#[test]
fn each_verdict_follows_the_margin() {
    let verdict = |factor, margin| {
        let mut fake = Fake::new(move |p| MS * scaled(p, factor) * (1.0 + 0.001 * p.luck));
        fake.options.margin = margin;
        fake.run(&["old", "new"]).comparisons[0].verdict
    };
    assert_eq!(verdict(1.03, 0.01), Verdict::Slower);
    assert_eq!(verdict(0.97, 0.01), Verdict::Faster);
    assert_eq!(verdict(1.03, 0.05), Verdict::Equivalent);
    assert_eq!(verdict(1.0, 0.00001), Verdict::Inconclusive);
}

#[test]
fn the_time_that_an_inconclusive_verdict_asks_for_mostly_settles_it() {
    let mut fake = Fake::new(|process| 4.0 * MS * scaled(process, 1.025) * noise(process));
    fake.cases = 40;
    let first = fake.run(&["old", "new"]).comparisons;
    let asked = first.iter().filter(|c| is_near(c.ratio, 1.025, 0.005)).filter_map(|c| c.settle_ns);
    fake.options.time =
        Some(Duration::from_nanos(stats::median(&asked.collect::<Vec<_>>()) as u64));
    let slower = |all: &[Comparison]| all.iter().filter(|c| c.verdict == Verdict::Slower).count();
    let second = fake.run(&["old", "new"]).comparisons;
    assert!(
        slower(&first) < 25 && slower(&second) >= 30,
        "{} then {}",
        slower(&first),
        slower(&second)
    );
}

/// A fifth quicker on most calls, and twice as slow over all.
fn amortised(process: &mut Process, every: usize, is_random: bool) -> f64 {
    let is_due = match is_random {
        true => process.chance(1.0 / every as f64),
        false => process.batches % every == every - 1,
    };
    0.8 + if is_due { 1.2 * every as f64 } else { 0.0 }
}

#[test]
fn a_cost_that_comes_back_is_in_the_time_the_verdict_and_the_gate() {
    for (every, is_random) in [(8, false), (64, false), (1000, false), (64, true), (1000, true)] {
        let mut fake = Fake::new(move |process| {
            let own =
                if process.variant == "new" { amortised(process, every, is_random) } else { 1.0 };
            0.025 * MS * noise(process) * own
        });
        fake.cases = 40;
        let results = fake.run(&["old", "new"]);
        let slower =
            results.comparisons.iter().filter(|own| own.verdict == Verdict::Slower).count();
        assert!(slower >= 39, "every {every}, {is_random}: {slower}");
        assert!(gate(&results.comparisons[..1], &[], 0.01).tripped);
        let new = &results.results[1];
        assert!(is_near(median_ns(new), 0.05 * MS, 0.3), "every {every}: {}", median_ns(new));
        assert!(warns(new, "recurring-cost") && !warns(&results.results[0], "recurring-cost"));
    }
}

#[test]
fn tuning_is_not_misled_by_configurations_that_pay_a_cost_now_and_then() {
    let names: Vec<_> = (0..14).map(|number| number.to_string()).collect();
    let fake = Fake::new(|process| {
        let own = match process.variant.parse().unwrap() {
            0 => 3.0,
            13 => 1.0,
            _ => amortised(process, 500, false),
        };
        0.025 * MS * own * (1.0 + 0.002 * process.normal())
    });
    let results = fake.run_as_configurations(&names.iter().map(|name| &**name).collect::<Vec<_>>());
    assert!(results.sweep.best[0].id.contains("13"), "{}", results.sweep.best[0].id);
}

#[test]
fn stalls_that_fall_on_both_sides_are_no_cost_of_either() {
    let mut fake = Fake::new(|process| {
        let stall_ns = if process.chance(0.01) { 4.0 * MS } else { 0.0 };
        0.1 * MS * (1.0 + 0.001 * process.normal()) + stall_ns
    });
    fake.cases = 400;
    let results = fake.run(&["old", "new"]);
    assert!(results.comparisons.iter().filter(is_change).count() <= 10);
}

#[test]
fn a_baseline_serves_every_group_and_has_one_row() {
    let names: Vec<_> = (10..30).map(|percent| percent.to_string()).collect();
    let fake =
        Fake::new(|p| 0.1 * MS * p.variant.parse::<f64>().unwrap() * (1.0 + p.now_ns / 100e9));
    let results = fake.run(&names.iter().map(|name| &**name).collect::<Vec<_>>());
    assert_eq!((results.results.len(), results.comparisons.len()), (20, 19));
    for (comparison, name) in results.comparisons.iter().zip(&names[1..]) {
        assert!(
            is_near(comparison.ratio, name.parse::<f64>().unwrap() / 10.0, 0.002),
            "{comparison:?}"
        );
    }
}

#[test]
fn stored_runs_are_judged_by_their_spread_between_processes() {
    let run = |seed, factor: f64| {
        let mut fake = Fake::new(move |process| 4.0 * MS * factor * noise(process));
        (fake.options.seed, fake.cases) = (seed, 200);
        fake.run(&["only"])
    };
    let old = run(1, 1.0);
    let same = compare(&old, &run(2, 1.0), 0.0).comparisons;
    assert!((1..=18).contains(&same.iter().filter(is_change).count()));
    let slower = compare(&old, &run(3, 1.2), 0.01).comparisons;
    assert_eq!(slower.iter().filter(|c| c.verdict == Verdict::Slower).count(), 200);
}

#[test]
fn a_cache_that_takes_several_passes_to_warm_again_changes_no_time_and_no_verdict() {
    for seed in 0..5 {
        // Whose data the cache holds, and that target's passes since another's.
        let cache = std::sync::Mutex::new((String::new(), 0));
        let mut fake = Fake::new(move |process| {
            let (owner, passes) = &mut *cache.lock().unwrap();
            *passes = if *owner == process.variant { *passes + 1 } else { 0 };
            owner.clone_from(&process.variant);
            let slowness = [4.5, 3.5, 2.0, 1.3, 1.1].get(*passes).unwrap_or(&1.0);
            0.16 * MS * slowness * (1.0 + 0.02 * process.normal())
        });
        fake.options.seed = seed;
        let results = fake.run(&["a", "b", "c"]);
        assert_eq!(results.comparisons.iter().filter(is_change).count(), 0, "seed {seed}");
        let is_warm = |row| is_near(median_ns(row), 0.16 * MS, 0.02);
        assert!(results.results.iter().all(is_warm), "seed {seed}");
    }
}
