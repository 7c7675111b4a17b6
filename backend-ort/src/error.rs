//! The library's errors.

use kernmark_core::{Error, ErrorKind};

/// The library's own message, without the places in its source that it is full of.
pub fn failure(kind: ErrorKind, doing: &str, error: impl std::fmt::Display) -> Error {
    let text = error.to_string();
    let is_place = |word: &&str| {
        word.starts_with('/') && [".cc:", ".h:", ".cpp:"].iter().any(|end| word.contains(end))
    };
    let words: Vec<_> = text
        .split_whitespace()
        .filter(|word| !is_place(word) && !word.contains("onnxruntime::"))
        .collect();
    Error::new(kind, format!("ONNX Runtime cannot {doing}: {}", words.join(" ")))
}
