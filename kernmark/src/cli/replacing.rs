//! Which files an output may take the place of.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use kernmark_core::{Error, Result};
use kernmark_trace::Format;

/// What an output holds. A file of that kind has one of its endings, or begins as kernmark's do.
#[derive(Clone, Copy)]
pub struct Contents {
    endings: &'static [&'static str],
    beginnings: &'static [&'static str],
}

pub const JSON: Contents = Contents { endings: &["json"], beginnings: &["{\"", "[{\""] };
pub const HTML: Contents = Contents { endings: &["html", "htm"], beginnings: &["<!DOCTYPE html>"] };
pub const MARKDOWN: Contents =
    Contents { endings: &["md", "markdown"], beginnings: &["## kernmark"] };
pub const CSV: Contents =
    Contents { endings: &["csv"], beginnings: &["id,workload,", "kind,name,"] };
pub const LOG: Contents = Contents {
    endings: &["log", "txt", "out", "err"],
    beginnings: &["error: ", "warning: ", "info: ", "verbose: "],
};

impl Contents {
    /// What would be lost if it were written there, if anything would.
    pub fn would_replace(self, path: &Path) -> Option<&'static str> {
        if path == "-" || !path.is_file() {
            return None;
        }
        let ending = path.extension().unwrap_or_default();
        // An input that is a folder does not name its files, so they are known by what they are.
        if Format::of(path).is_some_and(|format| format != Format::Kernmark)
            || ending == "nsys-rep"
            || ending == "qdrep"
        {
            return Some("a profiler's file");
        }
        let mut start = Vec::new();
        let read = File::open(path).and_then(|file| file.take(32).read_to_end(&mut start));
        let is_own_kind = matches!(read, Ok(0))
            || self.endings.iter().any(|own| ending.eq_ignore_ascii_case(own))
            || self.beginnings.iter().any(|own| start.starts_with(own.as_bytes()));
        (!is_own_kind).then_some("a file of another kind")
    }
}

/// Refuses an output that is one of the files that a run has read, whatever its kind.
pub fn spare<'a>(read: impl IntoIterator<Item = &'a PathBuf>, output: &Path) -> Result<()> {
    let Ok(own) = output.canonicalize() else { return Ok(()) };
    match read.into_iter().any(|file| file.canonicalize().is_ok_and(|file| file == own)) {
        true => Err(Error::invalid(format!(
            "{} would replace a file that the run reads; name another file",
            output.display()
        ))),
        false => Ok(()),
    }
}
