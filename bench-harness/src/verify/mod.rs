//! Whether a target is right. docs/method.md lists the checks, and gives the reasons.
//!
//! `reference` gets the right answers, `verifier` keeps them, and `checks` holds a target to them.

mod answer;
mod checks;
mod inputs;
mod moves;
mod planted;
mod recognise;
mod reference;
mod trials;
mod verifier;

pub use checks::Checker;
pub use planted::Effort;
pub use reference::{ReferenceRun, right_answers};
pub use verifier::Verifier;
