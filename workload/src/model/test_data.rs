//! ONNX's `test_data_set_N` folders, which hold `input_K.pb` and `output_K.pb`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernmark_core::{Error, Result, Tensor};
use kernmark_host::{entries, read_within};
use kernmark_model::Model;
use kernmark_model::test_data::{Container, decode, name_in};

use crate::Memory;

/// The folder itself if it is one set, or else those within it.
pub fn folders(folder: &Path) -> Vec<PathBuf> {
    if ["input_", "output_"].iter().any(|start| !numbered(folder, start, ".pb").is_empty()) {
        return vec![folder.into()];
    }
    let within = numbered(folder, "test_data_set_", "").into_iter().map(|(_, path)| path);
    within.filter(|path| path.is_dir()).collect()
}

/// The entries whose names have a number between these two parts, in the order of those.
fn numbered(folder: &Path, start: &str, end: &str) -> Vec<(usize, PathBuf)> {
    let number = |path: PathBuf| {
        let number = path.file_name()?.to_str()?.strip_prefix(start)?.strip_suffix(end)?.parse();
        Some((number.ok()?, path))
    };
    let mut all: Vec<_> = entries(folder, start).into_iter().filter_map(number).collect();
    all.sort();
    all
}

/// One side's files, each with the name of the value that it is for: the one that it holds itself, or
/// else the one at its number.
fn files(folder: &Path, side: &str, names: &[&str]) -> Result<Vec<(String, PathBuf, Vec<u8>)>> {
    let limit_bytes = (Memory::now().total_bytes / 4.0) as u64;
    let mut all = Vec::new();
    for (number, path) in numbered(folder, &format!("{side}_"), ".pb") {
        let bytes = read_within(&path, limit_bytes)?;
        let own = name_in(&bytes).filter(|name| names.contains(&&**name));
        let name = own.or_else(|| names.get(number).map(|name| name.to_string())).ok_or_else(|| {
            Error::invalid(format!(
                "it has {side}_{number}.pb, and the model has {} {side}(s); use this model's own data",
                names.len()
            ))
        })?;
        all.push((name, path, bytes));
    }
    Ok(all)
}

fn in_file(path: &Path) -> impl Fn(Error) -> Error {
    |error| error.at(path.file_name().unwrap_or_default().display())
}

/// The inputs that a set has, by name.
pub fn inputs(folder: &Path, model: &Model) -> Result<Vec<(String, Tensor)>> {
    let names: Vec<_> = model.inputs.iter().map(|input| &*input.name).collect();
    let mut all = Vec::new();
    for (name, path, bytes) in files(folder, "input", &names)? {
        let Some(input) = model.inputs.iter().find(|input| input.name == name) else { continue };
        all.push((name, decode(&bytes, input.container, input.element).map_err(in_file(&path))?));
    }
    Ok(all)
}

/// For each of the model's outputs, what a set says that it must be.
pub fn outputs(folder: &Path, model: &Model) -> Result<Vec<Option<Arc<Tensor>>>> {
    let mut names: Vec<_> = model.outputs.iter().map(|(name, _)| &**name).collect();
    for (place, name) in &model.other_outputs {
        names.insert(*place, name);
    }
    let mut expected = vec![None; model.outputs.len()];
    for (name, path, bytes) in files(folder, "output", &names)? {
        let Some(index) = model.outputs.iter().position(|(own, _)| *own == name) else { continue };
        let converted = model.converted_outputs.iter().find(|(own, _)| *own == name);
        let container = converted.map_or(Container::Tensor, |(_, container)| *container);
        let element = model.outputs[index].1;
        let tensor =
            decode(&bytes, container, element).and_then(|own| crate::npy::convert(own, element));
        expected[index] = Some(Arc::new(tensor.map_err(in_file(&path))?));
    }
    Ok(expected)
}
