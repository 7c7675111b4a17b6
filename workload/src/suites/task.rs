//! GPU MODE's tasks: a folder with `task.yml`.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kernmark_core::axis::{AxisValue, Point};
use kernmark_core::{Error, Result};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::listed::{Listed, read_text};

pub const FILE: &str = "task.yml";

/// What stands for the submission among a task's files.
const SUBMISSION: &str = "@SUBMISSION@";

#[derive(Deserialize)]
struct Task {
    files: Vec<File>,
    #[serde(default)]
    tests: Vec<Arguments>,
    #[serde(default)]
    benchmarks: Vec<Arguments>,
    #[serde(default)]
    multi_gpu: bool,
}

#[derive(Deserialize)]
struct File {
    name: String,
    source: PathBuf,
}

/// Those of `generate_input`.
type Arguments = Map<String, Value>;

/// Its tests, which are only verified, and then its benchmarks.
pub fn list(path: &Path) -> Result<Vec<Listed>> {
    let refuse = |why: &dyn std::fmt::Display| Error::invalid(format!("{}: {why}", path.display()));
    let task: Task = yaml_serde::from_str(&read_text(path)?).map_err(|error| refuse(&error))?;
    let mut modules = IndexMap::new();
    for File { name, source } in task.files.iter().filter(|own| own.source != Path::new(SUBMISSION))
    {
        let file = path.with_file_name(source).canonicalize();
        let file = file.map_err(|error| refuse(&format!("{}: {error}", source.display())))?;
        modules.extend(name.strip_suffix(".py").map(|name| (name, file)));
    }
    if !modules.contains_key("reference") {
        return Err(refuse(&"its `files` have no reference.py"));
    } else if task.multi_gpu {
        return Err(refuse(&"it needs several cards at once, which is not supported"));
    } else if task.tests.is_empty() && task.benchmarks.is_empty() {
        return Err(refuse(&"it has no `tests` and no `benchmarks`"));
    }
    let listed = |arguments: &Arguments, set: &str| {
        let mut axes: Point =
            arguments.iter().filter(|(name, _)| *name != "seed").map(axis).collect();
        axes.insert("set".into(), AxisValue::Word(set.into()));
        Listed {
            axes,
            constants: Vec::new(),
            description: json!({ "format": "task", "modules": Vec::from_iter(&modules), "arguments": arguments }),
            files: modules.values().cloned().collect(),
            is_timed: set == "benchmark",
        }
    };
    let tests = task.tests.iter().map(|own| listed(own, "test"));
    Ok(tests.chain(task.benchmarks.iter().map(|own| listed(own, "benchmark"))).collect())
}

fn axis((name, value): (&String, &Value)) -> (String, AxisValue) {
    let word = || AxisValue::Word(value.as_str().map_or_else(|| value.to_string(), String::from));
    (name.clone(), value.as_i64().map_or_else(word, AxisValue::Integer))
}
