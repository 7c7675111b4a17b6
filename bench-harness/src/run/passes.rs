//! The passes that come after a case's rows are made, and change no time or verdict.

use kernmark_core::codes::Code;
use kernmark_core::{Error, Result, Warning};
use kernmark_results::{Status, TargetResult};

use crate::Options;
use crate::explain::explain;
use crate::targets::Target;
use crate::verify::{Verifier, diverge, save_outputs};
use crate::worker::Host;

/// Makes those that the options ask for, for one target.
pub fn after_timing(
    host: &Host,
    options: &Options,
    target: &Target,
    verifier: Option<&Verifier>,
    row: &mut TargetResult,
) -> Result<()> {
    if options.explain {
        explain(host, target, verifier, row)?;
    }
    let has_outputs = matches!(row.status, Status::Ok | Status::Wrong);
    let Some(verifier) = verifier.filter(|_| has_outputs) else { return Ok(()) };
    if options.diverge && target.configuration().graph.is_some() && !verifier.is_reference(target) {
        host.progress.begin_phase(format!("comparing the tensors of {}", target.name()));
        match diverge(host, verifier, target) {
            Ok(found) => row.divergence = Some(found),
            Err(failure) => {
                let why = failure.unless_interrupted()?.into_reason();
                let message = format!("its inner tensors could not be compared: {why}");
                row.warnings.push(Warning::new(Code::NoDivergence, message));
            }
        }
    }
    if let Some(folder) = &options.save_outputs {
        host.progress.begin_phase(format!("saving the outputs of {}", target.name()));
        if let Err(failure) = save_outputs(host, options, verifier, target, folder) {
            let why = failure.unless_interrupted()?.into_reason();
            return Err(Error::unavailable(format!(
                "cannot save the outputs of {}: {why}",
                row.id
            )));
        }
    }
    Ok(())
}
