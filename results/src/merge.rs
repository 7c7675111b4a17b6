//! Takes results apart into their cases, and puts cases together again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use kernmark_core::codes::Code;
use kernmark_core::{Error, Result, Warning};
use serde::{Deserialize, Serialize};

use crate::builds::Builds;
use crate::{
    Alignment, Best, Comparison, Environment, MOST_SHARDS, Results, SCHEMA, Sweep, TargetResult,
};

/// The key of a plan that names the release which made it.
pub const RELEASE_KEY: &str = "kernmark";

/// All that one case gave. Comparisons never cross cases, so they never cross machines.
#[derive(Default, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Finished {
    /// Its index in the whole plan.
    #[serde(rename = "place")]
    pub index: usize,
    pub case: String,
    pub rows: Vec<TargetResult>,
    pub comparisons: Vec<Comparison>,
    pub aligned: Vec<Alignment>,
    pub best: Vec<Best>,
}

impl Finished {
    /// The index of a case that no part lists, since it had not finished.
    pub const UNFINISHED: usize = usize::MAX;
}

/// Takes the cases out of results, in the order of their rows.
pub fn split(results: &mut Results) -> Vec<Finished> {
    let indices: HashMap<_, _> = results.sweep.parts.iter().flat_map(|part| &part.cases).collect();
    let mut cases = indexmap::IndexMap::<String, Finished>::new();
    let mut case_of_row = HashMap::new();
    for row in std::mem::take(&mut results.results) {
        let case = row.case();
        let index = indices.get(&case).map_or(Finished::UNFINISHED, |index| **index);
        let entry = cases.entry(case.clone());
        case_of_row.insert(row.id.clone(), entry.index());
        entry.or_insert_with(|| Finished { index, case, ..Finished::default() }).rows.push(row);
    }
    for comparison in std::mem::take(&mut results.comparisons) {
        if let Some(&case) = case_of_row.get(&comparison.candidate) {
            cases[case].comparisons.push(comparison);
        }
    }
    for aligned in std::mem::take(&mut results.aligned) {
        if let Some(&case) = aligned.targets.first().and_then(|id| case_of_row.get(id)) {
            cases[case].aligned.push(aligned);
        }
    }
    for best in std::mem::take(&mut results.sweep.best) {
        if let Some(&case) = case_of_row.get(&best.id) {
            cases[case].best.push(best);
        }
    }
    cases.into_values().collect()
}

/// The results of these cases, in the plan's order.
pub fn assemble(
    mut cases: Vec<Finished>,
    environment: Environment,
    sweep: Sweep,
    interrupted: bool,
) -> Results {
    cases.sort_by_key(|case| case.index);
    let rows = Vec::with_capacity(cases.iter().map(|case| case.rows.len()).sum());
    let mut all = Results {
        schema: SCHEMA,
        environment,
        results: rows,
        comparisons: Vec::new(),
        overall: Vec::new(),
        aligned: Vec::new(),
        sweep,
        gate: None,
        score: None,
        interrupted,
    };
    for case in cases {
        all.results.extend(case.rows);
        all.comparisons.extend(case.comparisons);
        all.aligned.extend(case.aligned);
        all.sweep.best.extend(case.best);
    }
    all.overall = crate::judge::overall(&all);
    all.score = crate::judge::score(&all);
    crate::judge::serving::add_choice(&mut all);
    for (fact, value) in all.results.iter().flat_map(|row| &row.build) {
        all.environment.build.entry(fact.clone()).or_default().insert(value.clone());
    }
    let machines: BTreeSet<_> =
        all.sweep.parts.iter().map(|part| machine(&part.environment)).collect();
    if machines.len() > 1 {
        let message = format!(
            "its cases ran on different machines ({}), so compare times only within a case",
            Vec::from_iter(machines).join("; ")
        );
        all.sweep.warnings.push(Warning::new(Code::DifferentMachine, message));
    }
    all
}

