//! A step of a variant, described in Rust.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use kernmark_core::ElementType;
use kernmark_core::closure::{Loop, Takes};
use toml::{Table, Value};

use super::{Additions, Kernel, Number, list, pair, path, push, set};

/// One kernel launch, or one call of a closure.
#[derive(Clone)]
#[must_use]
pub struct Step {
    keys: Table,
    /// Sources that were given as text, each with its language.
    code: Vec<(String, Arc<str>)>,
    pub(super) closure: Option<(Vec<Takes>, Loop)>,
}

impl Step {
    /// A launch of the kernel of this name. Give it a source, and then its arguments in order.
    pub fn new(entry: &str) -> Self {
        let keys = [("entry".into(), entry.into()), ("source".into(), Table::new().into())];
        Self { keys: Table::from_iter(keys), code: Vec::new(), closure: None }
    }

    /// A call of a closure on the CPU, which must be its variant's only step.
    ///
    /// `args` has, for each slice that it takes, a buffer's name, and for each number, a literal
    /// or an expression over the axes. Say [`threads(1)`](Self::threads) if it starts no threads:
    /// a worker can then pin it to one core, which makes verdicts sharper.
    pub fn closure<S, const N: usize>(args: [&str; N], closure: impl Kernel<S, N>) -> Self {
        let (takes, code) = closure.parts();
        let mut step = Self { closure: Some((takes.into(), code)), ..Self::new("closure") };
        for (takes, arg) in takes.into_iter().zip(args) {
            step = match (takes, arg.parse::<f64>()) {
                (Takes::Scalar(element), Ok(value)) if element.is_float() => {
                    step.scalar(element, value)
                }
                (Takes::Scalar(element), _) => step.scalar(element, arg),
                _ => step.buffer(arg),
            };
        }
        step
    }

    fn with(mut self, table: &str, key: &str, value: Value) -> Self {
        set(&mut self.keys, table, key, value);
        self
    }

    fn and(mut self, key: &str, value: Value) -> Self {
        push(&mut self.keys, key, value);
        self
    }

    /// Its source file in one language: `c`, `cuda`, `hip`, `wgsl` or a plugin's.
    pub fn source(self, language: &str, file: impl AsRef<Path>) -> Self {
        self.with("source", language, path(file))
    }

    /// Its source in one language as text, such as `include_str!` gives.
    pub fn code(mut self, language: &str, text: &str) -> Self {
        self.code.push((language.into(), text.into()));
        self
    }

    /// Its next argument: a buffer.
    pub fn buffer(self, name: &str) -> Self {
        self.and("args", name.into())
    }

    /// Its next argument: a number.
    pub fn scalar(self, element: ElementType, value: impl Into<Number>) -> Self {
        self.and("args", pair(element.to_string(), value.into().0))
    }

    /// Its work-groups along one to three axes.
    pub fn groups(self, groups: impl IntoIterator<Item = impl Into<Number>>) -> Self {
        self.with("launch", "groups", list(groups))
    }

    /// The work-items of a group along one to three axes.
    pub fn size(self, size: impl IntoIterator<Item = impl Into<Number>>) -> Self {
        self.with("launch", "size", list(size))
    }

    /// The dynamic shared memory of each group.
    pub fn shared_bytes(self, bytes: impl Into<Number>) -> Self {
        self.with("launch", "shared_bytes", bytes.into().0)
    }

    /// A compile-time constant.
    pub fn define(self, name: &str, value: impl Into<Number>) -> Self {
        self.with("defines", name, value.into().0)
    }

    /// One further word for the compiler.
    pub fn flag(self, flag: &str) -> Self {
        self.and("flags", flag.into())
    }

    /// The host threads that it uses.
    pub fn threads(mut self, threads: impl Into<Number>) -> Self {
        self.keys.insert("threads".into(), threads.into().0);
        self
    }

    /// Its keys in a manifest. What they cannot hold goes into `additions`.
    pub(super) fn keys(&self, variant: &str, additions: &mut Additions) -> Table {
        let mut keys = self.keys.clone();
        for (language, text) in &self.code {
            let name = format!("inline-{}.{language}", additions.sources.len() + 1);
            set(&mut keys, "source", language, name.clone().into());
            additions.sources.insert(name, Arc::clone(text));
        }
        additions.closures.extend(self.closure.clone().map(|closure| (variant.into(), closure)));
        keys
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Step").field(&self.keys).finish_non_exhaustive()
    }
}
