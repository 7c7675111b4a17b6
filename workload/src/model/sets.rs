//! The user's real inputs: an `.npz` file, a folder of them, or ONNX's folders of test data.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use kernmark_core::{Error, Result, Tensor};
use kernmark_host::entries;
use kernmark_model::values::strings;
use kernmark_model::{Input, Model};

use super::dimensions::{Dimensions, describe};
use super::test_data;
use crate::npy::{self, Array};
use crate::{InputSet, Memory, Options};

const MOST_SETS: usize = 100_000;

/// The tensors of each set, in the order of the model's inputs. With none, one set holds the files of
/// `--input NAME=FILE`, which otherwise stand in every set.
pub fn read(model: &Model, options: &Options) -> Result<Vec<InputSet>> {
    let mut given = Vec::new();
    for input in &model.inputs {
        let file = options.inputs.get(&input.name);
        let read = |file: &PathBuf| {
            let tensor = npy::load(file).and_then(|array| for_input(array, input));
            let checked = tensor.and_then(|tensor| check_indices(input, &tensor).map(|()| tensor));
            checked.map(Arc::new).map_err(|error| error.at(file.display()))
        };
        given.push(file.map(read).transpose()?);
    }
    let Some(path) = &options.input_sets else {
        return Ok(vec![InputSet { tensors: given, ..InputSet::default() }]);
    };
    let (mut sets, mut room_bytes) = (Vec::new(), Memory::now().total_bytes / 4.0);
    for file in files_of(path)? {
        let set = set_in(&file, model, &given).map_err(|error| error.at(file.display()))?;
        let tensors = set.tensors.iter().chain(&set.expected).flatten();
        room_bytes -= tensors.map(|own| own.bytes().len() as f64).sum::<f64>();
        if room_bytes < 0.0 {
            let path = path.display();
            return Err(Error::invalid(format!(
                "{path} holds over a quarter of this machine's memory; use fewer sets"
            )));
        }
        sets.push(set);
    }
    if sets.len() > 1 && !options.expected.is_empty() {
        return Err(Error::invalid("--expected is for one set of inputs; name one .npz file"));
    }
    if !options.inputs.is_empty() && sets.iter().any(|set| set.expected.iter().any(Option::is_some))
    {
        return Err(Error::invalid(
            "the test data's outputs are those of its own inputs; leave out --input NAME=FILE.npy",
        ));
    }
    pad_strings_alike(model, &mut sets)?;
    Ok(sets)
}

/// The sets in groups of one shape, the smallest first.
pub fn by_shape(sets: Vec<InputSet>) -> Vec<Vec<InputSet>> {
    let mut groups: IndexMap<Vec<Vec<usize>>, Vec<_>> = IndexMap::new();
    for set in sets {
        let shapes = set.tensors.iter().flatten().map(|tensor| tensor.shape().to_vec()).collect();
        groups.entry(shapes).or_default().push(set);
    }
    let elements = |shapes: &[Vec<usize>]| {
        shapes.iter().map(|own| own.iter().product::<usize>()).sum::<usize>()
    };
    groups.sort_by(|a, _, b, _| elements(a).cmp(&elements(b)));
    groups.into_values().collect()
}

/// Without the dimension that runs along each string.
pub fn shape_in_graph<'a>(input: &Input, tensor: &'a Tensor) -> &'a [usize] {
    &tensor.shape()[..tensor.shape().len().saturating_sub(input.is_text.into())]
}

/// So that longer strings make no other shape.
fn pad_strings_alike(model: &Model, sets: &mut [InputSet]) -> Result<()> {
    for id in (0..model.inputs.len()).filter(|id| model.inputs[*id].is_text) {
        let widths =
            sets.iter().filter_map(|set| set.tensors[id].as_ref()?.shape().last().copied());
        let width = widths.max().unwrap_or(1);
        for tensor in sets.iter_mut().filter_map(|set| set.tensors[id].as_mut()) {
            let (shape, all) = strings::unpadded(tensor);
            *tensor = Arc::new(strings::padded(shape, &all, width)?);
        }
    }
    Ok(())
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
    if files.is_empty() {
        files = test_data::folders(path);
    }
    match files.len() {
        1..=MOST_SETS => Ok(files),
        count => Err(Error::invalid(format!(
            "{} holds {count} .npz files or test_data_set folders; it must have from 1 to {MOST_SETS}",
            path.display()
        ))),
    }
}

fn set_in(file: &Path, model: &Model, given: &[Option<Arc<Tensor>>]) -> Result<InputSet> {
    let wanted = || {
        let inputs = model
            .inputs
            .iter()
            .map(|own| format!("`{}`, {} {}", own.name, own.element, describe(own)));
        format!("the model takes {}", inputs.collect::<Vec<_>>().join("; "))
    };
    let mut arrays = match &model.inputs[..] {
        _ if file.is_dir() => {
            let is_text =
                |name: &String| model.inputs.iter().any(|own| own.name == *name && own.is_text);
            let array = |(name, tensor): (String, Tensor)| {
                let array =
                    if is_text(&name) { Array::Strings(tensor) } else { Array::Numbers(tensor) };
                (name, array)
            };
            test_data::inputs(file, model)?.into_iter().map(array).collect()
        }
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
                let tensor =
                    for_input(array, input).map_err(|error| error.at(format!("`{name}`")))?;
                // Test data is the model's own, which may mark an index as one to ignore.
                if !file.is_dir() {
                    check_indices(input, &tensor)?;
                }
                Arc::new(tensor)
            }
            (None, None) => {
                return Err(Error::invalid(format!("it has no array `{name}`; {}", wanted())));
            }
        };
        dimensions.add(input, Some(shape_in_graph(input, &tensor)))?;
        tensors.push(Some(tensor));
    }
    let expected = if file.is_dir() { test_data::outputs(file, model)? } else { Vec::new() };
    let name = file.file_name().unwrap_or_default().to_string_lossy().into();
    Ok(InputSet { name, tensors, expected })
}

fn for_input(array: Array, input: &Input) -> Result<Tensor> {
    match (array, input.is_text) {
        (Array::Strings(tensor), true) => Ok(tensor),
        (Array::Numbers(_), true) => {
            Err(Error::invalid("it holds numbers, and the input takes strings"))
        }
        (array, false) => npy::convert(array.numbers()?, input.element),
    }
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
