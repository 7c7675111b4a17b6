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

/// A few names, or the first of many.
pub fn some_of(names: &[String]) -> String {
    match names.len() {
        ..=4 => names.join(", "),
        count => format!("{} and {} more", names[..3].join(", "), count - 3),
    }
}
