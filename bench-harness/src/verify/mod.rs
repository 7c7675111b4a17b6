//! Whether a target is right. docs/method.md lists the checks, and gives the reasons.
//!
//! `reference` gets the right answers, `verifier` keeps them, and `checks` holds a target to them.
//! `kept`, `sets`, `diverge` and `save` are for models.

mod answer;
mod checks;
mod diverge;
mod inputs;
mod kept;
mod moves;
mod planted;
mod recognise;
mod reference;
mod save;
mod sets;
mod trials;
mod verifier;

pub use checks::Checker;
pub use diverge::diverge;
pub use planted::Effort;
pub use reference::{ReferenceRun, right_answers};
pub use save::{make_folder, save_outputs};
pub use sets::verify_sets;
pub use verifier::Verifier;
