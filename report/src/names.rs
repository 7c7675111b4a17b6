//! What tables call a row and its parts.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use kernmark_results::{Status, TargetResult};

/// The values of some of a row's axes, each after a space.
pub fn axes(row: &TargetResult, keep: impl Fn(&String) -> bool) -> String {
    row.point()
        .iter()
        .filter(|(name, _)| keep(name))
        .map(|(name, value)| format!(" {name}={value}"))
        .collect()
}

pub fn title(row: &TargetResult) -> String {
    format!("{}{}", row.workload, axes(row, |name| !row.variant_axes.contains(name)))
}

/// What follows the name of an old version's target, such as ` (old: HEAD)`.
pub fn version(row: &TargetResult) -> String {
    row.against.as_ref().map(|against| format!(" (old: {against})")).unwrap_or_default()
}

pub fn variant(row: &TargetResult) -> String {
    format!("{}{}{}", row.variant, axes(row, |name| row.variant_axes.contains(name)), version(row))
}

/// Its `name`, or for an old version such as `the old plain in HEAD`.
pub fn baseline_in_a_sentence(
    row: &TargetResult,
    name: impl Fn(&TargetResult) -> String,
) -> String {
    match &row.against {
        Some(against) => {
            format!("the old {} in {against}", name(row).replacen(&version(row), "", 1))
        }
        None => name(row),
    }
}

/// The backend with its device's number, as the id ends.
pub fn backend(row: &TargetResult) -> &str {
    row.id
        .rfind(&format!("@{}", row.backend))
        .filter(|_| !row.backend.is_empty())
        .map_or("", |at| &row.id[at + 1..])
}

pub fn label(row: &TargetResult) -> String {
    match backend(row) {
        "" => variant(row),
        backend => format!("{} on {backend}", variant(row)),
    }
}

/// A target's name after its workload's, unless it begins with that, as a model's does.
pub fn with_workload(row: &TargetResult, name: String) -> String {
    if row.variant == row.workload { name } else { format!("{} {name}", row.workload) }
}

/// The target with its case.
pub fn in_full(row: &TargetResult) -> String {
    format!("{} in {}", label(row), title(row))
}

/// A few names, or the first of many or of long ones.
pub fn some_of(names: &[String]) -> String {
    const ROOM: usize = 70;
    let fits = |count: &usize| names[..*count].join(", ").chars().count() <= ROOM;
    let most = if names.len() <= 4 { names.len() } else { 3 };
    match (1..=most).rev().find(fits).unwrap_or(most.min(1)) {
        count if count == names.len() => names.join(", "),
        count => format!("{} and {} more", names[..count].join(", "), names.len() - count),
    }
}

/// A name for each of some rows, made only of what differs among them.
pub fn telling(rows: &[&TargetResult]) -> Vec<String> {
    let parts = |row: &&TargetResult| {
        let old = row.against.iter().map(|against| format!("(old: {against})"));
        let axes = row.point().into_iter().map(|(name, value)| format!("{name}={value}"));
        let names = [row.workload.clone(), row.variant.clone()].into_iter();
        names.chain(axes).chain(old).chain([format!("on {}", backend(row))]).collect::<Vec<_>>()
    };
    let all: Vec<_> = rows.iter().map(parts).collect();
    let mut common = all.first().cloned().unwrap_or_default();
    common.retain(|part| all.iter().all(|own| own.contains(part)));
    let name = |(row, mut parts): (&&TargetResult, Vec<String>)| {
        parts.retain(|part| !common.contains(part));
        if parts.is_empty() { label(row) } else { parts.join(" ") }
    };
    rows.iter().zip(all).map(name).collect()
}

/// The ways to name several rows at once.
const GROUPINGS: [fn(&TargetResult) -> String; 3] = [
    |row| format!("every target on {}", backend(row)),
    |row| format!("{} in every case", label(row)),
    |row| format!("every target in {}", title(row)),
];

/// Names any of some rows in few words, and leaves none out.
pub struct Namer<'a> {
    ids: HashSet<&'a str>,
    /// The number of rows that each name of [`GROUPINGS`] stands for.
    group_sizes: HashMap<String, usize>,
    has_one_case: bool,
}

impl<'a> Namer<'a> {
    /// For those of these rows that worked, or have a warning.
    pub fn new(rows: &'a [TargetResult]) -> Self {
        let ran = rows.iter().filter(|row| row.status == Status::Ok || !row.warnings.is_empty());
        let mut group_sizes = HashMap::new();
        for name in ran.clone().flat_map(|row| GROUPINGS.map(|group| group(row))) {
            *group_sizes.entry(name).or_default() += 1;
        }
        let has_one_case = rows.windows(2).all(|two| title(&two[0]) == title(&two[1]));
        Self { ids: ran.map(|row| &*row.id).collect(), group_sizes, has_one_case }
    }

    /// One row's name, with its case if there are several.
    pub fn name(&self, row: &TargetResult) -> String {
        if self.has_one_case { label(row) } else { in_full(row) }
    }

    /// Nothing, where they are all the rows.
    pub fn names(&self, rows: &[&TargetResult]) -> Vec<String> {
        let rows: IndexMap<_, _> = rows.iter().map(|row| (&*row.id, *row)).collect();
        if rows.len() == self.ids.len() && rows.keys().all(|id| self.ids.contains(id)) {
            return Vec::new();
        }
        let mut counts: HashMap<_, usize> = HashMap::new();
        for name in rows.values().flat_map(|row| GROUPINGS.map(|group| group(row))) {
            *counts.entry(name).or_default() += 1;
        }
        let is_whole =
            |name: &String| counts[name] > 1 && self.group_sizes.get(name) == counts.get(name);
        let name = |row: &&TargetResult| {
            let mut groups = GROUPINGS.iter().map(|group| group(row));
            groups.find(is_whole).unwrap_or_else(|| self.name(row))
        };
        Vec::from_iter(rows.values().map(name).collect::<IndexSet<_>>())
    }
}
