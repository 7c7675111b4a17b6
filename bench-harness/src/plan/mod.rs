//! Decides which cases run, and what is compared with what.

mod case;
mod unmeasured;
mod whole;

pub use case::{CasePlan, GROUP_SIZE};
pub use whole::{Plan, PlannedCase};
