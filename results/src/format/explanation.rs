//! What `--explain` found inside a target.

use std::collections::BTreeMap;

use kernmark_core::CompiledKernel;
use serde::{Deserialize, Serialize};

/// Why a target takes the time that it does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Explanation {
    /// The lines that samples fell on, the largest share first.
    pub lines: Vec<HotLine>,
    /// What the compiler says of the hot lines and their loops.
    pub remarks: Vec<LineText>,
    /// The source around the hot lines.
    pub source: Vec<LineText>,
    /// A processor's counters for one iteration, or a card's as `KERNEL: COUNTER` for one launch.
    pub counters: BTreeMap<String, f64>,
    /// What each kernel needs of a card.
    pub kernels: Vec<CompiledKernel>,
    /// What all this shows, in sentences.
    pub findings: Vec<String>,
    /// What could not be looked at, and what to do about it.
    pub notes: Vec<String>,
}

/// A line of source that time was spent on, or in what it calls.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HotLine {
    /// Its file.
    pub file: String,
    /// Its number, from 1.
    pub line: u32,
    /// Its share of the samples, from 0 to 1.
    pub share: f64,
}

/// A text that belongs to a line of source.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LineText {
    /// Its file.
    pub file: String,
    /// Its number, from 1.
    pub line: u32,
    /// The text.
    pub text: String,
}

impl HotLine {
    /// From this share on, a line is shown in its source and stands out there.
    #[doc(hidden)]
    pub const HOT_SHARE: f64 = 0.05;

    #[doc(hidden)]
    pub fn new(file: &str, line: u32, share: f64) -> Self {
        Self { file: file.into(), line, share }
    }
}

impl LineText {
    #[doc(hidden)]
    pub fn new(file: &str, line: u32, text: &str) -> Self {
        Self { file: file.into(), line, text: text.into() }
    }
}
