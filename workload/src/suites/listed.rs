//! What each format's module gives, and how it reads its files.

use std::path::{Path, PathBuf};

use kernmark_core::Result;
use kernmark_core::axis::Point;
use kernmark_host::read_within;
use serde_json::Value;

const MOST_BYTES: u64 = 64 << 20;

/// One case as its suite lists it.
pub struct Listed {
    pub axes: Point,
    /// The axes that are the same in all cases, and are shown only where `--axis` sets them.
    pub constants: Vec<String>,
    /// All else that the Python package needs.
    pub description: Value,
    pub files: Vec<PathBuf>,
    pub is_timed: bool,
}

pub fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_within(path, MOST_BYTES)?).0.into_owned())
}
