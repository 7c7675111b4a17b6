//! One page that works offline. It may load nothing, and its only script is its own.

mod chart;
mod explained;
mod figures;
mod history;
mod models;
mod parts;
mod roofline;
mod run;
mod tokens;
mod trace;
mod trend;

pub use history::history_page;
pub use trace::{diff_page, summary_page};
pub use trend::page;
