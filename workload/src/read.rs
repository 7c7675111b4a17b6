//! Reads the file that a user names.

use std::path::Path;
use std::sync::Arc;

use kernmark_core::{Error, Result};

use crate::manifest::{self, Document};
use crate::{Case, Overrides, Workload, axes, model};

impl Workload {
    /// Reads a manifest (`.toml`) or a model (`.onnx`), with the axes and inputs that `options` set.
    pub fn read(path: &Path, options: &Overrides) -> Result<Self> {
        let extension = path.extension().map(|e| e.to_string_lossy().to_lowercase());
        let (name, cases) = match extension.as_deref() {
            _ if path.is_dir() => return Err(neither(path, "is a folder")),
            Some("toml") => {
                let document = Document::read(path)?;
                let manifest = document.manifest()?;
                (manifest.name.clone(), manifest::expand(&document, &manifest, options)?)
            }
            // A hub's cache keeps models under names with no extension.
            Some("onnx") | None => (None, model::cases(path, &[], options, &axes::all_points)?),
            Some("c" | "cc" | "cpp" | "cxx" | "cu" | "hip") => {
                return Err(neither(
                    path,
                    "is a source, for which `kernmark init` writes a manifest",
                ));
            }
            Some(_) => return Err(neither(path, "is of another kind")),
        };
        Ok(Self::named(name, Some(path), cases))
    }

    pub(crate) fn named(name: Option<String>, path: Option<&Path>, cases: Vec<Case>) -> Self {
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
