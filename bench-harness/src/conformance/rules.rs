//! What every backend must do.

use std::collections::BTreeSet;
use std::time::Instant;

use kernmark_core::text::duration;
use kernmark_core::{Batch, Cache, Error, ErrorKind, Result, Runner, SpanKind};

use super::subject::{LIGHT, Subject};

type Rule = fn(&Subject<'_>) -> Result<()>;

pub const ALL: [(&str, Rule); 5] = [
    ("reads fresh data", reads_fresh_data),
    ("runs the whole batch", runs_the_whole_batch),
    ("returns when the device is idle", returns_when_idle),
    ("reports errors", reports_errors),
    ("profiles each iteration", profiles_each_iteration),
];

/// The rounds of a program that outlasts its own launch on any device.
const HEAVY: u32 = 20_000;

fn require(holds: bool, fault: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(fault)) }
}

fn run(runner: &mut dyn Runner, batch: Batch) -> Result<()> {
    runner.arm(batch).and_then(|()| runner.run(batch)).and_then(|()| runner.collect().map(drop))
}

/// Whether a batch on new inputs gives the right answer.
fn is_right(
    subject: &Subject<'_>,
    runner: &mut dyn Runner,
    salt: u32,
    batch: Batch,
) -> Result<bool> {
    let expected = subject.fill(runner, salt, batch.iterations)?;
    run(runner, batch)?;
    Ok(runner.read(1)?.bytes() == expected)
}

fn reads_fresh_data(subject: &Subject<'_>) -> Result<()> {
    let (mut runner, one) = (subject.runner(LIGHT)?, Batch::new(1, Cache::Warm));
    require(is_right(subject, &mut *runner, 1, one)?, "the first iteration gives a wrong answer")?;
    require(
        is_right(subject, &mut *runner, 500, one)?,
        "after new inputs, the answer is stale or wrong",
    )?;
    require(runner.guards()?.is_empty(), "it reports a write outside a buffer where there was none")
}

fn runs_the_whole_batch(subject: &Subject<'_>) -> Result<()> {
    let mut runner = subject.runner(LIGHT)?;
    let warm = |iterations| Batch::new(iterations, Cache::Warm);
    let batches = [
        warm(1),
        warm(0),
        warm(5),
        warm(1).counted(),
        warm(7).counted(),
        warm(7).counted(),
        warm(700).counted(),
        Batch::new(1, Cache::Cold).counted(),
    ];
    // A model has no state, so its answer does not show how often it ran.
    for (salt, batch) in
        (1..).zip(batches).filter(|(_, batch)| batch.iterations > 0 || !subject.is_model())
    {
        let fault =
            format!("a batch of {} does not run exactly so many iterations", batch.iterations);
        match is_right(subject, &mut *runner, salt, batch) {
            Err(error) if error.kind() == ErrorKind::Unsupported && batch.cache == Cache::Cold => {}
            is_right => require(is_right?, fault)?,
        }
    }
    Ok(())
}

/// Work that outlasts `run`, or starts before it, shows as time in the calls around it.
fn returns_when_idle(subject: &Subject<'_>) -> Result<()> {
    let mut runner = subject.runner(HEAVY)?;
    subject.fill(&mut *runner, 1, 0)?;
    run(&mut *runner, Batch::new(1, Cache::Warm))?;
    let mut timed = |iterations| {
        let (batch, begun) = (Batch::new(iterations, Cache::Warm).counted(), Instant::now());
        runner.arm(batch)?;
        let start = Instant::now();
        runner.run(batch)?;
        let run_ns = start.elapsed().as_nanos() as f64;
        let device_ns = runner.collect()?.elapsed_ns;
        runner.read(1)?;
        Ok::<_, Error>((run_ns, begun.elapsed().as_nanos() as f64, device_ns))
    };
    let mut iterations = 1;
    // Twice, since the first batch of a size may be recorded, and any may be interrupted.
    while timed(iterations)?.1 < 40e6 || timed(iterations)?.1 < 40e6 {
        iterations *= 4;
        require(iterations < 1 << 26, "a longer batch takes no longer")?;
    }
    let mut fault = String::new();
    for _ in 0..5 {
        let (run_ns, all_ns, device_ns) = timed(iterations)?;
        let is_possible = device_ns.is_some_and(|ns| ns > 0.1 * run_ns && ns <= 1.02 * run_ns);
        fault = if run_ns < 0.5 * all_ns {
            format!(
                "`run` took {} of the {} from `arm` to the end of `read`",
                duration(run_ns),
                duration(all_ns)
            )
        } else if subject.device.device_clock && !is_possible {
            format!("`run` took {}, and the device's clock says {device_ns:?} ns", duration(run_ns))
        } else {
            return Ok(());
        };
    }
    Err(Error::invalid(fault))
}

fn reports_errors(subject: &Subject<'_>) -> Result<()> {
    for (what, program) in subject.broken()? {
        let made = subject.backend.runner(subject.device, &program, subject.cx);
        let ran = made.and_then(|mut runner| run(&mut *runner, Batch::new(1, Cache::Warm)));
        require(ran.is_err(), format!("{what} gives no error"))?;
    }
    let mut runner = subject.runner(LIGHT)?;
    require(
        runner.write(0, &[0; 4096]).is_err(),
        "writing more than a buffer holds gives no error",
    )?;
    require(runner.read(9).is_err(), "reading a buffer that there is not gives no error")
}

fn profiles_each_iteration(subject: &Subject<'_>) -> Result<()> {
    let mut profiler =
        match subject.backend.profiler(subject.device, &subject.program(LIGHT)?, subject.cx) {
            Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(()),
            made => made?,
        };
    for iterations in [1, 2] {
        let batch = Batch::new(iterations, Cache::Warm).counted();
        require(
            is_right(subject, &mut *profiler, iterations as u32, batch)?,
            "the profiler's answer is wrong",
        )?;
    }
    let spans = profiler.finish()?;
    let work =
        spans.iter().filter(|span| matches!(span.kind, SpanKind::Dispatch | SpanKind::Layer));
    let seen: BTreeSet<_> = work.filter_map(|span| span.iteration).collect();
    require(
        seen == [0, 1, 2].into(),
        format!("three iterations left dispatches or layers numbered {seen:?}"),
    )
}
