//! One page that works offline. It may load nothing, and its only script is its own.

mod chart;
mod figures;
mod parts;
mod run;
mod trace;

pub use run::page;
pub use trace::{diff_page, summary_page};
