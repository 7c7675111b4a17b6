//! Results as files for people: a page, a comment and a spreadsheet. Users' names stay text in each.

mod answer;
mod csv;
mod html;
mod markdown;

use kernmark_results::Results;

pub use self::csv::csv;
pub use html::{diff_page, page, summary_page};
pub use markdown::markdown;

/// A run with the name of its file, which is empty where it is the only one.
pub type Run<'a> = (&'a str, &'a Results);
