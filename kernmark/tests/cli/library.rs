//! Programs and files of the first release, which every later one must still take. Add to these
//! tests; never change one so that it passes.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kernmark::ElementType::{F32, I32, U32};
use kernmark::{
    Buffer, Cache, Clock, ErrorKind, LaunchMode, Level, Logger, Options, ProfileSummary, Record,
    Results, SpanKind, Status, Step, Verification, Warmup, Workload,
};
use serde_json::Value;

use crate::support::*;

fn quick() -> Options {
    let mut options = Options::default();
    (options.count, options.warmup, options.backends) =
        (Some(4), Warmup::Iterations(1), vec!["cpu-ref".into()]);
    options
}

fn scale(factor: f32, x: &[f32], y: &mut [f32]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y = factor * x);
}

fn buffers() -> Workload {
    Workload::new("scale")
        .axis("n", [64])
        .buffer("x", Buffer::input(F32, ["n"]).normal(0, 1))
        .buffer("y", Buffer::output(F32, ["n"]))
}

fn scaling() -> Workload {
    buffers().reference("plain").closure("plain", ["2.0", "x", "y"], scale)
}

#[test]
fn a_builder_says_what_a_manifest_says() {
    let code = "void k(unsigned n, const float *x, float *y) { for (unsigned i = 0; i < n; i++) y[i] = TWO * x[i] + (STEP == 8); }";
    let kernel = Step::new("k")
        .code("c", code)
        .scalar(U32, "n")
        .buffer("x")
        .buffer("y")
        .define("TWO", 2)
        .define("STEP", "step");
    let kernel = kernel.flag("-O2").threads(1).groups([1]).size(["n"]).shared_bytes(0);
    let workload = scaling()
        .axis("step", [1, 3, 8])
        .only_where("n % step == 0")
        .bytes("8 * n")
        .flops("n")
        .rtol(1e-6)
        .atol(0.0);
    let mut options = quick();
    (options.profile, options.cache, options.launch) = (true, Cache::Warm, LaunchMode::Single);
    (options.timeout, options.seed) = (Duration::from_secs(30), 7);
    let found = kernmark::run(&[workload.variant("c", [kernel])], &options).unwrap();

    let outline: Vec<_> =
        found.results.iter().map(|row| (&*row.id, row.status, row.verification)).collect();
    assert_eq!(
        outline,
        [
            ("scale[n=64]/plain@cpu-ref", Status::Ok, Verification::Reference),
            ("scale[n=64]/c[step=1]@cpu-ref", Status::Ok, Verification::Passed),
            ("scale[n=64]/c[step=8]@cpu-ref", Status::Wrong, Verification::Failed),
        ]
    );
    let row = &found.results[1];
    let (time, throughput) = (row.time.as_ref().unwrap(), row.throughput.as_ref().unwrap());
    assert_eq!((time.clock, time.iterations, row.samples[0].timed().count()), (Clock::Host, 4, 4));
    assert!((throughput.bytes_per_second.unwrap() * time.median_ns / 512e9 - 1.0).abs() < 1e-9);
    assert!(!row.spans.is_empty() && row.spans.iter().all(|span| span.kind == SpanKind::Dispatch));
    let summary = ProfileSummary::new("c", &row.layers).to_string();
    assert!(
        summary.lines().any(|line| line.split_whitespace().take(2).eq(["0", "k"])),
        "{summary}"
    );
    assert_eq!((&found.comparisons[0].candidate, found.environment.seed), (&row.id, 7));

    let folder = Folder::new();
    found.save(folder.path("saved.json")).unwrap();
    assert_eq!(Results::load(folder.path("saved.json")).unwrap().results[1].id, row.id);
}

#[test]
fn a_manifest_takes_closures_as_further_variants_and_a_model_runs() {
    let saxpy = |x: &[f32], y: &mut [f32]| y.iter_mut().zip(x).for_each(|(y, x)| *y += 2.0 * x);
    let mut options = quick();
    options.axes.insert("n".into(), vec![100]);
    let found = kernmark::run(
        &[Workload::file("tests/cases/saxpy.toml").closure("rust", ["x", "y"], saxpy)],
        &options,
    )
    .unwrap();
    assert_eq!(
        found.results.last().map(|row| (&*row.variant, row.verification)),
        Some(("rust", Verification::Passed))
    );
    let found =
        kernmark::run(&[Workload::new("encoder").model(example("model/encoder.onnx"))], &quick())
            .unwrap();
    assert_eq!(found.results[0].status, Status::Ok);
}

#[test]
fn a_closure_that_panics_fails_its_own_row() {
    let workload =
        scaling().closure("past", ["x", "y"], |x: &[f32], y: &mut [f32]| y[0] = x[x.len() * 2]);
    let found = kernmark::run(&[workload], &quick()).unwrap();
    assert_eq!((found.results[0].status, found.results[1].status), (Status::Ok, Status::Crashed));
    assert_has(found.results[1].reason.as_ref().unwrap(), "index out of bounds");
}

