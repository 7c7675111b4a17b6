//! kernmark's results as text for a terminal, and as HTML, Markdown and CSV. Users' names stay text in each.
//!
//! Programs use this through the `kernmark` crate, which re-exports the part that is stable.
//!
//! ```
//! let summary = kernmark_report::ProfileSummary::new("net", &[]);
//! assert_eq!(summary.to_string(), "net\n  count 0\n");
//! ```

mod aligned;
mod calls;
mod cases;
mod change;
mod checks;
mod compare;
mod devices;
mod explain;
pub mod files;
mod fit;
mod gate;
mod history;
mod iterations;
mod models;
mod names;
mod notes;
mod packing;
mod peak;
mod profile;
mod run;
mod screen;
mod sentence;
mod serving;
mod spark;
mod suite;
pub mod sweep;
mod table;
mod targets;
pub mod trace;
mod trend;
mod warnings;

pub use checks::checks;
pub use compare::comparisons;
pub use devices::devices;
pub use history::history;
pub use iterations::iterations;
pub use peak::peaks;
pub use profile::ProfileSummary;
pub use screen::Width;
pub use trend::trend;

/// A run's tables. Each profile shows at most `top_layers` of its layers, and with all of them its calls.
pub fn results(
    results: &kernmark_results::Results,
    top_layers: usize,
    width: Width,
) -> impl std::fmt::Display {
    std::fmt::from_fn(move |out| {
        write!(out, "{}", gate::listing(results, width))?;
        write!(out, "{}", run::results(results, top_layers, width))?;
        write!(out, "{}", packing::packing(results, width))
    })
}
