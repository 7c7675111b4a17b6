//! The files beside a model that hold its weights.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use kernmark_core::{Error, Result};

use crate::proto::Graph;

/// Each with its size.
pub(crate) fn weight_files(graph: &Graph, model: &Path) -> Result<Vec<(PathBuf, u64)>> {
    let entries = graph.initializer.iter().flat_map(|weight| &weight.external_data);
    let locations: BTreeSet<&str> =
        entries.filter(|entry| entry.key == "location").map(|entry| &*entry.value).collect();
    let size = |location| {
        let path = weights_path(model, location)?;
        path.metadata().map(|file| (path.clone(), file.len())).map_err(|error| {
            Error::invalid(format!(
                "its weights are in {}, which cannot be read ({error}); put that file beside it",
                path.display()
            ))
        })
    };
    locations.into_iter().map(size).collect()
}

/// Where the weights are that a model names by `location`.
///
/// The name may not leave the model's folder, but it may be a link that does: in a hub's cache, a
/// model and its weights are links from one folder to files with other names elsewhere. Where the
/// model alone is a link, the weights are beside its target.
pub fn weights_path(model: &Path, location: &str) -> Result<PathBuf> {
    let within = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if !Path::new(location).components().all(within) {
        return Err(Error::invalid(format!(
            "its weights are said to be in `{location}`, outside its folder; save it again with \
             the weights beside it"
        )));
    }
    let beside = model.with_file_name(location);
    let beside_target = model.canonicalize().ok().map(|target| target.with_file_name(location));
    Ok(beside_target.filter(|path| !beside.exists() && path.exists()).unwrap_or(beside))
}
