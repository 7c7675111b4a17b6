//! Verdicts between two stored runs.

use std::collections::{HashMap, HashSet};

use kernmark_core::codes::Code;
use kernmark_core::{Values, Warning};
use serde::Serialize;

use crate::judge::{Pairing, compare_rows, gate};
use crate::{Comparison, Environment, Gate, Results, SCHEMA, Status, TargetResult};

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
    /// Warnings about all comparisons, such as another machine.
    pub warnings: Vec<Warning>,
    /// The gate's finding, where one was asked for.
    pub gate: Option<Gate>,
}

/// Judges a new run against an old one. A change within `margin`, a fraction, counts as none.
pub fn compare(old: &Results, new: &Results, margin: f64) -> Comparisons {
    let mut found = Comparisons { schema: SCHEMA, ..Comparisons::default() };
    let old_rows: HashMap<_, _> = own_rows(old).map(|row| (&row.id, row)).collect();
    let mut matched = HashSet::new();
    for row in own_rows(new) {
        let Some(before) = old_rows.get(&row.id) else {
            found.only_new.push(row.id.clone());
            continue;
        };
        if let Some(mut comparison) = compare_rows(before, row, Pairing::Apart, margin) {
            comparison.warnings.extend(row_differences(before, row));
            found.comparisons.push(comparison);
        } else if row.status == Status::Ok {
            found.only_new.push(row.id.clone());
        } else if before.status == Status::Ok && row.status == Status::Skipped {
            continue;
        } else if before.status == Status::Ok {
            found.broken.push(row.id.clone());
        }
        matched.insert(&row.id);
    }
    let lost = own_rows(old).filter(|row| !matched.contains(&row.id));
    found.only_old = lost.map(|row| row.id.clone()).collect();

    found.warnings.extend(run_differences(&old.environment, &new.environment));
    found.warnings.push(Warning::new(
        Code::Unpaired,
        "stored runs cannot be paired, so a change in the machine's speed between them reads as one \
         in the code; `kernmark run --against` is sharper",
    ));
    found
}

impl Comparisons {
    /// Judges them for `--fail-on-regression`. A target that one whole run simply lacks does not count.
    #[doc(hidden)]
    pub fn add_gate(&mut self, old: &Results, new: &Results, margin: f64) {
        let is_partial = |run: &Results| {
            let shards: HashSet<_> = run.sweep.parts.iter().filter_map(|part| part.shard).collect();
            run.interrupted || run.sweep.shards.is_some_and(|all| shards.len() < all)
        };
        let mut undone = timed_in_only(old, new, |status| {
            status.map_or(is_partial(new), |own| own == Status::Skipped)
        });
        undone.extend(timed_in_only(new, old, |status| status.is_none() && is_partial(old)));
        if new.interrupted && undone.is_empty() {
            undone.push("the rest of the new run".into());
        }
        self.gate = Some(gate(&self.comparisons, &self.broken, margin).with_undone(undone));
    }
}

/// The targets that one run timed, and whose status in the other, if they have one, is of some kind.
fn timed_in_only(
    one: &Results,
    other: &Results,
    is_undone: impl Fn(Option<Status>) -> bool,
) -> Vec<String> {
    let statuses: HashMap<_, _> = own_rows(other).map(|row| (&row.id, row.status)).collect();
    let timed = own_rows(one).filter(|row| row.status == Status::Ok);
    timed
        .filter(|row| is_undone(statuses.get(&row.id).copied()))
        .map(|row| row.id.clone())
        .collect()
}

/// The old side of an `--against` is not what a run is about.
fn own_rows(run: &Results) -> impl Iterator<Item = &TargetResult> {
    run.results.iter().filter(|row| row.against.is_none())
}

fn run_differences(old: &Environment, new: &Environment) -> impl Iterator<Item = Warning> {
    [
        difference(Code::DifferentMachine, "machine", [old, new].map(machine)),
        difference(Code::DifferentDriver, "drivers", [drivers(old, new), drivers(new, old)]),
        difference(Code::DifferentInputs, "seed", [old, new].map(|run| run.seed.to_string())),
    ]
    .into_iter()
    .flatten()
}

fn machine(run: &Environment) -> String {
    let host = run.host.as_deref().unwrap_or("unnamed");
    format!("{host} ({}, {} cores, {})", run.cpu, run.cores, run.os)
}

/// Those of the backends that the other run has too.
fn drivers(run: &Environment, other: &Environment) -> String {
    let is_shared = |name: &str| other.backends.iter().any(|backend| backend.name == name);
    let backends = run.backends.iter().filter(|backend| is_shared(&backend.name));
    let devices = backends.flat_map(|backend| &backend.devices);
    devices.filter_map(|device| device.driver.clone()).collect::<Vec<_>>().join(", ")
}

/// What sets two versions of a target apart, other than their code.
pub fn row_differences(old: &TargetResult, new: &TargetResult) -> impl Iterator<Item = Warning> {
    let both = |describe: fn(&TargetResult) -> String| [describe(old), describe(new)];
    let threads = both(|row| row.threads.map_or("unknown".into(), |threads| threads.to_string()));
    let cache = both(|row| format!("{:?}", row.cache).to_lowercase());
    let compiler = both(|row| row.build.get("compiler").cloned().unwrap_or_default());
    [
        difference(Code::DifferentMachine, "device", both(|row| row.device.clone())),
        difference(Code::DifferentInputs, "inputs", both(inputs)),
        difference(Code::DifferentValues, "values", both(values)),
        difference(Code::DifferentThreads, "threads", threads),
        difference(Code::DifferentCache, "cache mode", cache),
        difference(Code::DifferentCompiler, "compiler", compiler),
    ]
    .into_iter()
    .flatten()
}

fn inputs(row: &TargetResult) -> String {
    let each = row.inputs.iter().map(|(name, contents)| format!("{name} {contents}"));
    each.collect::<Vec<_>>().join(", ")
}

fn values(row: &TargetResult) -> String {
    match row.values {
        Values::Same if row.restored => "restored".into(),
        values => values.to_string(),
    }
}

fn difference(code: Code, what: &str, [old, new]: [String; 2]) -> Option<Warning> {
    let message = format!(
        "the runs differ in their {what}: {old}, then {new}; unless that is the question, repeat one to match"
    );
    (old != new).then(|| Warning::new(code, message))
}
