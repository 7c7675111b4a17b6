//! SOL-ExecBench's and FlashInfer-Bench's problems: a definition, and a line of JSON for each workload.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kernmark_core::axis::AxisValue;
use kernmark_core::{Error, Result};
use kernmark_host::folder_in;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::listed::{Listed, read_text};

pub const FILE: &str = "definition.json";

/// Those of the suites' types that can be checked. Floats of four bits cannot.
const TYPES: [&str; 12] = [
    "float64",
    "float32",
    "float16",
    "bfloat16",
    "float8_e4m3fn",
    "float8_e5m2",
    "int64",
    "int32",
    "int16",
    "int8",
    "uint8",
    "bool",
];

#[derive(Deserialize)]
struct Definition {
    name: String,
    op_type: Option<String>,
    axes: IndexMap<String, Axis>,
    inputs: IndexMap<String, Tensor>,
    outputs: IndexMap<String, Tensor>,
    reference: String,
    custom_inputs_entrypoint: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Axis {
    Const { value: i64 },
    Var {},
    Expr { expression: String },
}

#[derive(Deserialize, Serialize)]
struct Tensor {
    /// Each extent is an axis's name or a number. A plain number has none.
    shape: Option<Vec<Value>>,
    dtype: String,
    description: Option<String>,
}

#[derive(Deserialize)]
struct Line {
    axes: IndexMap<String, i64>,
    #[serde(default)]
    inputs: IndexMap<String, Input>,
    tolerance: Option<Tolerance>,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Input {
    Random {},
    Custom {},
    Scalar { value: Value },
    Safetensors { path: PathBuf, tensor_key: String },
}

#[derive(Default, Deserialize, Serialize)]
struct Tolerance {
    max_atol: Option<f64>,
    max_rtol: Option<f64>,
    required_matched_ratio: Option<f64>,
    max_error_cap: Option<f64>,
    allow_negative_inf: Option<bool>,
}

/// The file of a definition's workloads: beside it, or in a trace under `workloads` for `definitions`.
pub fn workloads_of(path: &Path) -> Option<PathBuf> {
    if path.ends_with(FILE) {
        return Some(path.with_file_name("workload.jsonl"));
    }
    let folder = path.ancestors().find(|own| own.ends_with("definitions"))?;
    let within = path.strip_prefix(folder).ok()?.with_extension("jsonl");
    let workloads = folder.with_file_name("workloads").join(within);
    (path.extension()? == "json" && workloads.exists()).then_some(workloads)
}

/// The name of the definition that a file is a solution for, if it is one.
pub fn solved_by(path: &Path) -> Option<String> {
    path.extension().filter(|end| *end == "json")?;
    let solution: Value = serde_json::from_str(&read_text(path).ok()?).ok()?;
    solution.get("sources").map(|_| solution["definition"].as_str().unwrap_or_default().into())
}

/// Its name, and its workloads.
pub fn list(path: &Path) -> Result<(String, Vec<Listed>)> {
    let definition = serde_json::from_str::<Definition>(&read_text(path)?);
    let checked =
        definition.map_err(|error| Error::invalid(error.to_string())).and_then(Definition::checked);
    let definition = checked.map_err(|error| error.at(path.display()))?;
    let workloads = workloads_of(path).unwrap_or_default();
    let text = read_text(&workloads)?;
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let listed = |(number, line): (usize, &str)| {
        definition
            .workload(line, path)
            .map_err(|error| error.at(format!("{}:{number}", workloads.display())))
    };
    let all = lines.map(listed).collect::<Result<Vec<_>>>()?;
    if all.is_empty() {
        return Err(Error::invalid(format!("{} holds no workload", workloads.display())));
    }
    Ok((definition.name, all))
}

impl Definition {
    fn checked(self) -> Result<Self> {
        for (name, Tensor { shape, dtype, .. }) in self.inputs.iter().chain(&self.outputs) {
            if !TYPES.contains(&&**dtype) {
                return Err(Error::invalid(format!(
                    "`{name}` has the type {dtype}, which is not supported"
                )));
            }
            let is_known =
                |extent: &str| self.axes.contains_key(extent) || extent.parse::<u64>().is_ok();
            let is_unknown = |extent: &&Value| !extent.as_str().map_or(extent.is_u64(), is_known);
            if let Some(extent) = shape.iter().flatten().find(is_unknown) {
                return Err(Error::invalid(format!(
                    "the shape of `{name}` has {extent}, which is no axis"
                )));
            }
        }
        Ok(self)
    }

    fn workload(&self, text: &str, path: &Path) -> Result<Listed> {
        let malformed = |error: serde_json::Error| Error::invalid(error.to_string());
        let whole: Value = serde_json::from_str(text).map_err(malformed)?;
        // FlashInfer-Bench has each within a trace.
        let mut line =
            Line::deserialize(whole.get("workload").unwrap_or(&whole)).map_err(malformed)?;
        let is_unset = |(name, axis): &(&String, &Axis)| {
            matches!(axis, Axis::Var {}) && !line.axes.contains_key(*name)
        };
        if let Some((name, _)) = self.axes.iter().find(is_unset) {
            return Err(Error::invalid(format!("it gives the axis `{name}` no value")));
        }
        let mut files = Vec::new();
        for input in line.inputs.values_mut() {
            if let Input::Safetensors { path: file, .. } = input {
                // One that is missing is named when its case runs, and costs only that case.
                if let Some(found) = find_tensors(file, path) {
                    file.clone_from(&found);
                    files.push(found);
                }
            }
        }
        let constants = self.axes.iter().filter(|(_, axis)| matches!(axis, Axis::Const { .. }));
        Ok(Listed {
            axes: line
                .axes
                .into_iter()
                .map(|(name, value)| (name, AxisValue::Integer(value)))
                .collect(),
            constants: constants.map(|(name, _)| name.clone()).collect(),
            description: json!({
                "format": "definition",
                "is_flashinfers": whole.get("workload").is_some(),
                "operation": self.op_type,
                "axes": Vec::from_iter(&self.axes),
                "inputs": Vec::from_iter(&self.inputs),
                "outputs": Vec::from_iter(&self.outputs),
                "reference": self.reference,
                "custom": self.custom_inputs_entrypoint,
                "given": line.inputs,
                "tolerance": line.tolerance.unwrap_or_default(),
            }),
            files,
            is_timed: true,
        })
    }
}

/// A file's path starts at its data set's root, which may be any folder above the definition, or
/// `FLASHINFER_TRACE_DIR`. It may repeat that root's own last folders.
fn find_tensors(file: &Path, definition: &Path) -> Option<PathBuf> {
    let named = folder_in("FLASHINFER_TRACE_DIR");
    let parts: Vec<_> = file.iter().collect();
    let tails = (0..parts.len()).map(|first| PathBuf::from_iter(&parts[first..]));
    let roots = || definition.ancestors().skip(1).chain(named.as_deref());
    tails.flat_map(|tail| roots().map(move |root| root.join(&tail))).find(|own| own.is_file())
}
