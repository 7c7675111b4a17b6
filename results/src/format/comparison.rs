//! Verdicts.

use std::collections::BTreeMap;

use kernmark_core::Warning;
use serde::{Deserialize, Serialize};

use super::{Clock, RISK};

/// One target against another.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Comparison {
    /// The baseline's id.
    pub baseline: String,
    /// The candidate's id.
    pub candidate: String,
    /// The clock that both sides have.
    pub clock: Clock,
    /// Candidate time over baseline time, from each slice's best batch.
    pub ratio: f64,
    /// Its 95% interval, which takes more than one process.
    pub interval: Option<[f64; 2]>,
    /// What the interval says, given the margin.
    pub verdict: Verdict,
    /// The same ratio from all batches, which sees a change in the tail.
    pub mean_ratio: f64,
    /// The standard error of the ratio's logarithm.
    pub standard_error: Option<f64>,
    /// The degrees of freedom of Student's t for that error.
    pub degrees_of_freedom: Option<f64>,
    /// The chance of a miss that Student's t was taken at. A run's looks share 5% among them.
    #[serde(default = "usual_risk")]
    pub risk: f64,
    /// The `--time` that should settle an inconclusive verdict, if one under an hour would.
    pub settle_ns: Option<f64>,
    /// Reasons to doubt it.
    pub warnings: Vec<Warning>,
}

fn usual_risk() -> f64 {
    RISK
}

/// What a comparison shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// The whole interval is below the margin.
    Faster,
    /// The whole interval is above the margin.
    Slower,
    /// The whole interval is within the margin.
    Equivalent,
    /// Anything else.
    Inconclusive,
}

/// One variant against its baseline, over all cases of a workload.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Overall {
    /// The workload's name.
    pub workload: String,
    /// The variant's name, with the point of its own axes.
    pub variant: String,
    /// The backend's name, with its device's number where it has several.
    pub backend: String,
    /// Under `--passes`, the one that it is of.
    pub pass: Option<String>,
    /// The cases that it has a ratio in.
    pub cases: usize,
    /// The further cases in which it is wrong or failed, or an answer that takes no work would pass.
    pub missing: usize,
    /// The geometric mean of those ratios.
    pub ratio: f64,
    /// Its 95% interval, for this set of cases.
    pub interval: Option<[f64; 2]>,
    /// What the interval says, given the margin. It is never `faster` while a case is missing.
    pub verdict: Verdict,
    /// The id of its row with the highest ratio.
    pub worst: String,
}

/// What `--fail-on-regression` found.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Gate {
    /// Whether the command fails.
    pub tripped: bool,
    /// The comparisons that had an interval. With none, the gate trips: it could never fail.
    pub judged: usize,
    /// The candidates that are slower even after correcting for that number, or do not work.
    pub regressions: Vec<String>,
    /// What was not measured, since a run was stopped, is a shard or skipped it. Any trips the gate.
    #[serde(default)]
    pub undone: Vec<String>,
    /// The targets whose answer differs from the old version's. Any trips the gate.
    #[serde(default)]
    pub changed_answers: Vec<String>,
    /// The comparisons that may be slower, or may not.
    #[serde(default)]
    pub undecided: usize,
    /// The highest ratio that one of those could have.
    #[serde(default)]
    pub highest_ratio: Option<f64>,
}

/// How the candidates did on a run's problems.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Score {
    /// The problems, with or without a candidate.
    pub problems: usize,
    /// Those that have a right candidate.
    pub correct: usize,
    /// For the speed-ups `1`, `1.5` and `2`, the share of the problems that have a right candidate
    /// whose whole interval is over it.
    pub fast_p: BTreeMap<String, f64>,
}
