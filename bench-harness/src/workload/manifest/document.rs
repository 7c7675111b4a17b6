//! A manifest's text, and messages that point into it.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernmark_core::closure::{Loop, Takes};
use kernmark_core::{Error, Result};
use serde::de::DeserializeOwned;

use super::schema::Number;
use super::spanned::Spanned;
use crate::files::read_text;
use crate::workload::{Point, describe_point, suggestion};

const MAX_MANIFEST_BYTES: u64 = 16 << 20;

pub struct Document {
    /// Its path or its workload, for messages.
    pub name: String,
    /// The absolute folder that its paths are relative to.
    pub folder: PathBuf,
    text: String,
    /// How much of the text is a file's. The rest is the builder's.
    file_bytes: Option<usize>,
    pub additions: Additions,
}

/// What a builder has that TOML cannot hold.
#[derive(Clone, Default)]
pub struct Additions {
    /// The name that a worker knows the builder by.
    pub workload: String,
    /// Sources, by the file names that stand for them.
    pub sources: HashMap<String, Arc<str>>,
    /// Closures, by variant.
    pub closures: HashMap<String, (Vec<Takes>, Loop)>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, MAX_MANIFEST_BYTES)?;
        let absolute =
            std::path::absolute(path).map_err(|error| Error::invalid(error.to_string()))?;
        let folder = absolute.parent().unwrap_or(&absolute).to_owned();
        let (name, additions) = (path.display().to_string(), Additions::default());
        Ok(Self { name, folder, file_bytes: Some(text.len()), text, additions })
    }

    /// An empty manifest in the working directory.
    pub fn unsaved(name: &str) -> Result<Self> {
        let folder = std::env::current_dir().map_err(|error| Error::invalid(error.to_string()))?;
        let (name, additions) = (format!("the workload `{name}`"), Additions::default());
        Ok(Self { name, folder, text: String::new(), file_bytes: None, additions })
    }

    pub fn append(&mut self, text: &str, additions: Additions) {
        self.text.extend(["\n", text]);
        self.additions = additions;
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let written = self.text.get(span.clone()).unwrap_or_default();
            let hint = if written.starts_with("[variants.") {
                "; each step of a variant starts with [[variants.NAME]], in double brackets"
            } else if self.text[..self.text.floor_char_boundary(span.start)].ends_with("source = ")
            {
                "; name the language, as in { c = \"kernel.c\" }"
            } else if self.text[..self.text.floor_char_boundary(span.start)].ends_with("where = ")
                && error.message().contains("a sequence")
            {
                "; `where` goes at the top of the file, above the first [table]"
            } else if written.contains(['\u{a0}', '\u{200b}', '“', '”', '‘', '’']) {
                "; retype it, since it has a special space or a curly quote, as pasted text may"
            } else {
                ""
            };
            self.error(span, format!("{}{hint}", reword(error.message())))
        })
    }

    /// An error with its file, line and column, and the line itself.
    pub fn error(&self, span: Range<usize>, message: impl Display) -> Error {
        let before = &self.text[..self.text.floor_char_boundary(span.start)];
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let (line, column) =
            (before.matches('\n').count() + 1, before[start..].chars().count() + 1);
        let shown: String =
            self.text[start..].lines().next().unwrap_or("").chars().take(160).collect();
        let is_saved = self.file_bytes.is_some_and(|bytes| span.start <= bytes);
        let place = if is_saved { format!(":{line}:{column}") } else { String::new() };
        Error::invalid(format!("{}{place}: {message}\n  | {shown}", self.name))
    }

    /// As [`Document::error`], for a value that is wrong at one point of the axes.
    pub fn error_at(&self, span: Range<usize>, point: &Point, message: impl Display) -> Error {
        match describe_point(point) {
            point if point.is_empty() => self.error(span, message),
            point => self.error(span, format!("{message} (at {point})")),
        }
    }

    /// A path that the manifest names, with either kind of slash.
    pub fn file(&self, written: &str) -> PathBuf {
        self.folder.join(written.replace('\\', "/"))
    }

    pub fn float(&self, number: &Number, span: Range<usize>, point: &Point) -> Result<f64> {
        match number {
            Number::Float(value) if value.is_nan() => {
                Err(self.error(span, "NaN is not a value to use"))
            }
            Number::Float(value) => Ok(*value),
            Number::Integer(_) => Ok(self.integer(number, span, point)? as f64),
        }
    }

    pub fn integer(&self, number: &Number, span: Range<usize>, point: &Point) -> Result<i64> {
        match number {
            Number::Integer(expr) => {
                expr.value(point).map_err(|why| self.error_at(span, point, why))
            }
            // People write sizes as 1e6.
            Number::Float(value) if value.fract() == 0.0 && value.abs() < 9e18 => Ok(*value as i64),
            Number::Float(value) => {
                Err(self.error(span, format!("{value} is not a 64-bit integer")))
            }
        }
    }

    /// An integer from `least` up to what `T` holds.
    pub fn count<T: TryFrom<i64>>(
        &self,
        number: &Number,
        span: Range<usize>,
        point: &Point,
        least: i64,
    ) -> Result<T> {
        let value = self.integer(number, span.clone(), point)?;
        T::try_from(value).ok().filter(|_| value >= least).ok_or_else(|| {
            let fault =
                if value < least { format!("less than {least}") } else { "too large".into() };
            self.error_at(span, point, format!("{value} is {fault}"))
        })
    }

    pub fn positive<T: TryFrom<i64>>(&self, number: &Spanned<Number>, point: &Point) -> Result<T> {
        self.count(number.get_ref(), number.span(), point, 1)
    }
}

/// serde's ``unknown field `a`, expected one of `b`, `c` `` with the nearest known name.
pub fn reword(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    match (message.split(" `").next(), names.next()) {
        (Some("unknown field"), Some("where")) => {
            "`where` goes at the top of the file, above the first [table]".into()
        }
        (Some("unknown field"), Some(key)) => {
            format!("unknown key `{key}`; {}", suggestion(key, names))
        }
        (Some("unknown variant"), Some(name)) => {
            format!("unknown `{name}`; {}", suggestion(name, names))
        }
        (Some("missing field"), Some(key)) => format!("the key `{key}` is missing here; add it"),
        _ => message.replace("a sequence", "a list in [ ]").replace("a map", "a table in { }"),
    }
}
