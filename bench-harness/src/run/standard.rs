//! What the targets of one version of a case are held to.

use std::sync::Arc;

use kernmark_core::{ErrorKind, Result, Warning};

use crate::measure::{Failure, Record, Seat};
use crate::plan::Target;
use crate::verify::Verifier;
use crate::worker::Host;
use crate::{Options, Status, TargetResult, Verification};

pub struct Standard {
    pub verifier: Verifier,
    /// The id of the reference's target.
    reference: Option<String>,
}

impl Standard {
    /// Gets the right answers for `targets`, which are of one case and not none. Returns also the
    /// record of the reference's process, if there was one. It fails only when interrupted.
    pub fn new(
        host: &Host,
        options: &Options,
        targets: &[&Target],
        reference: Option<&Target>,
    ) -> Result<(Self, Option<Record>)> {
        let case = &targets[0].case;
        let mut standard = Self {
            verifier: Verifier::new(Arc::clone(case)),
            reference: reference.map(Target::id),
        };
        // Loading a model is dear, and there may be no other target to hold to its answers.
        let is_needless =
            case.is_model() && targets.iter().all(|target| standard.is_reference(target));
        let Some(reference) = reference.filter(|_| !is_needless) else {
            if case.reference.is_some() && !is_needless {
                standard.lack("no device here can run it");
            }
            return Ok((standard, None));
        };

        let mut seat =
            Seat::new(host, options, (reference, true), &standard.verifier, Record::default());
        let (answers, mut record) = (seat.answers(), seat.into_record());
        match answers {
            Ok([before, after]) => {
                let pairs = before.outputs.into_iter().zip(after.outputs);
                standard.verifier.expect(pairs.map(|((id, a), (_, b))| (id, [a, b].map(Arc::new))));
            }
            Err(Failure::Error(error)) if error.kind() == ErrorKind::Interrupted => {
                return Err(error);
            }
            Err(failure) => {
                record.failure = Some(failure);
                standard.lack("it failed");
            }
        }
        Ok((standard, Some(record)))
    }

    fn lack(&mut self, why: &str) {
        let message = format!("there is no reference to verify it against, since {why}");
        self.verifier.warnings.push(Warning::new("no-reference", message));
    }

    pub fn is_reference(&self, target: &Target) -> bool {
        self.reference == Some(target.id())
    }

    pub fn row(&self, target: &Target, options: &Options, record: Record) -> TargetResult {
        let verification = self.verifier.verification(self.is_reference(target));
        let mut row = crate::judge::row(target, options, record, verification);
        self.add_warnings(&mut row);
        row
    }

    /// Adds the doubts about the checks that a row passed.
    fn add_warnings(&self, row: &mut TargetResult) {
        if row.status != Status::Ok {
            return;
        }
        let shared = &self.verifier.warnings;
        row.warnings.retain(|own| shared.iter().all(|warning| warning.code != own.code));
        row.warnings.extend(shared.iter().cloned());
        let unchecked = self.verifier.unchecked().collect::<Vec<_>>().join("`, `");
        if row.verification == Verification::Passed && !unchecked.is_empty() {
            let message =
                format!("nothing checks `{unchecked}`; give it `expected`, or name a reference");
            row.warnings.push(Warning::new("partly-verified", message));
        }
    }
}
