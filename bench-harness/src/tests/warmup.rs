use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use kernmark_results::stats;

use super::fake::{Fake, MS, is_near, median_ns, warns};
use crate::Warmup;

/// A workload whose time depends on its process's age in milliseconds, with a little noise.
fn aging(iteration_ns: f64, factor: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Fake {
    Fake::new(move |p| iteration_ns * factor(p.age_ns / MS) * (1.0 + 0.003 * p.normal()))
}

#[test]
fn a_flat_workload_warms_up_briefly_at_any_size() {
    for iteration_ns in [0.3, 40.0, 30e3, MS, 7.0 * MS, 40.0 * MS] {
        let row = aging(iteration_ns, |_| 1.0).row();
        assert!(
            row.warmup.steady && row.warmup.time_ns < 50.0 * MS,
            "{iteration_ns}: {:?}",
            row.warmup
        );
        assert!(is_near(median_ns(&row), iteration_ns, 0.01), "{iteration_ns}");
    }
}

#[test]
fn ramps_decays_and_plateaus_are_waited_out() {
    let courses: [fn(f64) -> f64; 7] = [
        |age| 1.0 + 0.5 * (1.0 - age / 300.0).max(0.0),
        |age| 1.0 + 0.1 * (1.0 - age / 1200.0).max(0.0),
        |age| 1.0 - 0.2 * (1.0 - age / 150.0).max(0.0),
        |age| 1.0 + 2.0 * (-age / 120.0).exp(),
        |age| if age < 25.0 { 3.0 } else { 1.0 },
        |age| if age < 220.0 { 1.06 } else { 1.0 },
        |age| if age < 450.0 { 1.4 } else { 1.0 },
    ];
    for (number, course) in courses.into_iter().enumerate() {
        for iteration_ns in [500.0, 0.2 * MS, MS, 12.0 * MS] {
            let row = aging(iteration_ns, course).row();
            let off = median_ns(&row) / iteration_ns;
            assert!(
                is_near(off, 1.0, 0.01) && row.warmup.steady,
                "{number} at {iteration_ns}: {off}"
            );
        }
    }
}

#[test]
fn a_workload_that_never_settles_is_capped_and_marked() {
    let row = aging(MS, |age| 1.0 + age / 5000.0).row();
    assert!(!row.warmup.steady && warns(&row, "not-steady"));
    assert!(row.warmup.time_ns < 3.1e9);
}

#[test]
fn a_fixed_warm_up_is_obeyed_and_the_drift_that_it_leaves_is_marked() {
    let mut fake = aging(MS, |age| 1.0 + 0.5 * (1.0 - age / 300.0).max(0.0));
    fake.options.warmup = Warmup::Iterations(7);
    let row = fake.row();
    assert_eq!((row.warmup.iterations, row.warmup.steady), (7, false));
    fake.options.warmup = Warmup::Time(Duration::from_millis(400));
    let row = fake.row();
    assert!(row.warmup.steady && is_near(row.warmup.time_ns, 400.0 * MS, 0.02));
}

#[test]
fn a_kernel_that_is_slow_only_at_first_still_gets_its_samples() {
    let slow_at_first = Fake::new(|p| if p.batches < 3 { 400.0 * MS } else { 0.1 * MS }).row();
    let flat = Fake::new(|_| 0.1 * MS).row();
    assert!(is_near(median_ns(&slow_at_first), 0.1 * MS, 0.01));
    assert!(slow_at_first.time.unwrap().iterations >= flat.time.unwrap().iterations / 3);
    assert!(is_near(slow_at_first.first_run_ns.unwrap(), 400.0 * MS, 0.01));
}

#[test]
fn a_change_in_the_machine_during_the_pilot_lengthens_no_warm_up() {
    let row = Fake::new(|p| MS * if p.now_ns < 200.0 * MS { 1.3 } else { 1.0 }).row();
    assert!(row.warmup.steady && row.warmup.time_ns < 20.0 * MS && row.samples.len() == 8);
}

/// Real series: an RTX 3090 that rests on a plateau, an A100 that starts fast, an AMD card that is flat.
#[test]
fn real_drifts_are_left_out_or_marked() {
    let Some(folder) = std::env::var_os("KERNMARK_TRACES").map(PathBuf::from) else {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "KERNMARK_TRACES is not set");
        return std::io::stderr()
            .write_all(b"SKIP real drifts: KERNMARK_TRACES is not set\n")
            .unwrap();
    };
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let trtexec = |run: &str| -> Vec<f64> {
        let text = read(&format!("trtexec/{run}-resnet-fp32/resnet.onnx.engine.timing.json"));
        let records: Vec<serde_json::Value> = serde_json::from_str(&text).unwrap();
        records.iter().map(|record| record["computeMs"].as_f64().unwrap() * MS).collect()
    };
    let csv = read("rocprof-v1/laplacian/results.csv");
    let last_column = csv
        .lines()
        .filter(|line| line.contains("laplacian_kernel"))
        .filter_map(|line| line.rsplit(',').next()?.trim().parse().ok());
    for (series, is_flat) in
        [(trtexec("rtx3090"), false), (trtexec("a100"), false), (last_column.collect(), true)]
    {
        let half = series.len() / 2;
        let settled = stats::median(&series[half..]);
        // Each process replays the series, and then its later half over and over.
        let at = move |batch: usize| series[if batch < half { batch } else { half + batch % half }];
        let row = Fake::new(move |process| at(process.batches)).row();
        let is_right = is_near(median_ns(&row), settled, 0.01);
        assert!(is_right || !row.warmup.steady, "{} against {settled}", median_ns(&row));
        assert!(!is_flat || is_right && row.warmup.steady && row.warmup.time_ns < 50.0 * MS);
    }
}

#[test]
fn a_fixed_warm_up_is_steady_if_it_outlasts_the_settling_and_only_then() {
    let is_steady = |mut fake: Fake, milliseconds| {
        fake.options.warmup = Warmup::Time(Duration::from_millis(milliseconds));
        fake.row().warmup.steady
    };
    assert!(is_steady(aging(MS, |age| 1.0 + (1.0 - age / 5000.0).max(0.0)), 10_000));
    assert!(!is_steady(aging(MS, |age| if age < 400.0 { 1.4 } else { 1.0 }), 20));
}
