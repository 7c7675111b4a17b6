//! A run's rows by case, and its comparisons by row.

use std::collections::{HashMap, HashSet};

use kernmark_results::{Comparison, Results, TargetResult};

use crate::names::title;

pub struct Cases<'a> {
    pub results: &'a Results,
    rows: HashMap<&'a str, &'a TargetResult>,
    by_candidate: HashMap<&'a str, &'a Comparison>,
    baselines: HashSet<&'a str>,
}

impl<'a> Cases<'a> {
    pub fn new(results: &'a Results) -> Self {
        Self {
            results,
            rows: results.results.iter().map(|row| (&*row.id, row)).collect(),
            by_candidate: results.comparisons.iter().map(|own| (&*own.candidate, own)).collect(),
            baselines: results.comparisons.iter().map(|own| &*own.baseline).collect(),
        }
    }

    /// The rows of each case.
    pub fn each(&self) -> impl Iterator<Item = &'a [TargetResult]> + use<'a> {
        self.results.results.chunk_by(|a, b| title(a) == title(b))
    }

    pub fn row(&self, id: &str) -> Option<&'a TargetResult> {
        self.rows.get(id).copied()
    }

    /// The comparison that has this row as its candidate.
    pub fn comparison(&self, row: &TargetResult) -> Option<&'a Comparison> {
        self.by_candidate.get(&*row.id).copied()
    }

    pub fn is_baseline(&self, row: &TargetResult) -> bool {
        self.baselines.contains(&*row.id)
    }
}
