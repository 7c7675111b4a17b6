//! A step of a variant, described in Rust.

use std::fmt;
use std::path::Path;

use indexmap::IndexMap;
use kernmark_core::closure::{Kernel, Loop, Takes};
use kernmark_core::{ElementType, Error, Result};

use super::number::{Number, Part, numbers, path_text};
use crate::manifest::schema::{self, Files, NameOr, Source};

/// One kernel launch, one statement, or one call of a closure.
#[derive(Clone)]
#[must_use]
pub struct Step {
    entry: Option<String>,
    call: Option<String>,
    setup: Option<String>,
    /// What it reads, and its statements.
    pack: Option<(Vec<String>, String)>,
    /// By language.
    sources: IndexMap<String, Source>,
    /// Each with its language.
    linked: Vec<(String, Source)>,
    args: Vec<Arg>,
    launch: Launch,
    defines: IndexMap<String, Number>,
    flags: Vec<String>,
    overwrites: Vec<String>,
    threads: Option<Number>,
    pub(super) closure: Option<(Vec<Takes>, Loop)>,
}

#[derive(Clone, Debug)]
enum Arg {
    Buffer(String),
    Scalar(ElementType, Number),
}

#[derive(Clone, Debug, Default)]
struct Launch {
    groups: Option<Vec<Number>>,
    size: Option<Vec<Number>>,
    shared_bytes: Option<Number>,
}

impl Step {
    /// A launch of the kernel of this name. Give it a source, and then its arguments in order.
    pub fn new(entry: &str) -> Self {
        Self {
            entry: Some(entry.into()),
            call: None,
            setup: None,
            pack: None,
            linked: Vec::new(),
            sources: IndexMap::new(),
            args: Vec::new(),
            launch: Launch::default(),
            defines: IndexMap::new(),
            flags: Vec::new(),
            overwrites: Vec::new(),
            threads: None,
            closure: None,
        }
    }

    /// One statement in C, C++, CUDA or HIP, such as `"blur<t>(n, x, y)"`. Buffers are in scope as
    /// pointers, axes as constants, and on a card `stream`. Give it a source.
    pub fn call(statement: &str) -> Self {
        Self { entry: None, call: Some(statement.into()), ..Self::new("") }
    }

    /// Statements that run once in each process, untimed. What they declare is in scope for the
    /// [`call`](Self::call).
    pub fn setup(mut self, statements: &str) -> Self {
        self.setup = Some(statements.into());
        self
    }

    /// Statements that run untimed after the [`setup`](Self::setup), and again whenever the inputs
    /// that they read have been written.
    pub fn pack<const N: usize>(mut self, reads: [&str; N], statements: &str) -> Self {
        self.pack = Some((reads.map(String::from).into(), statements.into()));
        self
    }

