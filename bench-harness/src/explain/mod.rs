//! The pass of `--explain`, which has workers of its own and comes after all timing of a case.

mod card;
mod findings;
mod processor;
mod remarks;

use kernmark_core::{Body, DeviceKind, ErrorKind, Result};
use kernmark_results::{Explanation, Status, TargetResult};

use crate::record::{Attempt, Failure};
use crate::targets::Target;
use crate::verify::{Checker, Verifier};
use crate::worker::Host;

/// Looks inside one target. It fails only when interrupted: what else goes wrong is a note.
pub fn explain(
    host: &Host,
    target: &Target,
    verifier: Option<&Verifier>,
    row: &mut TargetResult,
) -> Result<()> {
    host.progress.begin_phase(format!("explaining {}", target.name()));
    let mut found = Explanation::default();
    let outcome = match verifier.filter(|_| row.status == Status::Ok) {
        Some(verifier) => {
            findings::of_times(row, target, &mut found);
            look_inside(host, target, Checker::new(host, verifier, target), row, &mut found)
        }
        None if row.status == Status::Skipped => card::without_one(host, target, &mut found),
        None => return Ok(()),
    };
    match outcome {
        Err(Failure::Error(error)) if error.kind() == ErrorKind::Interrupted => return Err(error),
        Err(Failure::Error(error)) => {
            found.notes.push(format!("it could not be looked into: {error}"))
        }
        Err(Failure::Wrong(why) | Failure::Skipped(why)) => {
            found.notes.push(format!("it was wrong when looked into: {why}"))
        }
        Ok(()) => {}
    }
    if row.status == Status::Ok || !found.kernels.is_empty() {
        row.explanation = Some(found);
    }
    Ok(())
}

fn look_inside(
    host: &Host,
    target: &Target,
    checker: Checker<'_>,
    row: &TargetResult,
    found: &mut Explanation,
) -> Attempt {
    let Ok((device, program)) = target.program() else { return Ok(()) };
    let language = match &program.body {
        Body::Steps(steps) => steps.first().map_or("", |step| &step.source.language),
        _ => "",
    };
    match language {
        "c" | "cpp" if device.kind == DeviceKind::Cpu => {
            processor::explain(host, target, checker, row, found)
        }
        "cuda" | "hip" => card::explain(host, target, checker, row, found),
        _ => {
            found.notes.push("only C, C++, CUDA and HIP are looked into; try --profile".into());
            Ok(())
        }
    }
}
