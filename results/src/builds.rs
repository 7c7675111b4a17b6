//! Tells whether the shards of a merge were built with the same compilers, headers and modules.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use kernmark_core::{Error, Result};
use kernmark_host::sources;

use crate::Results;

const MOST_NAMED: usize = 10;

/// What one shard saw of a file or a variable.
#[derive(Clone)]
struct Seen {
    digest: String,
    shard_file: String,
    host: Option<String>,
}

/// What the shards so far were built with. Each has only what its own cases needed.
#[derive(Default)]
pub struct Builds(HashMap<String, Vec<Seen>>);

impl Builds {
    /// Fails if an earlier shard had another version of something that this one was built with.
    pub fn add(&mut self, shard_file: &str, results: &Results) -> Result<()> {
        let host = &results.environment.host;
        let folders = results.sweep.parts.iter().map(|part| &*part.environment.folder).collect();
        let mut other_file = None;
        let mut changed = BTreeSet::new();
        for (name, digest) in &results.sweep.built_with {
            let own =
                Seen { digest: digest.clone(), shard_file: shard_file.into(), host: host.clone() };
            for key in names_of(name, &folders) {
                let earlier = self.0.entry(key).or_default();
                if let Some(other) = earlier.iter().find(|other| differ(name, other, &own)) {
                    other_file.get_or_insert_with(|| other.shard_file.clone());
                    changed.insert(&**name);
                }
                if earlier.iter().all(|other| other.host != own.host) {
                    earlier.push(own.clone());
                }
            }
        }
        let Some(other_file) = other_file else { return Ok(()) };
        let changed = Vec::from_iter(changed.into_iter().take(MOST_NAMED)).join("; ");
        Err(Error::invalid(format!(
            "{other_file} and {shard_file} were built differently: they differ in {changed}; run one of them again"
        )))
    }
}

/// Machines may keep the work in different folders, so a file also goes by its path from there.
fn names_of(name: &str, folders: &BTreeSet<&str>) -> Vec<String> {
    let relative = folders.iter().filter_map(|folder| Path::new(name).strip_prefix(folder).ok());
    relative.map(|path| path.display().to_string()).chain([name.into()]).collect()
}

fn differ(name: &str, one: &Seen, other: &Seen) -> bool {
    let is_variable = name.starts_with('$');
    if one.host == other.host || is_variable {
        return one.digest != other.digest;
    }
    sources::same_in_copies(&one.digest) != sources::same_in_copies(&other.digest)
}
