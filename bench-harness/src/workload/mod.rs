//! Workloads, read and expanded into cases. All that a user can get wrong is refused here, before
//! anything is compiled or allocated.

mod against;
mod axes;
pub mod builder;
mod expr;
mod manifest;
mod model;
mod npy;
mod rivals;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernmark_core::{Body, Buffer, Error, Result, Role, Tensor, Warning};
use kernmark_model::Model;

use crate::Options;
use crate::inputs::Fill;
use crate::verify::Tolerance;
pub use against::OldVersion;
pub use axes::{Point, check_size, describe_point};

/// A manifest, a model or a builder's workload, expanded into its cases.
#[derive(Clone, Debug)]
pub struct Workload {
    pub(crate) name: String,
    pub(crate) path: Option<PathBuf>,
    pub(crate) cases: Vec<Arc<Case>>,
}

/// A workload at one point of the axes that decide its answer.
#[derive(Clone, Debug, Default)]
pub struct Case {
    pub axes: Point,
    /// Those of `axes` that nobody set.
    pub pinned: Vec<String>,
    pub buffers: Vec<Buffer>,
    /// One for each buffer.
    pub fills: Vec<Fill>,
    /// The contents of `expected` files, by the buffer's place.
    pub expected: Vec<(usize, Arc<Tensor>)>,
    pub tolerance: Tolerance,
    pub work: Work,
    /// In the order of the file.
    pub forms: Vec<Form>,
    /// The place in `forms` of the reference.
    pub reference: Option<usize>,
    /// The size of a model's files.
    pub model_bytes: u64,
    pub warnings: Vec<Warning>,
}

/// What one iteration does, for throughput.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub bytes: Option<f64>,
    pub flops: Option<f64>,
    /// The items in a model's batch.
    pub samples: Option<f64>,
}

/// A variant at one point of its own axes.
#[derive(Clone, Debug, Default)]
pub struct Form {
    pub variant: String,
    pub axes: Point,
    /// What it does, in each language that it is written in.
    pub bodies: Vec<(String, Body)>,
    pub model: Option<Arc<Model>>,
    /// A model's own, where it is a variant of another: its outputs may have other names, and its
    /// floats another width.
    pub buffers: Option<Vec<Buffer>>,
}

impl Workload {
    /// Reads a manifest (`.toml`) or a model (`.onnx`), with the axes and inputs that `options` set.
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        let extension = path.extension().map(|e| e.to_string_lossy().to_lowercase());
        let (name, cases) = match extension.as_deref() {
            _ if path.is_dir() => return Err(neither(path, "is a folder")),
            Some("toml") => manifest::read(&manifest::Document::read(path)?, options)?,
            // A hub's cache keeps models under names with no extension.
            Some("onnx") | None => (None, model::cases(path, &Default::default(), options)?),
            Some(_) => return Err(neither(path, "is of another kind")),
        };
        Ok(Self::named(name, Some(path), cases))
    }

    fn named(name: Option<String>, path: Option<&Path>, cases: Vec<Case>) -> Self {
        let stem = || path.and_then(Path::file_stem).unwrap_or_default().to_string_lossy().into();
        Self {
            name: name.filter(|name| !name.is_empty()).unwrap_or_else(stem),
            path: path.map(Path::to_owned),
            cases: cases.into_iter().map(Arc::new).collect(),
        }
    }
}

fn neither(path: &Path, why: &str) -> Error {
    let path = path.display();
    Error::invalid(format!("{path} {why}; name a manifest (.toml) or an ONNX model (.onnx)"))
}

impl Case {
    pub fn is_model(&self) -> bool {
        self.model_bytes > 0
    }

    pub fn buffers_of<'a>(&'a self, form: &'a Form) -> &'a [Buffer] {
        form.buffers.as_ref().unwrap_or(&self.buffers)
    }

    /// The buffers that the harness fills with data, and with what.
    pub fn inputs(&self) -> impl Iterator<Item = (&Buffer, &Fill)> {
        let all = self.buffers.iter().zip(&self.fills);
        all.filter(|(buffer, _)| matches!(buffer.role, Role::In | Role::InOut))
    }

    /// Each input's type, shape and contents, in words.
    pub fn described_inputs(&self) -> BTreeMap<String, String> {
        let describe = |(buffer, fill): (&Buffer, &Fill)| {
            (buffer.name.clone(), format!("{}{:?} {fill}", buffer.element, buffer.shape))
        };
        self.inputs().map(describe).collect()
    }

    /// The host memory of one worker: the buffers, and two copies while it checks them. An engine holds a
    /// model's file, its tensors and their packed forms at once.
    pub fn worker_bytes(&self) -> f64 {
        let buffers: f64 = self.buffers.iter().map(|buffer| buffer.byte_len() as f64).sum();
        3.0 * (buffers + self.model_bytes as f64)
    }

    /// The host memory for checking: one target's outputs, and the reference's for both checks.
    pub fn checking_bytes(&self) -> f64 {
        let outputs = self.buffers.iter().filter(|buffer| is_output(buffer));
        3.0 * outputs.map(|buffer| buffer.byte_len() as f64).sum::<f64>()
    }
}

pub fn is_output(buffer: &Buffer) -> bool {
    matches!(buffer.role, Role::Out | Role::InOut)
}

/// What to add to a message about an unknown name: the nearest known one, else all of them.
pub fn suggestion<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let mut known: Vec<_> = known.into_iter().collect();
    known.sort_unstable();
    known.dedup();
    let distance =
        |name: &&str| strsim::osa_distance(&unknown.to_lowercase(), &name.to_lowercase());
    match known.iter().copied().min_by_key(distance) {
        None => "there are none".into(),
        Some(near)
            if distance(&near) <= unknown.len().max(near.len()).div_ceil(3) && known.len() > 1 =>
        {
            format!("did you mean `{near}`?")
        }
        Some(_) => format!("the choices are `{}`", known.join("`, `")),
    }
}
