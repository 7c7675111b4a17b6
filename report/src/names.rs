//! What tables call a row and its parts.

use kernmark_results::TargetResult;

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

pub fn variant(row: &TargetResult) -> String {
    let old = row.against.as_ref().map(|against| format!(" ({against})")).unwrap_or_default();
    format!("{}{}{old}", row.variant, axes(row, |name| row.variant_axes.contains(name)))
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
        let old = row.against.iter().map(|against| format!("({against})"));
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
