//! Puts each case's variants on devices, and decides what is compared with what.

mod case;
mod digest;
mod planner;
pub mod preflight;
mod settings;
mod target;
mod whole;

pub use case::{CasePlan, GROUP_SIZE};
pub use digest::describe_plan;
pub use planner::{Planner, is_selected};
pub use target::Target;
pub use whole::Plan;
