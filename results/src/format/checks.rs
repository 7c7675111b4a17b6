//! What `kernmark check` found.

use std::collections::{BTreeMap, BTreeSet};

use kernmark_core::Compiled;
use serde::Serialize;

use super::Status;

/// What the compilers said.
#[derive(Clone, Debug, Serialize)]
pub struct Checks {
    /// The version of the format.
    pub schema: u32,
    /// A row for each distinct compilation.
    pub checks: Vec<Check>,
    /// Why a backend compiled nothing.
    pub skipped: BTreeSet<String>,
}

/// One compilation of a variant.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Check {
    pub workload: String,
    pub variant: String,
    /// The first point of the axes that is compiled so.
    pub axes: BTreeMap<String, i64>,
    pub text_axes: BTreeMap<String, String>,
    pub backend: String,
    /// Empty where the backend has no such choice.
    pub arch: String,
    pub status: Status,
    #[serde(flatten)]
    pub compiled: Compiled,
}
