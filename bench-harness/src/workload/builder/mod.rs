//! Workloads described in Rust. A builder writes a manifest, so both are held to the same rules.

mod buffer;
mod step;

use std::fmt::{self, Write};
use std::path::{Path, PathBuf};

pub use kernmark_core::closure::Kernel;
use kernmark_core::closure::Loop;
use kernmark_core::{Error, Result};
use toml::{Table, Value};

use super::manifest::{self, Additions, Document};
use crate::Options;
pub use buffer::Buffer;
pub use step::Step;

/// Something to verify and time: a manifest, an ONNX model, or the same said in Rust.
///
/// Each method is the manifest's key of that name. Nothing is read or checked until the workload is
/// run, and then every mistake is an error that names it. Paths are relative to the working
/// directory, which under `cargo bench` and `cargo test` is the package's folder.
#[derive(Clone)]
#[must_use]
pub struct Workload {
    name: String,
    file: Option<PathBuf>,
    /// All but the variants.
    keys: Table,
    variants: Vec<(String, Vec<Step>)>,
    twice: Option<String>,
}

/// A number, or in a string an integer expression over the axes, such as `"ceil_div(n, 256)"`.
#[derive(Clone, Debug)]
pub struct Number(Value);

macro_rules! numbers {
    ($($type:ty),+ => $value:expr) => {$(
        impl From<$type> for Number {
            fn from(number: $type) -> Self {
                Self($value(number))
            }
        }
    )+};
}

numbers!(i32, u32, i64, f32, f64, bool, &str, String => Value::from);
// As an expression, one that is too large gets the manifest's error.
numbers!(u64, usize => |number| Value::from(format!("{number}")));

fn list(numbers: impl IntoIterator<Item = impl Into<Number>>) -> Value {
    Value::Array(numbers.into_iter().map(|number| number.into().0).collect())
}

fn path(path: impl AsRef<Path>) -> Value {
    path.as_ref().to_string_lossy().into_owned().into()
}

fn pair(key: impl Into<String>, value: impl Into<Value>) -> Value {
    Value::Table(Table::from_iter([(key.into(), value.into())]))
}

/// Sets a key of an inner table, and says whether it was set before.
fn set(keys: &mut Table, table: &str, key: &str, value: Value) -> bool {
    let inner = keys.entry(table).or_insert_with(|| Table::new().into()).as_table_mut();
    inner.and_then(|inner| inner.insert(key.into(), value)).is_some()
}

fn push(keys: &mut Table, key: &str, value: Value) {
    if let Value::Array(all) = keys.entry(key).or_insert_with(|| Value::Array(Vec::new())) {
        all.push(value);
    }
}

impl Workload {
    /// A workload with nothing in it yet.
    pub fn new(name: &str) -> Self {
        let keys = Table::from_iter([("name".into(), name.into())]);
        Self { name: name.into(), file: None, keys, variants: Vec::new(), twice: None }
    }

