//! What kernmark measured: the stored format, and all that is worked out from it. Nothing here runs
//! a kernel, and only loading, saving and setting aside touch a file.
//!
//! Programs use this through the `kernmark` crate, which re-exports the part that is stable.
//!
//! ```
//! let gate = kernmark_results::judge::gate(&[], &["a wrong target".into()], 0.01);
//! assert!(gate.tripped);
//! ```

mod builds;
mod compare;
pub mod earlier;
mod format;
pub mod judge;
pub mod merge;
mod output;
pub mod stats;
mod store;

pub use compare::{Comparisons, compare, row_differences};
pub use format::{
    Accuracy, AlignedRow, Alignment, BackendDevices, Best, Bound, CacheLevel, Ceiling, Check,
    Checks, Clock, Comparison, Divergence, Environment, Explanation, Gate, Generation, HotLine,
    Isolation, Iteration, Layer, LineText, MOST_SHARDS, OutputAccuracy, Overall, Part, Peak, Peaks,
    Percentiles, Phase, ProfileTotals, RISK, Rates, Readings, Results, SCHEMA, Score, Status,
    StopRule, Sweep, TargetResult, TensorAccuracy, Throughput, Time, TokenTimes, Verdict,
    Verification, WarmupResult,
};
pub use format::{ChangedWorkload, history};
pub use output::{OutputFile, write_json};
