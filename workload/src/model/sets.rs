//! The user's real inputs: an `.npz` file, or a folder of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernmark_core::{Error, Result, Tensor};
use kernmark_host::entries;
use kernmark_model::{Input, Model};

use super::dimensions::{Dimensions, describe};
use crate::{InputSet, Memory, Options, npy};

const MOST_SETS: usize = 100_000;

/// The tensors of each set, in the order of the model's inputs. With none, one set holds the files of
/// `--input NAME=FILE`, which otherwise stand in every set.
pub fn read(model: &Model, options: &Options) -> Result<Vec<InputSet>> {
    let mut given = Vec::new();
    for input in &model.inputs {
        let file = options.inputs.get(&input.name);
        let read = |file: &PathBuf| {
            let tensor = npy::read(file, input.element)?;
            check_indices(input, &tensor).map_err(|error| error.at(file.display()))?;
            Ok::<_, Error>(Arc::new(tensor))
        };
        given.push(file.map(read).transpose()?);
    }
    let Some(path) = &options.input_sets else {
        return Ok(vec![InputSet { name: String::new(), tensors: given }]);
    };
    let (mut sets, mut room_bytes) = (Vec::new(), Memory::now().total_bytes / 4.0);
    for file in files_of(path)? {
        let tensors = set_in(&file, model, &given).map_err(|error| error.at(file.display()))?;
        room_bytes -= tensors.iter().flatten().map(|own| own.bytes().len() as f64).sum::<f64>();
        if room_bytes < 0.0 {
            let path = path.display();
            return Err(Error::invalid(format!(
                "{path} holds over a quarter of this machine's memory; use fewer sets"
            )));
        }
        let name = file.file_name().unwrap_or_default().to_string_lossy().into();
        sets.push(InputSet { name, tensors });
    }
    Ok(sets)
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

fn files_of(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = entries(path, "");
    let is_hidden = |file: &PathBuf| {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    files.retain(|file| !is_hidden(file) && (has_ending(file, "npz") || has_ending(file, "npy")));
    match files.len() {
        1..=MOST_SETS => Ok(files),
        count => Err(Error::invalid(format!(
            "{} holds {count} .npz files; it must have from 1 to {MOST_SETS}",
            path.display()
        ))),
    }
}

fn set_in(
    file: &Path,
    model: &Model,
    given: &[Option<Arc<Tensor>>],
) -> Result<Vec<Option<Arc<Tensor>>>> {
    let wanted = || {
        let inputs = model
            .inputs
            .iter()
            .map(|own| format!("`{}`, {} {}", own.name, own.element, describe(own)));
        format!("the model takes {}", inputs.collect::<Vec<_>>().join("; "))
    };
    let mut arrays = match &model.inputs[..] {
        [only] if has_ending(file, "npy") => {
            BTreeMap::from([(only.name.clone(), npy::load(file)?)])
        }
        _ if has_ending(file, "npy") => {
            return Err(Error::invalid(format!(
                "it holds one array, and {}; write NAME=FILE.npy, or use an .npz",
                wanted()
            )));
        }
        _ => npy::load_archive(file)?,
    };
    if let Some(extra) =
        arrays.keys().find(|name| model.inputs.iter().all(|own| own.name != **name))
    {
        return Err(Error::invalid(format!(
            "it has an array `{extra}`, which is no input; {}",
            wanted()
        )));
    }
    let (mut tensors, mut dimensions) = (Vec::new(), Dimensions::default());
    for (input, given) in model.inputs.iter().zip(given) {
        let name = &input.name;
        let tensor = match (given, arrays.remove(name)) {
            (Some(given), _) => Arc::clone(given),
            (None, Some(array)) => {
                let tensor = npy::convert(array, input.element)
                    .map_err(|error| error.at(format!("`{name}`")))?;
                check_indices(input, &tensor)?;
                Arc::new(tensor)
            }
            (None, None) => {
                return Err(Error::invalid(format!("it has no array `{name}`; {}", wanted())));
            }
        };
        dimensions.add(input, Some(tensor.shape()))?;
        tensors.push(Some(tensor));
    }
    Ok(tensors)
}

fn check_indices(input: &Input, tensor: &Tensor) -> Result<()> {
    let Some(rows) = input.index_bound.map(|rows| rows as f64) else { return Ok(()) };
    // ONNX counts negative indices from the end.
    match tensor.values().find(|value| !(-rows..rows).contains(value)) {
        Some(value) => Err(Error::invalid(format!(
            "it holds {value}, but `{}` indexes a table of {rows} rows; use this model's own ids",
            input.name
        ))),
        None => Ok(()),
    }
}
