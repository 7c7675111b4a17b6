//! Whether a target is right. docs/checks.md lists the checks, and gives the reasons.
//!
//! A **trial** is one set of inputs with its right answers. `reference` gets those, `verifier` keeps
//! them, and `checks` takes a target through them. An output that is not plainly right goes to `judge`,
//! which may have `spreads` measure what rounding explains. `trivial` tests the check itself.
//! `approximate`, `kept`, `sets`, `diverge` and `save` are for models.

mod answer;
mod approximate;
mod checks;
mod comparison;
mod diverge;
mod inputs;
mod judge;
mod kept;
mod moves;
mod nan;
mod old_answers;
mod other_inputs;
mod planted;
mod prepared;
mod recognise;
mod reference;
mod rerun;
mod sample;
mod save;
mod sets;
mod spreads;
mod tolerance;
mod trial;
mod trivial;
mod verifier;

pub use checks::Checker;
pub use diverge::diverge;
pub use old_answers::compare_with_old;
pub use planted::Effort;
pub use reference::{ReferenceRun, right_answers};
pub use rerun::RERUN;
pub use save::{make_folder, save_outputs};
pub use sets::verify_sets;
pub use verifier::Verifier;
