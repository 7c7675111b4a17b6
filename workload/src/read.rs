//! Reads the file that a user names.

use std::path::Path;

use kernmark_core::script::Origin;
use kernmark_core::{Error, Result};

use crate::manifest::schema::Manifest;
use crate::manifest::{self, Document};
use crate::tree::Trees;
use crate::{Kind, Options, Workload, axes, model, problems, python, suites};

impl Workload {
    /// Reads a manifest (`.toml`), a model (`.onnx`) or a Python file, with the axes and inputs that `options` set.
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        Self::read_in(path, None, options)
    }

    /// The same, for a file that may be in a commit's tree.
    pub(crate) fn read_in(path: &Path, trees: Option<&Trees>, options: &Options) -> Result<Self> {
        if let Some(decoder) = Self::read_decoders(&[path], options)?.pop() {
            return Ok(decoder);
        }
        let extension = path.extension().map(|e| e.to_string_lossy().to_lowercase());
        let (name, kind, cases) = match extension.as_deref() {
            _ if kernmark_host::entries(path, "")
                .iter()
                .any(|own| own.extension() == Some("onnx".as_ref())) =>
            {
                return Err(Error::invalid(format!(
                    "{} is a folder of models; name one, or give --generate for a decoder",
                    path.display()
                )));
            }
            _ if path.is_dir() => return Err(neither(path, "is a folder")),
            _ if suites::is_problem(path) => return suites::read(path, options),
            Some("toml") => {
                let mut document = Document::read(path)?;
                document.trees = trees.cloned();
                let manifest = document.manifest()?;
                return Self::of_manifest(document, manifest, Some(path), options);
            }
            // A hub's cache keeps models under names with no extension.
            Some("onnx" | "ort") | None => {
                (None, Kind::Model, model::cases(path, &[], options, &axes::all_points)?)
            }
            Some("py") if options.in_caller => {
                (None, Kind::Functions(python::file(path, Origin::Caller)?), Vec::new())
            }
            Some("py") => {
                let text = problems::read_text(path)?;
                if problems::is_problem(&text) || !options.candidates.is_empty() {
                    let problem = python::file(path, Origin::Problem)?;
                    let cases = problems::cases(&problem, &text, options)?;
                    (None, Kind::Problem(problem), cases)
                } else {
                    (None, Kind::Functions(python::file(path, Origin::File)?), Vec::new())
                }
            }
            Some("c" | "cc" | "cpp" | "cxx" | "cu" | "cuh" | "h" | "hip" | "hpp") => {
                return Err(neither(
                    path,
                    "is a source, for which `kernmark init` writes a manifest",
                ));
            }
            Some(_) => return Err(neither(path, "is of another kind")),
        };
        Ok(Self::named(name, Some(path), kind, cases))
    }

    pub(crate) fn of_manifest(
        document: Document,
        manifest: Manifest,
        path: Option<&Path>,
        options: &Options,
    ) -> Result<Self> {
        let cases = manifest::expand(&document, &manifest, options)?;
        let mut workload = Self::named(manifest.name, path, Kind::Manifest, cases);
        workload.named_files = document.files.into_inner();
        Ok(workload)
    }

    /// Under `--generate`, the decoders that these files and folders make up. Otherwise there are none.
    pub(crate) fn read_decoders(paths: &[&Path], options: &Options) -> Result<Vec<Self>> {
        if options.generate.is_empty() {
            let fault = Error::invalid("--prompt needs --generate, the tokens to make");
            return if options.prompt.is_empty() { Ok(Vec::new()) } else { Err(fault) };
        }
        let is_other =
            |path: &&&Path| path.extension().is_some_and(|end| end == "py" || end == "toml");
        if let Some(other) = paths.iter().find(is_other) {
            let other = other.display();
            return Err(Error::invalid(format!(
                "--generate is for ONNX decoders, and {other} is none"
            )));
        }
        model::generation::read(paths, options)
    }
}

fn neither(path: &Path, why: &str) -> Error {
    let path = path.display();
    Error::invalid(format!(
        "{path} {why}; name a manifest (.toml), an ONNX model (.onnx) or a Python file (.py)"
    ))
}
