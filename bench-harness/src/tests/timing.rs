use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use kernmark_core::Cache;
use kernmark_results::{Clock, Status, Verdict};

use super::fake::{Fake, MS, is_near, median_ns, warns};
use crate::Warmup;

#[test]
fn short_iterations_are_batched_and_have_no_percentiles() {
    let short = Fake::new(|_| 3.0).row().time.unwrap();
    assert!(short.batch as f64 * 3.0 > 100.0 * 40.0 && short.percentiles.is_none());
    assert!(is_near(short.median_ns, 3.0, 0.002));
    let long = Fake::new(|_| MS).row().time.unwrap();
    assert!(long.batch == 1 && is_near(long.percentiles.unwrap().p99_ns, MS, 0.001));
}

#[test]
fn a_count_is_exact_in_one_process_and_gives_no_verdict() {
    let mut fake = Fake::new(|_| 200.0);
    (fake.options.count, fake.options.warmup) = (Some(30_001), Warmup::Iterations(5));
    let results = fake.run(&["a", "b"]);
    assert_eq!(fake.processes.load(Ordering::Relaxed), 2);
    for row in &results.results {
        let time = row.time.as_ref().unwrap();
        assert_eq!(
            (time.iterations, time.batch, time.interval_ns, row.warmup.iterations),
            (30_001, 1, None, 5)
        );
        assert!(warns(row, "too-short"));
    }
    assert_eq!(
        (results.comparisons[0].interval, results.comparisons[0].verdict),
        (None, Verdict::Inconclusive)
    );
}

#[test]
fn a_time_budget_is_spent_on_each_target_and_buys_more_processes() {
    let mut fake = Fake::new(|p| if p.variant == "slow" { 20.0 * MS } else { 900.0 });
    for (seconds, processes) in [(1, 8), (8, 32)] {
        fake.options.time = Some(Duration::from_secs(seconds));
        for row in fake.run(&["slow", "fast"]).results {
            let time = row.time.unwrap();
            assert!(is_near(time.mean_ns * time.iterations as f64, seconds as f64 * 1e9, 0.1));
            assert!(row.samples.len() >= processes);
        }
    }
}

#[test]
fn a_slow_target_still_gets_three_processes() {
    assert_eq!(Fake::new(|_| 5000.0 * MS).row().samples.len(), 3);
}

#[test]
fn a_machine_that_slows_down_after_the_pilot_gets_fewer_rounds_that_still_pair_up() {
    let fake = Fake::new(|process| {
        let slowdown = if process.now_ns > 800.0 * MS { 100.0 } else { 1.0 };
        0.2 * MS * slowdown * (0.1 * process.normal()).exp()
    });
    let results = fake.run(&["a", "b"]).results;
    let rounds = |row: usize| {
        Vec::from_iter(results[row].samples.iter().map(|own| own.readings().slices.len()))
    };
    assert_eq!(rounds(0), rounds(1));
    assert!(2 * rounds(0).last().unwrap() < rounds(0)[0], "{:?}", rounds(0));
}

#[test]
fn cold_iterations_are_never_batched() {
    let mut fake = Fake::new(|_| 5000.0);
    fake.options.cache = Cache::Cold;
    let row = fake.row();
    assert_eq!((row.cache, row.time.unwrap().batch), (Cache::Cold, 1));
}

#[test]
fn processes_that_differ_widely_are_called_noisy() {
    assert!(warns(&Fake::new(|p| MS * (0.3 * p.luck).exp()).row(), "noisy"));
    let quiet = Fake::new(|p| MS * (0.003 * p.luck).exp()).row();
    assert!(
        quiet.warnings.iter().all(|warning| warning.code == "frequency-scaling"),
        "{:?}",
        quiet.warnings
    );
}

#[test]
fn a_few_bad_stamps_are_dropped_and_counted() {
    let mut fake = Fake::new(|_| 0.1 * MS);
    fake.stamp =
        Some(Arc::new(|p| [None, Some(50.0)].get(p.batches % 50).copied().unwrap_or(Some(0.5))));
    let row = fake.row();
    let (device, host) = (row.time.as_ref().unwrap(), row.host_time.as_ref().unwrap());
    assert!(device.clock == Clock::Device && is_near(device.max_ns, 0.05 * MS, 0.001));
    let counted = format!("{} of {} device", host.iterations - device.iterations, host.iterations);
    assert!(
        row.warnings.iter().any(|w| w.code == "bad-timestamps" && w.message.starts_with(&counted))
    );
}

#[test]
fn a_broken_device_clock_falls_back_to_the_hosts_and_takes_the_ratio_with_it() {
    let mut fake = Fake::new(|_| MS);
    fake.stamp = Some(Arc::new(|p| (p.variant != "broken").then_some(0.5)));
    let results = fake.run(&["base", "sound", "broken"]);
    let broken = &results.results[2];
    assert!(is_near(median_ns(broken), MS, 0.001) && warns(broken, "bad-timestamps"));
    let compared: Vec<_> = results.comparisons.iter().map(|c| (c.clock, c.verdict)).collect();
    assert_eq!(
        compared,
        [(Clock::Device, Verdict::Equivalent), (Clock::Host, Verdict::Equivalent)]
    );
}

#[test]
fn a_panic_costs_its_own_row_and_no_figure_is_ever_not_a_number() {
    let fake = Fake::new(|p| match &*p.variant {
        "panics" if p.batches > 20 => panic!("out of range"),
        "free" => 0.0,
        _ => MS,
    });
    let results = fake.run(&["base", "panics", "free"]);
    let statuses: Vec<_> = results.results.iter().map(|row| row.status).collect();
    assert_eq!(statuses, [Status::Ok, Status::Crashed, Status::Ok]);
    assert!(results.results[1].reason.as_ref().unwrap().contains("out of range"));
    assert!(warns(&results.results[2], "too-short"));
    let printed = format!("{:?} {:?}", results.comparisons, results.results[2].time);
    assert!(!printed.contains("NaN") && !printed.contains("inf"), "{printed}");
}
