//! What a run found, as plain values. Their JSON form is the result file.
//!
//! Files of every release must open, so a new field needs `#[serde(default)]`.

mod ceilings;
mod checks;
mod comparison;
mod environment;
mod explanation;
pub mod history;
mod layers;
mod row;
mod run;
mod samples;
mod sweep;
mod time;
mod tokens;

use std::fmt;

use serde::Serialize;

pub use ceilings::{Bound, CacheLevel, Ceiling, Peak, Peaks, Rates};
pub use checks::{Check, Checks};
pub use comparison::{Comparison, Gate, Overall, Score, Verdict};
pub use environment::{BackendDevices, ChangedWorkload, Environment, Isolation};
pub use explanation::{Explanation, HotLine, LineText};
pub use layers::{
    Accuracy, AlignedRow, Alignment, Divergence, Layer, OutputAccuracy, Phase, ProfileTotals,
    TensorAccuracy,
};
pub use row::{Status, TargetResult, Throughput, Verification};
pub use run::{Results, SCHEMA};
pub use samples::{Generation, Iteration, Readings};
pub use sweep::{Best, MOST_SHARDS, Part, Sweep};
pub use time::{Clock, Percentiles, RISK, StopRule, Time, WarmupResult};
pub use tokens::TokenTimes;

macro_rules! display_as_in_json {
    ($($name:ty),+) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )+};
}

display_as_in_json!(Status, Verification, Clock, Verdict, Bound);

/// The schema is kept as a file, so that the product does not build the generator.
#[test]
fn the_kept_schema_is_that_of_the_types() {
    let schema = schemars::schema_for!(Results);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../kernmark/schemas/results.json");
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(path, serde_json::to_string_pretty(&schema).unwrap() + "\n").unwrap();
    }
    let kept: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(kept == schema.to_value(), "{path} is out of date; test again with UPDATE_SCHEMAS=1");
}