#[test]
fn mistakes_in_a_workload_are_errors_that_name_them() {
    for (workload, parts) in [
        (buffers(), ["scale", "no variant"]),
        (scaling().closure("wide", ["x", "y"], |_: &[f64], _: &mut [f32]| ()), ["`x`", "f64"]),
        (scaling().closure("lost", ["z"], |_: &[f32]| ()), ["no buffer", "`z`"]),
        (scaling().closure("plain", [], || ()), ["plain", "twice"]),
        (scaling().buffer("x", Buffer::scratch(I32, [1]).constant(0)), ["`x`", "twice"]),
        (scaling().buffer("z", Buffer::inout(F32, ["m"]).uniform(0, 1)), ["`m`", "axis"]),
    ] {
        let error = kernmark::run(&[workload], &quick()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        parts.iter().for_each(|part| assert_has(&error.to_string(), part));
    }
}

#[test]
fn a_logger_of_ones_own_gets_the_levels_that_it_wants() {
    struct Kept(Level, Mutex<Vec<Level>>);
    impl Logger for Kept {
        fn enabled(&self, level: Level) -> bool {
            level == self.0
        }
        fn log(&self, record: &Record<'_>) {
            assert!(!record.message.to_string().is_empty());
            self.1.lock().unwrap().push(record.level);
        }
    }
    let logger = Arc::new(Kept(Level::Info, Mutex::default()));
    kernmark::run_with_logger(&[scaling()], &quick(), logger.clone()).unwrap();
    let levels = logger.1.lock().unwrap();
    assert!(!levels.is_empty() && levels.iter().all(|level| *level == Level::Info));
}

#[test]
fn a_verdict_within_one_process_says_so() {
    let mut options = Options::default();
    options.time = Some(Duration::from_millis(20));
    let found =
        kernmark::run(&[scaling().closure("same", ["2.0", "x", "y"], scale)], &options).unwrap();
    let warnings = found.results[1].warnings.iter().chain(&found.comparisons[0].warnings);
    assert!(warnings.into_iter().any(|warning| warning.code == "in-process"));
}

#[test]
fn stored_runs_and_traces_are_plain_values() {
    use kernmark::trace::{Filter, Summary, Trace};
    let run = Results::load("tests/schema-1/kernels.json").unwrap();
    assert_eq!(run.comparisons[0].verdict, kernmark::Verdict::Slower);
    let again = kernmark::compare(&run, &run, 0.01);
    assert!(again.comparisons.len() == 2 && again.comparisons.iter().all(|c| c.ratio == 1.0));
    let model = Results::load("tests/schema-1/model.json").unwrap();
    assert_eq!(model.aligned[0].targets.len(), 2);
    assert!(
        model.results.iter().any(|row| row.accuracy.as_ref().is_some_and(|a| a.max_error < 1e-3))
    );
    let sweep = Results::load("tests/schema-1/sweep.json").unwrap();
    assert_eq!((sweep.sweep.parts.len(), &sweep.sweep.best[0].case), (2, &sweep.results[0].case()));

    let folder = Folder::new();
    folder.write("k.csv", "Kernel_Name,Queue_Id,Start_Timestamp,End_Timestamp\nscale,3,100,350\n");
    assert_eq!(Trace::read([folder.path("k.csv")]).unwrap().spans[0].end_ns(), Some(350));
    assert_eq!(
        Summary::read([folder.path("k.csv")], &Filter::default()).unwrap().groups[0].total_ns,
        250
    );
}

/// Whether all that `old` holds is in `new`, even a key that is null.
fn is_within(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), _) => {
            old.iter().all(|(key, value)| new.get(key).is_some_and(|new| is_within(value, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
        }
        _ => old == new,
    }
}

#[test]
fn files_of_schema_1_open_whole() {
    let (folder, kept) =
        (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/schema-1"));
    folder.link("kept", &kept);
    let names =
        kept.read_dir().unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    for name in &Vec::from_iter(names.filter(|name| name.ends_with(".json"))) {
        let loaded = Results::load(kept.join(name)).unwrap();
        let written = serde_json::from_slice(&std::fs::read(kept.join(name)).unwrap()).unwrap();
        assert!(is_within(&written, &serde_json::to_value(&loaded).unwrap()), "{name}");
        for line in [
            format!("report kept/{name} --html r.html"),
            format!("compare kept/{name} kept/{name}"),
        ] {
            assert_eq!(folder.kernmark(&line).status, Some(0), "{line}");
        }
    }
    let run = folder.json(
        &format!("run kept/every-key.toml --backend cpu-ref --variant plain,tuned {QUICK}"),
        0,
    );
    assert_eq!(column(&run["results"], "verification"), "reference passed passed");
}
