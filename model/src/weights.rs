//! The files beside a model that hold its weights.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use kernmark_core::{Error, Result};
use prost::bytes::Bytes;

use crate::proto::Graph;

/// A file's contents, which are read only where they are looked at.
pub(crate) fn mapped(path: &Path) -> std::io::Result<Bytes> {
    let file = std::fs::File::open(path)?;
    // SAFETY: the map is only read, and only while an outline is made. As with every ONNX engine, the
    // file must not be cut short by another process in that moment.
    unsafe { memmap2::Mmap::map(&file) }.map(Bytes::from_owner)
}

/// The names that a model gives them.
pub(crate) fn weight_locations(graph: &Graph) -> Vec<String> {
    let entries = graph.initializer.iter().flat_map(|weight| &weight.external_data);
    let locations: BTreeSet<&str> =
        entries.filter(|entry| entry.key == "location").map(|entry| &*entry.value).collect();
    locations.into_iter().map(String::from).collect()
}

/// One of them, with its size.
pub(crate) fn weight_file(model: &Path, location: &str) -> Result<(PathBuf, u64)> {
    let path = weights_path(model, location)?;
    let bytes = mapped(&path).map_err(|error| {
        Error::invalid(format!(
            "its weights are in {}, which cannot be read ({error}); put that file beside it",
            path.display()
        ))
    })?;
    refuse_a_pointer(&bytes).map_err(|error| error.at(path.display()))?;
    Ok((path, bytes.len() as u64))
}

pub(crate) fn refuse_a_pointer(file: &[u8]) -> Result<()> {
    match file.starts_with(b"version https://git-lfs") {
        true => Err(Error::invalid("this is a Git LFS pointer; run `git lfs pull` first")),
        false => Ok(()),
    }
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
