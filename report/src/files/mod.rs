//! Results as files for people: a page, a comment and a spreadsheet. Users' names stay text in each.

mod answer;
mod csv;
mod html;
mod markdown;
mod trackers;

pub use self::csv::csv;
pub use answer::Run;
pub use html::{diff_page, history_page, page, summary_page};
pub use markdown::markdown;
pub use trackers::{bencher, github_benchmark};
