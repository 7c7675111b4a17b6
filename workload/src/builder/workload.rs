//! A whole workload, described in Rust.

use std::fmt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kernmark_core::closure::{Kernel, Loop};
use kernmark_core::{Body, Error, Program, Result};

use super::number::{Number, Part, path_text};
use super::{Buffer, Step};
use crate::manifest::Document;
use crate::manifest::schema::{Conditions, Manifest};
use crate::manifest::written_axis::{Entry, WrittenAxis};
use crate::{Options, model, problems};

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
    keys: Keys,
    variants: Vec<(String, Vec<Step>)>,
    /// The names and keys that have been given, each with its table. None may stand twice.
    given: Vec<(&'static str, String)>,
}

/// All but the variants.
#[derive(Clone, Default)]
struct Keys {
    axes: IndexMap<String, Vec<Entry>>,
    conditions: Vec<String>,
    bytes: Option<Number>,
    flops: Option<Number>,
    buffers: IndexMap<String, Buffer>,
    reference: Option<String>,
    rtol: Option<f64>,
    atol: Option<f64>,
    mismatch: Option<f64>,
    model: Option<String>,
    prepare: Option<Step>,
    compile_commands: Option<String>,
}

impl Workload {
    /// A workload with nothing in it yet.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            file: None,
            keys: Keys::default(),
            variants: Vec::new(),
            given: Vec::new(),
        }
    }

    /// The workload of a manifest (`.toml`), a model (`.onnx`) or a Python file. A manifest can be given further
    /// variants, whose paths are then relative to it, and nothing else.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { file: Some(path.clone()), ..Self::new(&path.to_string_lossy()) }
    }

    /// Adds an axis. Every combination of the axes runs.
    pub fn axis(self, name: &str, values: impl IntoIterator<Item = i64>) -> Self {
        self.with_axis(name.into(), values.into_iter().map(Entry::Integer))
    }

    /// Adds an axis of words, such as the names of element types.
    pub fn text_axis(self, name: &str, words: impl IntoIterator<Item = impl ToString>) -> Self {
        self.with_axis(name.into(), words.into_iter().map(|word| Entry::Word(word.to_string())))
    }

    /// Adds axes that move together. Each row has a value for each.
    pub fn axes<const N: usize>(
        self,
        names: [&str; N],
        rows: impl IntoIterator<Item = [i64; N]>,
    ) -> Self {
        let entries = rows.into_iter().map(|row| Entry::Row(row.map(Entry::Integer).into()));
        self.with_axis(names.join(","), entries)
    }

    fn with_axis(mut self, key: String, entries: impl Iterator<Item = Entry>) -> Self {
        self.given.push(("axes", key.clone()));
        self.keys.axes.insert(key, entries.collect());
        self
    }

    /// Drops the combinations that fail a condition, such as `"n % tile == 0"`: the manifest's `where`.
    pub fn only_where(mut self, condition: &str) -> Self {
        self.keys.conditions.push(condition.into());
        self
    }

    /// The bytes that one iteration moves, for its throughput.
    pub fn bytes(mut self, bytes: impl Into<Number>) -> Self {
        self.given.push(("work", "bytes".into()));
        self.keys.bytes = Some(bytes.into());
        self
    }

    /// The floating-point operations of one iteration, for its throughput.
    pub fn flops(mut self, flops: impl Into<Number>) -> Self {
        self.given.push(("work", "flops".into()));
        self.keys.flops = Some(flops.into());
        self
    }

    /// Adds a buffer.
    pub fn buffer(mut self, name: &str, buffer: Buffer) -> Self {
        self.given.push(("buffers", name.into()));
        self.keys.buffers.insert(name.into(), buffer);
        self
    }

    /// Names the variant that gives the right answer. Without one, or files of what is expected,
    /// results are unverified.
    pub fn reference(mut self, variant: &str) -> Self {
        self.given.push(("verify", "reference".into()));
        self.keys.reference = Some(variant.into());
        self
    }

    /// The relative tolerance, in place of the element type's.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.given.push(("verify", "rtol".into()));
        self.keys.rtol = Some(rtol);
        self
    }

    /// The absolute tolerance, in place of one scaled to the reference's values.
    pub fn atol(mut self, atol: f64) -> Self {
        self.given.push(("verify", "atol".into()));
        self.keys.atol = Some(atol);
        self
    }

    /// The share of an output's elements that may be outside the tolerance.
    pub fn mismatch(mut self, share: f64) -> Self {
        self.given.push(("verify", "mismatch".into()));
        self.keys.mismatch = Some(share);
        self
    }

    /// An ONNX model in place of buffers and variants. The axes set its open dimensions.
    pub fn model(mut self, file: impl AsRef<Path>) -> Self {
        self.keys.model = Some(path_text(file));
        self
    }

    /// A `compile_commands.json`, which gives each source its include paths, macros and standard.
    pub fn compile_commands(mut self, file: impl AsRef<Path>) -> Self {
        self.given.push(("", "compile_commands".into()));
        self.keys.compile_commands = Some(path_text(file));
        self
    }

    /// A [`Step::call`] in C or C++ that shapes the inputs after every fill, untimed.
    pub fn prepare(mut self, step: Step) -> Self {
        self.given.push(("", "prepare".into()));
        self.keys.prepare = Some(step);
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
    fn code_of(&self, (workload, variant): &(String, String)) -> Option<Loop> {
        let (_, steps) = self.variants.iter().find(|(name, _)| name == variant)?;
        Some(steps.first().filter(|_| *workload == self.name)?.closure.as_ref()?.1.clone())
    }

    /// Gives a program that came from another process the code of its closure, if it has one.
    #[doc(hidden)]
    pub fn bind_closure(all: &[Self], program: &mut Program) {
        if let Body::Closure(closure) = &mut program.body {
            closure.code = all.iter().find_map(|workload| workload.code_of(&closure.name));
        }
    }

    /// The models among the workloads become variants of one, and a folder stands for its problems.
    #[doc(hidden)]
    pub fn expand_all(all: &[Self], options: &Options) -> Result<Vec<crate::Workload>> {
        let files: Vec<_> = all.iter().filter_map(|each| each.file.as_deref()).collect();
        if !options.generate.is_empty() && files.len() < all.len() {
            return Err(Error::invalid("--generate is for the files of ONNX decoders; name them"));
        }
        let decoders = crate::Workload::read_decoders(&files, options)?;
        if !decoders.is_empty() {
            return model::variants::join(decoders);
        }
        let (mut expanded, mut is_a_suite) = (Vec::new(), false);
        for each in all {
            let in_folder = each.file.as_deref().map(problems::within).unwrap_or_default();
            is_a_suite |= !in_folder.is_empty();
            if in_folder.is_empty() {
                expanded.push(each.expand(options)?);
            }
            for problem in in_folder {
                expanded.push(crate::Workload::read(&problem, options)?);
            }
        }
        problems::add_candidates(&mut expanded, &options.candidates, is_a_suite)?;
        model::variants::join(model::exports::join(expanded))
    }

    #[doc(hidden)]
    pub fn expand(&self, options: &Options) -> Result<crate::Workload> {
        let has_keys =
            !self.given.is_empty() || !self.keys.conditions.is_empty() || self.keys.model.is_some();
        let is_manifest =
            |file: &Path| file.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"));
        let (document, mut manifest) = match &self.file {
            Some(file) if !has_keys && self.variants.is_empty() => {
                return crate::Workload::read(file, options);
            }
            Some(file) if !has_keys && is_manifest(file) => {
                let document = Document::read(file)?;
                let manifest = document.manifest()?;
                (document, manifest)
            }
            Some(_) => {
                return Err(
                    self.error("a file takes nothing further, but for a manifest's variants")
                );
            }
            None => {
                let document = Document::unsaved(&self.name)?;
                let manifest = self.describe_keys(&document)?;
                (document, manifest)
            }
        };
        self.add_variants(&document, &mut manifest)?;
        if manifest.variants.is_empty() && manifest.model.is_none() {
            return Err(
                self.error("it has no variant; give it a `closure`, a `variant` or a `model`")
            );
        }
        if options.against.is_some() {
            return Err(
                self.error("--against cannot build an old version of a program's own variants")
            );
        }
        crate::Workload::of_manifest(document, manifest, self.file.as_deref(), options)
    }

    fn describe_keys(&self, document: &Document) -> Result<Manifest> {
        for (index, given @ (_, key)) in self.given.iter().enumerate() {
            if self.given[..index].contains(given) {
                return Err(self.error(format!("`{key}` is given twice")));
            }
        }
        let keys = &self.keys;
        let part = |name: &str| Part::new(document, name);
        let mut manifest = Manifest::default();
        manifest.name = Some(self.name.clone());
        manifest.model = keys.model.clone().map(|path| part("its model").locate(path));
        manifest.compile_commands =
            keys.compile_commands.clone().map(|path| part("its `compile_commands`").locate(path));
        for (name, values) in &keys.axes {
            manifest
                .axes
                .insert(name.clone(), part("its axes").locate(WrittenAxis::List(values.clone())));
        }
        if !keys.conditions.is_empty() {
            let part = part("its conditions");
            let all =
                keys.conditions.iter().map(|text| part.expression(text)).collect::<Result<_>>()?;
            manifest.conditions = Some(part.locate(Conditions(all)));
        }
        manifest.work.bytes = part("its `bytes`").optional(keys.bytes.as_ref())?;
        manifest.work.flops = part("its `flops`").optional(keys.flops.as_ref())?;
        manifest.verify.reference =
            keys.reference.clone().map(|name| part("its reference").locate(name));
        manifest.verify.rtol = keys.rtol.map(|rtol| part("its `rtol`").locate(rtol));
        manifest.verify.atol = keys.atol.map(|atol| part("its `atol`").locate(atol));
        manifest.verify.mismatch = keys.mismatch.map(|share| part("its `mismatch`").locate(share));
        for (name, buffer) in &keys.buffers {
            let part = part(&format!("the buffer `{name}`"));
            manifest.buffers.insert(name.clone(), part.locate(buffer.describe(&part)?));
        }
        Ok(manifest)
    }

    fn add_variants(&self, document: &Document, manifest: &mut Manifest) -> Result<()> {
        let mut inline_sources = 0;
        if let Some(step) = &self.keys.prepare {
            let part = Part::new(document, "its `prepare`");
            manifest.prepare =
                Some(part.locate(step.describe(&part, &self.name, &mut inline_sources)?));
        }
        for (name, steps) in &self.variants {
            if steps.is_empty() {
                return Err(self.error(format!("the variant `{name}` has no step")));
            }
            if manifest.variants.contains_key(name) {
                return Err(self.error(format!("the variant `{name}` is given twice")));
            }
            let part = Part::new(document, &format!("the variant `{name}`"));
            let describe = |step: &Step| step.describe(&part, &self.name, &mut inline_sources);
            let steps = steps.iter().map(describe).collect::<Result<_>>()?;
            manifest.variants.insert(name.clone(), part.locate(steps));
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
