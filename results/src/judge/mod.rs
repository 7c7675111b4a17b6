//! Turns samples into times, verdicts and warnings. Nothing here runs anything.

mod comparison;
mod gate;
mod layers;
mod looks;
mod overall;
mod score;
pub mod serving;
mod time;
mod timeline;
mod warnings;

pub use comparison::{LONG_GENERATION_NS, Pairing, compare_rows, conclude};
pub use gate::{gate, gate_of_run, has_passed};
pub use layers::{Profile, add_profile};
pub use looks::{Look, Looks, Standing};
pub use overall::overall;
pub use score::{Problem, problems, score};
pub use time::{Timing, add_time, thin};
pub use warnings::OVERHEADS_PER_BATCH;
