//! `--shapes`, in which a name may come several times.

use std::collections::BTreeMap;

use kernmark_bench_harness::Options;
use kernmark_core::{Error, Result};

use super::values::Named;

/// The first shape of each input makes one case, the second another. An only one holds for all.
pub fn apply(given: &[Named<Vec<usize>>], options: &mut Options) -> Result<()> {
    let mut by_name: BTreeMap<&String, Vec<_>> = BTreeMap::new();
    for (name, shape) in given.iter().flat_map(|named| &named.0) {
        by_name.entry(name).or_default().push(shape);
    }
    let most = by_name.values().map(Vec::len).max().unwrap_or(0);
    if let Some((name, own)) = by_name.iter().find(|(_, own)| ![1, most].contains(&own.len())) {
        return Err(Error::invalid(format!(
            "--shapes gives `{name}` {} shapes and another input {most}; give each input one, or {most}",
            own.len()
        )));
    }
    let mut cases = (0..most).map(|index| {
        by_name
            .iter()
            .map(|(name, own)| (name.to_string(), own[index % own.len()].clone()))
            .collect()
    });
    options.shapes = cases.next().unwrap_or_default();
    options.further_shapes = cases.collect();
    Ok(())
}
