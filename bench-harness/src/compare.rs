//! Verdicts between two stored runs.

use std::collections::{HashMap, HashSet};

use kernmark_core::Warning;
use serde::Serialize;

use crate::judge::{Pairing, compare_rows};
use crate::{Comparison, Gate, Results, SCHEMA, Status, TargetResult};

/// What two stored runs show when set side by side. Targets are matched by their ids.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Comparisons {
    /// The version of the format.
    pub schema: u32,
    /// Each target that has a time in both runs, new over old.
    pub comparisons: Vec<Comparison>,
    /// The targets that only the old run has, or only it timed.
    pub only_old: Vec<String>,
    /// The targets that only the new run has, or only it timed.
    pub only_new: Vec<String>,
    /// The targets that were right in the old run and are wrong or fail in the new.
    pub broken: Vec<String>,
    /// Doubts about all comparisons, such as another machine.
    pub warnings: Vec<Warning>,
    /// The gate's finding, where one was asked for.
    pub gate: Option<Gate>,
}

/// Judges a new run against an old one. A change within `margin`, a fraction, counts as none.
pub fn compare(old: &Results, new: &Results, margin: f64) -> Comparisons {
    // The old side of an `--against` is not what a run is about.
    let is_own = |row: &&TargetResult| row.against.is_none();
    let olds: HashMap<_, _> = old.results.iter().filter(is_own).map(|row| (&row.id, row)).collect();
    let mut found = Comparisons { schema: SCHEMA, ..Comparisons::default() };
    let mut matched = HashSet::new();
    for row in new.results.iter().filter(is_own) {
        let before = olds.get(&row.id);
        let comparison =
            before.and_then(|before| compare_rows(before, row, Pairing::Apart, margin));
        match (before, comparison, row.status) {
            (Some(before), Some(mut comparison), _) => {
                comparison.warnings.extend(row_differences(before, row));
                found.comparisons.push(comparison);
            }
            (None, ..) | (_, _, Status::Ok) => found.only_new.push(row.id.clone()),
            (Some(before), ..) if before.status != Status::Ok => {}
            (.., Status::Skipped) => continue,
            _ => found.broken.push(row.id.clone()),
        }
        matched.insert(&row.id);
    }
    let lost = old.results.iter().filter(is_own).filter(|row| !matched.contains(&row.id));
    found.only_old = lost.map(|row| row.id.clone()).collect();

    let [old_machine, new_machine] = [old, new].map(|run| {
        let at = &run.environment;
        format!(
            "{} ({}, {} cores, {})",
            at.host.as_deref().unwrap_or("unnamed"),
            at.cpu,
            at.cores,
            at.os
        )
    });
    let [old_drivers, new_drivers] = [(old, new), (new, old)].map(|(run, other)| {
        let is_shared =
            |name: &String| other.environment.backends.iter().any(|backend| backend.name == *name);
        let backends = run.environment.backends.iter().filter(|backend| is_shared(&backend.name));
        let drivers = backends
            .flat_map(|backend| &backend.devices)
            .filter_map(|device| device.driver.clone());
        drivers.collect::<Vec<_>>().join(", ")
    });
    found.warnings.extend(difference("machine", "machine", old_machine, new_machine));
    found.warnings.extend(difference("driver", "drivers", old_drivers, new_drivers));
    found.warnings.extend(difference("inputs", "seed", old.environment.seed, new.environment.seed));
    found.warnings.push(Warning::new(
        "unpaired",
        "stored runs cannot be paired, so a change in the machine's speed between them reads as one \
         in the code; `kernmark run --against` is sharper",
    ));
    found
}

/// What sets two versions of a target apart, other than their code.
pub fn row_differences(old: &TargetResult, new: &TargetResult) -> impl Iterator<Item = Warning> {
    let both = |describe: fn(&TargetResult) -> String| (describe(old), describe(new));
    let inputs = both(|row| {
        row.inputs.iter().map(|(name, of)| format!("{name} {of}")).collect::<Vec<_>>().join(", ")
    });
    let threads = both(|row| row.threads.map_or("unknown".into(), |threads| threads.to_string()));
    [
        ("machine", "device", both(|row| row.device.clone())),
        ("inputs", "inputs", inputs),
        ("threads", "threads", threads),
        ("cache", "cache mode", both(|row| format!("{:?}", row.cache).to_lowercase())),
        (
            "compiler",
            "compiler",
            both(|row| row.build.get("compiler").cloned().unwrap_or_default()),
        ),
    ]
    .into_iter()
    .filter_map(|(code, what, (old, new))| difference(code, what, old, new))
}

fn difference<T: PartialEq + std::fmt::Display>(
    code: &str,
    what: &str,
    old: T,
    new: T,
) -> Option<Warning> {
    let message = format!(
        "the runs differ in their {what}: {old}, then {new}; unless that is the question, repeat one to match"
    );
    (old != new).then(|| Warning::new(format!("different-{code}"), message))
}
