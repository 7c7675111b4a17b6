//! A first manifest for a user's C, C++, CUDA or HIP file.
//!
//! The file is read without its headers or macros, so all here is a guess for the user to correct.

mod functions;
mod manifest;
mod parameters;

use std::path::Path;

use kernmark_core::{Error, Result};

use crate::manifest::read_source;

/// What a file holds, and a manifest for it.
#[derive(Clone, Debug)]
pub struct Draft {
    /// Each function's kind (`kernel`, `launcher` or `function`) and its name.
    pub functions: Vec<(&'static str, String)>,
    /// To be saved beside the file.
    pub manifest: String,
}

impl Draft {
    /// Whether a path has the ending of a source.
    pub fn is_for(path: &Path) -> bool {
        language_of(path).is_some()
    }

    /// Reads a source.
    pub fn of(path: &Path) -> Result<Self> {
        let text = read_source(path)?;
        let all = functions::find(&text);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let manifest = manifest::write(&all, &name, language_of(path).unwrap_or("cpp"));
        let manifest = manifest.ok_or_else(|| {
            Error::invalid(format!(
                "{} defines no function with a pointer to numbers; name the file that does, or \
                 start from `kernmark init DIR`",
                path.display()
            ))
        })?;
        Ok(Self {
            functions: all.into_iter().map(|own| (own.kind.name(), own.name)).collect(),
            manifest,
        })
    }
}

fn language_of(path: &Path) -> Option<&'static str> {
    match path.extension()?.to_str()? {
        "c" => Some("c"),
        "cpp" | "cc" | "cxx" | "hpp" => Some("cpp"),
        "cu" | "cuh" => Some("cuda"),
        "hip" => Some("hip"),
        _ => None,
    }
}
