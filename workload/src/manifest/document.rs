//! A manifest's text, and messages that point into it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use kernmark_core::axis::Point;
use kernmark_core::codes::Code;
use kernmark_core::text::describe_point;
use kernmark_core::{ElementType, Error, Result, Warning};
use kernmark_host::read_within;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::schema::{Manifest, Number};
use super::shared::share;
use super::{Located, Location};
use crate::expr::element_of;
use crate::names::reword;
use crate::tree::Trees;

/// The version of the format.
const SCHEMA: u32 = 1;

const MAX_MANIFEST_BYTES: u64 = 16 << 20;
const MAX_SOURCE_BYTES: u64 = 64 << 20;

pub struct Document {
    /// Its path or its workload, for messages.
    pub name: String,
    /// The absolute folder that its paths are relative to.
    pub folder: PathBuf,
    /// The same for its `.npy` files.
    pub data_folder: PathBuf,
    /// Where it is read for a commit, the user's work tree and that commit's.
    pub trees: Option<Trees>,
    text: String,
    /// The files that it has named so far.
    pub files: RefCell<BTreeSet<PathBuf>>,
    /// Those of the numbers that have been worked out since they were last taken.
    pub warnings: RefCell<Vec<Warning>>,
}

/// A file's text, in UTF-8 or whatever its byte order mark says.
fn read_text(path: &Path, limit_bytes: u64) -> Result<String> {
    let text = encoding_rs::UTF_8.decode(&read_within(path, limit_bytes)?).0.into_owned();
    // Lines may end in a return alone.
    Ok(if text.trim_end().contains('\n') {
        text
    } else {
        text.replace("\r\n", "\n").replace('\r', "\n")
    })
}

pub fn read_source(path: &Path) -> Result<String> {
    read_text(path, MAX_SOURCE_BYTES)
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, MAX_MANIFEST_BYTES)?;
        let absolute =
            std::path::absolute(path).map_err(|error| Error::invalid(error.to_string()))?;
        let folder = absolute.parent().unwrap_or(&absolute).to_owned();
        Ok(Self::new(path.display().to_string(), folder, text))
    }

    fn new(name: String, folder: PathBuf, text: String) -> Self {
        let (trees, files, warnings) = Default::default();
        Self { name, data_folder: folder.clone(), folder, trees, text, files, warnings }
    }

    /// An empty manifest in the working directory.
    pub fn unsaved(name: &str) -> Result<Self> {
        let folder = std::env::current_dir().map_err(|error| Error::invalid(error.to_string()))?;
        Ok(Self::new(format!("the workload `{name}`"), folder, String::new()))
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
        let mut manifest = self.parse()?;
        share(&mut manifest).map_err(|step| {
            self.error(step, "the key `source` is missing here; add it, here or under `[shared]`")
        })?;
        Ok(manifest)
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
        self.file_in(&self.folder, written)
    }

    /// The same, for a `.npy` file.
    pub fn data_file(&self, written: &str) -> PathBuf {
        self.file_in(&self.data_folder, written)
    }

    fn file_in(&self, folder: &Path, written: &str) -> PathBuf {
        let path = folder.join(written.replace('\\', "/"));
        self.files.borrow_mut().insert(path.clone());
        path
    }

    /// Where a file of a commit's tree is in the user's work tree.
    pub fn in_work_tree(&self, path: &Path) -> Option<PathBuf> {
        let [work_tree, tree] = self.trees.as_ref()?;
        Some(work_tree.join(path.strip_prefix(tree).ok()?))
    }

    /// Its name and the line on which a string's text starts, or else its part of a builder.
    pub fn start_of_text(&self, location: &Location) -> (String, Option<usize>) {
        let span = match location {
            Location::Built(part) => return (format!("{}, {part}", self.name), None),
            Location::Text(span) => span,
        };
        let before = self.before(span.start);
        // TOML drops a line break that follows three quotes.
        let opening = self.text[before.len()..].lines().next().unwrap_or("");
        let starts_below = opening == "\"\"\"" || opening == "'''";
        (self.name.clone(), Some(before.matches('\n').count() + 1 + usize::from(starts_below)))
    }

    /// The element type of this name, or that the axis of this name stands for.
    pub fn element(&self, name: &str, location: Location, point: &Point) -> Result<ElementType> {
        element_of(name, point).map_err(|why| self.error(location, why))
    }

    pub fn float(&self, number: &Number, location: Location, point: &Point) -> Result<f64> {
        let refuse = |why: String| self.error_at(location.clone(), point, why);
        let outcome = number.0.evaluate(point).map_err(refuse)?;
        let value = outcome.value.float().map_err(refuse)?;
        if value.is_nan() {
            return Err(self.error(location, "NaN is not a value to use"));
        }
        if outcome.dropped_a_remainder {
            let message = format!(
                "dividing integers drops a remainder, and leaves {value}; for a fraction, write 1.0 in place of 1"
            );
            let warning =
                Warning::new(Code::IntegerDivision, self.error(location, message).to_string());
            let mut warnings = self.warnings.borrow_mut();
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        Ok(value)
    }

    pub fn integer(&self, number: &Number, location: Location, point: &Point) -> Result<i64> {
        number.0.integer(point).map_err(|why| self.error_at(location, point, why))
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
