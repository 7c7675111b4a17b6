use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use criterion::Criterion;
use kernmark::ElementType::F32;
use kernmark::{Buffer, Workload};
use serde_json::{Value, json};

fn criterion(folder: &Path) -> Criterion {
    let brief = Duration::from_millis(20);
    let quick = Criterion::default()
        .warm_up_time(brief)
        .measurement_time(brief)
        .sample_size(10)
        .nresamples(1001);
    quick.without_plots().output_directory(folder)
}

fn copies() -> Workload {
    Workload::new("copy")
        .axis("n", [256])
        .bytes("8 * n")
        .buffer("x", Buffer::input(F32, ["n"]))
        .buffer("y", Buffer::output(F32, ["n"]))
        .reference("whole")
        .closure("whole", ["x", "y"], |x: &[f32], y: &mut [f32]| y.copy_from_slice(x))
}

fn saved(folder: &Path, id: &str, baseline: &str) -> Option<Value> {
    serde_json::from_slice(
        &std::fs::read(folder.join(id).join(baseline).join("benchmark.json")).ok()?,
    )
    .ok()
}

#[test]
fn each_right_target_is_a_benchmark_with_its_throughput_and_a_wrong_one_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let workload = copies()
        .closure("short", ["x", "y"], |x: &[f32], y: &mut [f32]| y[1..].copy_from_slice(&x[1..]))
        .closure("looped", ["x", "y"], |x: &[f32], y: &mut [f32]| {
            y.iter_mut().zip(x).for_each(|(y, x)| *y = *x)
        });
    let mut criterion = criterion(folder.path()).save_baseline("kept".into());
    let error = kernmark::criterion::group(&mut criterion, &workload).unwrap_err().to_string();
    assert!(
        error.contains("short") && error.contains("wrong") && !error.contains("looped"),
        "{error}"
    );
    let of = |variant: &str| saved(folder.path(), &format!("copy/{variant}@cpu-ref/n=256"), "kept");
    assert_eq!(of("looped").unwrap()["throughput"], json!({ "Bytes": 2048 }));
    assert!(of("whole").is_some() && of("short").is_none());
}

#[test]
fn a_target_that_the_filter_leaves_out_is_never_run() {
    let (folder, calls) = (tempfile::tempdir().unwrap(), Arc::new(AtomicU64::new(0)));
    let counter = Arc::clone(&calls);
    let workload = copies().closure("counted", ["x", "y"], move |x: &[f32], y: &mut [f32]| {
        counter.fetch_add(1, Relaxed);
        y.copy_from_slice(x);
    });
    kernmark::criterion::group(&mut criterion(folder.path()).with_filter("whole"), &workload)
        .unwrap();
    assert_eq!(calls.load(Relaxed), 0);
    kernmark::criterion::group(&mut criterion(folder.path()).with_filter("counted"), &workload)
        .unwrap();
    assert!(calls.load(Relaxed) > 10);
}

#[test]
fn a_target_that_gains_from_repeats_is_timed_on_new_values() {
    let folder = tempfile::tempdir().unwrap();
    let last = std::sync::Mutex::new(Vec::new());
    let workload = copies().closure("kept", ["x", "y"], move |x: &[f32], y: &mut [f32]| {
        if std::mem::replace(&mut *last.lock().unwrap(), x.to_vec()) != x {
            std::thread::sleep(Duration::from_millis(1));
        }
        y.copy_from_slice(x);
    });
    kernmark::criterion::group(&mut criterion(folder.path()).with_filter("kept"), &workload)
        .unwrap();
    let path = folder.path().join("copy/kept@cpu-ref/n=256/new/estimates.json");
    let estimates: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(estimates["median"]["point_estimate"].as_f64() > Some(1e6), "{estimates}");
}