    /// A further file in one language, which is compiled apart and linked with its source.
    pub fn link(mut self, language: &str, file: impl AsRef<Path>) -> Self {
        self.linked.push((language.into(), path_text(file).into()));
        self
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

    /// Its source file in one language: `c`, `cpp`, `cuda`, `hip`, `wgsl` or a plugin's.
    pub fn source(mut self, language: &str, file: impl AsRef<Path>) -> Self {
        self.sources.insert(language.into(), path_text(file).into());
        self
    }

    /// Its source in one language as text, such as `include_str!` gives.
    pub fn code(mut self, language: &str, text: &str) -> Self {
        let source = Source { path: String::new(), text: Some(text.into()) };
        self.sources.insert(language.into(), source);
        self
    }

    /// Its next argument: a buffer.
    pub fn buffer(mut self, name: &str) -> Self {
        self.args.push(Arg::Buffer(name.into()));
        self
    }

    /// Its next argument: a number.
    pub fn scalar(mut self, element: ElementType, value: impl Into<Number>) -> Self {
        self.args.push(Arg::Scalar(element, value.into()));
        self
    }

    /// Its work-groups along one to three axes.
    pub fn groups(mut self, groups: impl IntoIterator<Item = impl Into<Number>>) -> Self {
        self.launch.groups = Some(numbers(groups));
        self
    }

    /// The work-items of a group along one to three axes.
    pub fn size(mut self, size: impl IntoIterator<Item = impl Into<Number>>) -> Self {
        self.launch.size = Some(numbers(size));
        self
    }

    /// The dynamic shared memory of each group.
    pub fn shared_bytes(mut self, bytes: impl Into<Number>) -> Self {
        self.launch.shared_bytes = Some(bytes.into());
        self
    }

    /// A compile-time constant.
    pub fn define(mut self, name: &str, value: impl Into<Number>) -> Self {
        self.defines.insert(name.into(), value.into());
        self
    }

    /// One further word for the compiler.
    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Lets it destroy an `in` buffer, which is then written again before each iteration.
    pub fn overwrites(mut self, buffer: &str) -> Self {
        self.overwrites.push(buffer.into());
        self
    }

    /// The host threads that it uses.
    pub fn threads(mut self, threads: impl Into<Number>) -> Self {
        self.threads = Some(threads.into());
        self
    }

    /// `inline_sources` counts the sources that were given as text, to name each.
    pub(super) fn describe(
        &self,
        part: &Part<'_>,
        workload: &str,
        inline_sources: &mut usize,
    ) -> Result<schema::StepTable> {
        let mut sources = IndexMap::new();
        for (language, mut source) in self.sources.clone() {
            if source.text.is_some() {
                *inline_sources += 1;
                source.path = format!("inline-{inline_sources}.{language}");
            }
            sources.insert(language, part.locate(Files(vec![source])));
        }
        for (language, source) in &self.linked {
            let files = sources.get_mut(language).ok_or_else(|| {
                part.error(format!("it has no `{language}` source to link {} with", source.path))
            })?;
            files.value.0.push(source.clone());
        }
        let mut args = Vec::new();
        for arg in &self.args {
            args.push(part.locate(match arg {
                Arg::Buffer(name) => NameOr::Name(name.clone()),
                Arg::Scalar(element, value) => {
                    NameOr::Table([(element.to_string(), part.number(value)?)].into())
                }
            }));
        }
        let mut defines = IndexMap::new();
        for (name, value) in &self.defines {
            defines.insert(name.clone(), part.located(value)?);
        }
        let closure = self.closure.clone().map(|(takes, code)| schema::Closure {
            workload: workload.into(),
            takes,
            code,
        });
        Ok(schema::StepTable {
            entry: self.entry.clone().map(|entry| part.locate(entry)),
            call: self.call.clone().map(|call| part.locate(call)),
            setup: self.setup.clone().map(|setup| part.locate(setup)),
            pack: self.pack.clone().map(|(reads, call)| schema::Pack {
                reads: reads.into_iter().map(|name| part.locate(name)).collect(),
                call: part.locate(call),
            }),
            source: part.locate(sources),
            args,
            launch: self.launch.describe(part)?,
            defines,
            flags: self.flags.clone(),
            overwrites: self.overwrites.iter().map(|name| part.locate(name.clone())).collect(),
            threads: part.optional(self.threads.as_ref())?,
            closure,
        })
    }
}

impl Launch {
    fn describe(&self, part: &Part<'_>) -> Result<Option<schema::Launch>> {
        let Some(groups) = &self.groups else {
            if self.size.is_some() || self.shared_bytes.is_some() {
                return Err(part.error("the key `groups` is missing here; add it"));
            }
            return Ok(None);
        };
        let grid = |numbers: &[Number]| Ok::<_, Error>(part.locate(part.numbers(numbers)?));
        Ok(Some(schema::Launch {
            groups: grid(groups)?,
            size: self.size.as_deref().map(grid).transpose()?,
            shared_bytes: part.optional(self.shared_bytes.as_ref())?,
        }))
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step")
            .field("entry", &self.entry)
            .field("call", &self.call)
            .field("args", &self.args)
            .finish_non_exhaustive()
    }
}
