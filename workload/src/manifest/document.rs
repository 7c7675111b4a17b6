//! A manifest's text, and messages that point into it.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use kernmark_core::host::read_within;
use kernmark_core::text::describe_point;
use kernmark_core::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::schema::{Manifest, Number};
use super::{Located, Location};
use crate::{Point, suggestion};

/// The version of the format.
const SCHEMA: u32 = 1;

const MAX_MANIFEST_BYTES: u64 = 16 << 20;

pub struct Document {
    /// Its path or its workload, for messages.
    pub name: String,
    /// The absolute folder that its paths are relative to.
    pub folder: PathBuf,
    text: String,
}

/// A file's text, in UTF-8 or whatever its byte order mark says.
pub fn read_text(path: &Path, limit_bytes: u64) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_within(path, limit_bytes)?).0.into_owned())
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, MAX_MANIFEST_BYTES)?;
        let absolute =
            std::path::absolute(path).map_err(|error| Error::invalid(error.to_string()))?;
        let folder = absolute.parent().unwrap_or(&absolute).to_owned();
        Ok(Self { name: path.display().to_string(), folder, text })
    }

    /// An empty manifest in the working directory.
    pub fn unsaved(name: &str) -> Result<Self> {
        let folder = std::env::current_dir().map_err(|error| Error::invalid(error.to_string()))?;
        Ok(Self { name: format!("the workload `{name}`"), folder, text: String::new() })
    }

    /// What the text describes.
    pub fn manifest(&self) -> Result<Manifest> {
        #[derive(Deserialize)]
        struct Versioned {
            schema: Option<Located<u32>>,
        }
        // Before all else, since the keys of a newer schema would be reported as mistakes.
        if let Some(schema) = self.parse::<Versioned>()?.schema
            && schema.value != SCHEMA
        {
            let message = format!(
                "this kernmark reads schema {SCHEMA}; correct the number, or upgrade kernmark"
            );
            return Err(self.error(schema.location, message));
        }
        self.parse()
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let written = self.text.get(span.clone()).unwrap_or_default();
            let before = self.before(span.start);
            let hint = if written.starts_with("[variants.") {
                "; each step of a variant starts with [[variants.NAME]], in double brackets"
            } else if before.ends_with("source = ") {
                "; name the language, as in { c = \"kernel.c\" }"
            } else if before.ends_with("where = ") && error.message().contains("a sequence") {
                "; `where` goes at the top of the file, above the first [table]"
            } else if written.contains(['\u{a0}', '\u{200b}', '“', '”', '‘', '’']) {
                "; retype it, since it has a special space or a curly quote, as pasted text may"
            } else {
                ""
            };
            self.error(Location::Text(span), format!("{}{hint}", reword(error.message())))
        })
    }

    fn before(&self, offset: usize) -> &str {
        &self.text[..self.text.floor_char_boundary(offset)]
    }

    /// An error with its file, line and column and the line itself, or else its part of a builder.
    pub fn error(&self, location: Location, message: impl Display) -> Error {
        let before = match location {
            Location::Built(part) => {
                return Error::invalid(format!("{}, {part}: {message}", self.name));
            }
            Location::Text(span) => self.before(span.start),
        };
        let line_start = before.rfind('\n').map_or(0, |end| end + 1);
        let line = before.matches('\n').count() + 1;
        let column = before[line_start..].chars().count() + 1;
        let shown: String =
            self.text[line_start..].lines().next().unwrap_or("").chars().take(160).collect();
        Error::invalid(format!("{}:{line}:{column}: {message}\n  | {shown}", self.name))
    }

    /// As [`Document::error`], for a value that is wrong at one point of the axes.
    pub fn error_at(&self, location: Location, point: &Point, message: impl Display) -> Error {
        match describe_point(point) {
            point if point.is_empty() => self.error(location, message),
            point => self.error(location, format!("{message} (at {point})")),
        }
    }

    /// A path that the manifest names, with either kind of slash.
    pub fn file(&self, written: &str) -> PathBuf {
        self.folder.join(written.replace('\\', "/"))
    }

    pub fn float(&self, number: &Number, location: Location, point: &Point) -> Result<f64> {
        match number {
            Number::Float(value) if value.is_nan() => {
                Err(self.error(location, "NaN is not a value to use"))
            }
            Number::Float(value) => Ok(*value),
            Number::Integer(_) => Ok(self.integer(number, location, point)? as f64),
        }
    }

    pub fn integer(&self, number: &Number, location: Location, point: &Point) -> Result<i64> {
        match number {
            Number::Integer(expr) => {
                expr.value(point).map_err(|why| self.error_at(location, point, why))
            }
            // People write sizes as 1e6.
            Number::Float(value) if value.fract() == 0.0 && value.abs() < 9e18 => Ok(*value as i64),
            Number::Float(value) => {
                Err(self.error(location, format!("{value} is not a 64-bit integer")))
            }
        }
    }

    /// An integer from `least` up to what `T` holds.
    pub fn count<T: TryFrom<i64>>(
        &self,
        number: &Number,
        location: Location,
        point: &Point,
        least: i64,
    ) -> Result<T> {
        let value = self.integer(number, location.clone(), point)?;
        T::try_from(value).ok().filter(|_| value >= least).ok_or_else(|| {
            let fault =
                if value < least { format!("less than {least}") } else { "too large".into() };
            self.error_at(location, point, format!("{value} is {fault}"))
        })
    }

    pub fn positive<T: TryFrom<i64>>(&self, number: &Located<Number>, point: &Point) -> Result<T> {
        self.count(&number.value, number.location.clone(), point, 1)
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