fn machine(environment: &Environment) -> String {
    let devices = environment.backends.iter().flat_map(|backend| &backend.devices);
    let cards = devices
        .filter(|device| device.kind == kernmark_core::DeviceKind::Gpu)
        .map(|device| &*device.name);
    let parts: BTreeSet<_> = cards.chain([&*environment.cpu]).collect();
    format!(
        "{}: {}",
        environment.host.as_deref().unwrap_or("unnamed"),
        Vec::from_iter(parts).join(", ")
    )
}

/// Names the releases that made two plans, if they differ. Nothing else of them can be compared then.
pub fn same_release(a: &BTreeMap<String, String>, b: &BTreeMap<String, String>) -> Result<()> {
    match (a.get(RELEASE_KEY), b.get(RELEASE_KEY)) {
        (Some(one), Some(other)) if one != other => Err(Error::invalid(format!(
            "they differ in the release of kernmark, {one} and {other}"
        ))),
        _ => Ok(()),
    }
}

/// Says in what two plans differ, if they do.
pub fn same_plan(a: &BTreeMap<String, String>, b: &BTreeMap<String, String>) -> Result<()> {
    same_release(a, b)?;
    let mut keys: Vec<_> = a
        .keys()
        .chain(b.keys())
        .filter(|key| a.get(*key) != b.get(*key))
        .map(|key| &**key)
        .collect();
    keys.sort_unstable();
    keys.dedup();
    if keys.is_empty() {
        Ok(())
    } else {
        Err(Error::invalid(format!("they differ in {}", keys.join("; "))))
    }
}

/// Reads the files of shards, and joins them.
pub fn merge_files(paths: &[PathBuf]) -> Result<Results> {
    merge(paths.iter().map(|path| Ok((path.display().to_string(), Results::load(path)?))))
}

/// Joins shards, each with the name of its file. A gate that they had is judged again over all.
fn merge(shards: impl IntoIterator<Item = Result<(String, Results)>>) -> Result<Results> {
    let (mut first, mut cases, mut is_gated) = (None, Vec::new(), false);
    let (mut sweep, mut files) = (Sweep::default(), BTreeMap::<usize, String>::new());
    let mut builds = Builds::default();
    for shard in shards {
        let (name, mut results) = shard?;
        let own: BTreeSet<_> = results.sweep.parts.iter().filter_map(|part| part.shard).collect();
        if own.is_empty()
            || results.sweep.shards < own.last().copied()
            || results.sweep.shards > Some(MOST_SHARDS)
        {
            return Err(Error::invalid(format!(
                "{name} is not a shard; make one with `kernmark run --shard I/N`"
            )));
        }
        let (first_name, _) = first.get_or_insert_with(|| {
            (sweep.plan, sweep.shards) = (results.sweep.plan.clone(), results.sweep.shards);
            (name.clone(), results.environment.clone())
        });
        let place = format!("{first_name} and {name} are of different plans");
        same_plan(&sweep.plan, &results.sweep.plan).map_err(|error| error.at(&place))?;
        if sweep.shards != results.sweep.shards {
            return Err(Error::invalid("they differ in the number of shards").at(place));
        }
        for number in own {
            if let Some(other) = files.insert(number, name.clone()) {
                return Err(Error::invalid(format!(
                    "shard {number} is doubled, in {other} and in {name}; give one of them"
                )));
            }
        }
        builds.add(&name, &results)?;
        cases.extend(split(&mut results));
        sweep.built_with.extend(results.sweep.built_with);
        is_gated |= results.gate.is_some();
        sweep.thinned |= results.sweep.thinned;
        sweep.unfinished.extend(results.sweep.unfinished);
        sweep.parts.extend(results.sweep.parts);
    }
    let (_, environment) = first.ok_or_else(|| Error::invalid("there is no shard to merge"))?;
    sweep.missing =
        (1..=sweep.shards.unwrap_or(0)).filter(|number| !files.contains_key(number)).collect();
    sweep.unfinished.sort_unstable();
    sweep.parts.sort_by_key(|part| part.shard);
    let interrupted = !sweep.missing.is_empty() || !sweep.unfinished.is_empty();
    let mut all = assemble(cases, environment, sweep, interrupted);
    all.gate = is_gated.then(|| crate::judge::gate_of_run(&all));
    Ok(all)
}