    /// The workload of a manifest (`.toml`) or a model (`.onnx`). A manifest can be given further
    /// variants, whose paths are then relative to it, and nothing else.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { keys: Table::new(), file: Some(path.clone()), ..Self::new(&path.to_string_lossy()) }
    }

    fn with(mut self, table: &str, key: &str, value: Value) -> Self {
        if set(&mut self.keys, table, key, value) {
            self.twice.get_or_insert_with(|| key.into());
        }
        self
    }

    /// Adds an axis. Every combination of the axes runs.
    pub fn axis(self, name: &str, values: impl IntoIterator<Item = i64>) -> Self {
        self.with("axes", name, list(values))
    }

    /// Drops the combinations that fail a condition, such as `"n % tile == 0"`: the manifest's `where`.
    pub fn only_where(mut self, condition: &str) -> Self {
        push(&mut self.keys, "where", condition.into());
        self
    }

    /// The bytes that one iteration moves, for its throughput.
    pub fn bytes(self, bytes: impl Into<Number>) -> Self {
        self.with("work", "bytes", bytes.into().0)
    }

    /// The floating-point operations of one iteration, for its throughput.
    pub fn flops(self, flops: impl Into<Number>) -> Self {
        self.with("work", "flops", flops.into().0)
    }

    /// Adds a buffer.
    pub fn buffer(self, name: &str, buffer: Buffer) -> Self {
        self.with("buffers", name, buffer.0.into())
    }

    /// Names the variant that gives the right answer. Without one, or files of what is expected,
    /// results are unverified.
    pub fn reference(self, variant: &str) -> Self {
        self.with("verify", "reference", variant.into())
    }

    /// The relative tolerance, in place of the element type's.
    pub fn rtol(self, rtol: f64) -> Self {
        self.with("verify", "rtol", rtol.into())
    }

    /// The absolute tolerance, in place of one scaled to the reference's values.
    pub fn atol(self, atol: f64) -> Self {
        self.with("verify", "atol", atol.into())
    }

    /// An ONNX model in place of buffers and variants. The axes set its open dimensions.
    pub fn model(mut self, file: impl AsRef<Path>) -> Self {
        self.keys.insert("model".into(), path(file));
        self
    }

    /// Adds a variant: a pipeline of steps that one iteration runs in order.
    pub fn variant(mut self, name: &str, steps: impl IntoIterator<Item = Step>) -> Self {
        self.variants.push((name.into(), steps.into_iter().collect()));
        self
    }

    /// Adds a variant that is one [`Step::closure`].
    pub fn closure<S, const N: usize>(
        self,
        name: &str,
        args: [&str; N],
        closure: impl Kernel<S, N>,
    ) -> Self {
        self.variant(name, [Step::closure(args, closure)])
    }

    /// The code of one of its closures, for a worker.
    pub(crate) fn code_of(&self, (workload, variant): &(String, String)) -> Option<Loop> {
        let (_, steps) = self.variants.iter().find(|(name, _)| name == variant)?;
        Some(steps.first().filter(|_| *workload == self.name)?.closure.as_ref()?.1.clone())
    }

    /// The models among the workloads become variants of one.
    #[doc(hidden)]
    pub fn expand_all(all: &[Self], options: &Options) -> Result<Vec<super::Workload>> {
        all.iter()
            .map(|each| each.expand(options))
            .collect::<Result<_>>()
            .and_then(super::rivals::join)
    }

    #[doc(hidden)]
    pub fn expand(&self, options: &Options) -> Result<super::Workload> {
        let mut document = match &self.file {
            Some(file) if self.keys.is_empty() && self.variants.is_empty() => {
                return super::Workload::read(file, options);
            }
            Some(file)
                if file.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"))
                    && self.keys.is_empty() =>
            {
                Document::read(file)?
            }
            Some(_) => {
                return Err(
                    self.error("a file takes nothing further, but for a manifest's variants")
                );
            }
            None => Document::unsaved(&self.name)?,
        };
        let saved: Table = document.parse()?;
        let saved =
            saved.get("variants").and_then(Value::as_table).into_iter().flat_map(Table::keys);
        let mut names: Vec<_> = saved.collect();
        for (name, steps) in &self.variants {
            if names.contains(&name) || steps.is_empty() {
                let fault = if steps.is_empty() { "has no step" } else { "is given twice" };
                return Err(self.error(format!("the variant `{name}` {fault}")));
            }
            names.push(name);
        }
        if let Some(key) = &self.twice {
            return Err(self.error(format!("`{key}` is given twice")));
        } else if names.is_empty() && !self.keys.contains_key("model") {
            return Err(
                self.error("it has no variant; give it a `closure`, a `variant` or a `model`")
            );
        } else if options.against.is_some() {
            return Err(
                self.error("--against cannot build an old version of a program's own variants")
            );
        }
        let (mut text, mut additions) = (String::new(), Additions::default());
        additions.workload.clone_from(&self.name);
        self.write(&mut text, &mut additions).map_err(|error| self.error(error))?;
        document.append(&text, additions);
        let (name, cases) = manifest::read(&document, options)?;
        Ok(super::Workload::named(name, self.file.as_deref(), cases))
    }

    /// A line for each buffer and variant, since an error shows the line that it is in.
    fn write(&self, text: &mut String, additions: &mut Additions) -> fmt::Result {
        let quoted = |key: &str| {
            let line = pair(key, 0).to_string();
            line["{ ".len()..line.len() - " = 0 }".len()].to_owned()
        };
        for (key, value) in &self.keys {
            match value {
                Value::Table(inner) => inner.iter().try_for_each(|(name, value)| {
                    writeln!(text, "{key}.{} = {value}", quoted(name))
                })?,
                _ => writeln!(text, "{key} = {value}")?,
            }
        }
        for (variant, steps) in &self.variants {
            for step in steps {
                writeln!(text, "[[variants.{}]]", quoted(variant))?;
                let keys = step.keys(variant, additions);
                keys.iter().try_for_each(|(key, value)| writeln!(text, "{key} = {value}"))?;
            }
        }
        Ok(())
    }

    fn error(&self, message: impl fmt::Display) -> Error {
        Error::invalid(format!("the workload `{}`: {message}", self.name))
    }
}

impl fmt::Debug for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workload").field("name", &self.name).finish_non_exhaustive()
    }
}
