//! A whole run.

use std::collections::HashSet;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{
    Alignment, Comparison, Environment, Gate, Overall, Score, Status, Sweep, TargetResult,
};

/// The version of the JSON documents that this release writes.
pub const SCHEMA: u32 = 1;

/// All that a run found.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Results {
    /// The version of the format.
    pub schema: u32,
    /// What is needed to repeat the run.
    pub environment: Environment,
    /// A row for each target.
    #[serde(deserialize_with = "checked_rows")]
    pub results: Vec<TargetResult>,
    /// Each timed target against its baseline.
    pub comparisons: Vec<Comparison>,
    /// Each variant against its baseline over all cases, for workloads that have several.
    #[serde(default)]
    pub overall: Vec<Overall>,
    /// For each case of a model that several targets profiled, their layers side by side.
    pub aligned: Vec<Alignment>,
    /// What tuning found, and how the run was split and joined.
    pub sweep: Sweep,
    /// The gate's finding, where one was asked for.
    pub gate: Option<Gate>,
    /// How the candidates did, where the run was of problems.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<Score>,
    /// Whether the run was stopped early, so that some targets have no row.
    pub interrupted: bool,
}

impl Results {
    /// Whether all of its workloads are new under `--against`, so that nothing is to be compared.
    #[doc(hidden)]
    pub fn is_all_new(&self) -> bool {
        !self.results.is_empty()
            && self.results.iter().all(|row| self.environment.is_new(&row.workload))
    }

    /// Where a row was measured. Times from two machines are not comparable.
    pub fn environment_of(&self, row: &TargetResult) -> &Environment {
        let mut parts = self.sweep.parts.iter().filter(|part| part.shard == row.shard);
        let case = row.case();
        let part = parts.find(|part| part.cases.contains_key(&case));
        part.map_or(&self.environment, |part| &part.environment)
    }
}

/// Rows are checked as they are read, so no way of reading a file can skip it.
fn checked_rows<'de, D: Deserializer<'de>>(reader: D) -> Result<Vec<TargetResult>, D::Error> {
    let rows = Vec::<TargetResult>::deserialize(reader)?;
    let mut ids = HashSet::new();
    for row in &rows {
        if !ids.insert(&row.id) {
            return Err(D::Error::custom(format!("`{}` stands twice", row.id)));
        }
        if row.time.is_some() && (row.status != Status::Ok || row.samples.is_empty()) {
            let fault = "has a status, a time and samples that do not add up";
            return Err(D::Error::custom(format!("`{}` {fault}", row.id)));
        }
    }
    Ok(rows)
}
