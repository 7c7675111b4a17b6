//! A line for each iteration.

use std::fmt;

use kernmark_core::text::{duration, printable};
use kernmark_results::{Iteration, TargetResult};

/// A target's warm-up and timed iterations in the order that they ran, and then their mean.
/// Iterations that were timed as one batch share a line.
pub fn iterations(row: &TargetResult) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        let Some(time) = &row.time else { return Ok(()) };
        writeln!(out, "{}", printable(&row.id))?;
        for (number, process) in (1..).zip(&row.samples) {
            if row.samples.len() > 1 {
                writeln!(out, " process {number}")?;
            }
            lines(out, "warm-up", process.warmup())?;
            lines(out, "iteration", process.timed())?;
        }
        writeln!(out, "  mean of {}: {}\n", time.iterations, duration(time.mean_ns))
    })
}

fn lines(
    out: &mut fmt::Formatter<'_>,
    phase: &str,
    batches: impl Iterator<Item = Iteration>,
) -> fmt::Result {
    let mut done = 0;
    for batch in batches {
        let (first, last) = (done + 1, done + batch.batch);
        let time = match batch.device_ns {
            Some(device_ns) => {
                format!("{} (host {})", duration(device_ns), duration(batch.host_ns))
            }
            None => duration(batch.host_ns),
        };
        let mark = if batch.throttled { ", throttled" } else { "" };
        match batch.batch {
            1 => writeln!(out, "  {phase} {first}: {time}{mark}")?,
            _ => writeln!(out, "  {phase} {first} to {last}: {time} each{mark}")?,
        }
        done = last;
    }
    Ok(())
}
